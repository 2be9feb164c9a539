/* supervisor/session/environment.h: a workspace with its sandbox, within a session. */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/session/refusals.h"
#include "supervisor/session/session.h"
#include "workspace/workspace.h"

struct environment {
    struct session *session;
    uint64_t serial;
    char *name;
    char *workspace;
    bool own_home;           /* Its home is thrown away, not the workspace's lasting one. */
    struct sandbox *sandbox; /* NULL after its zygote has died; the next call builds it again. */
    struct workspace *files;
    int home_lock;
    struct refusals refusals; /* Those that name no call. */
    bool ready;
    TAILQ_HEAD(, call) calls;
    TAILQ_ENTRY(environment) link;
};

/* Builds an environment on `workspace`, a real path. The session owns it, and closes it at its own end. */
int environment_open(struct session *session, const char *name, const char *workspace, bool own_home,
                     struct environment **ret, struct error *err);
/* environment_open in three steps, for a caller with other work to do while the zygote starts.
 * environment_make_ready also builds the sandbox again after its zygote has died. */
struct environment *environment_new(struct session *session, const char *name, const char *workspace,
                                    bool own_home);
int environment_start(struct environment *environment, struct error *err);
int environment_make_ready(struct environment *environment, struct error *err);
/* Cancels the calls that nobody has closed. */
void environment_close(struct environment *environment);
struct environment *environment_find(const struct session *session, const char *name); /* NULL if absent. */

/* For a call that may write `write`. Borrows from the policy, but for `roots`, which the caller frees. */
int environment_rules(const struct environment *environment, const struct strings *write,
                      struct workspace_rules *ret, struct error *err);
/* Starts the search for secrets, for a call that is about to follow. */
void environment_expect_call(struct environment *environment);
/* What every sandbox of this session has in common; for a helper's environment, use it as it is. */
struct sandbox_spec environment_base_spec(const struct session *session);
