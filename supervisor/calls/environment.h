/* supervisor/calls/environment.h: building a session's environments, and taking them down. */
#pragma once

#include "supervisor/network/state.h"
#include "supervisor/workspace/workspace.h"

/* What all of a session's environments and calls are built from. */
struct environments {
    const struct policy *policy;
    struct approvals *approvals;
    struct network *network;
    struct sandbox_spec sandbox; /* The members that they share. */
    bool staged;
    uint64_t serials, unnamed_calls;
    TAILQ_HEAD(, environment) all;
};

struct environment_spec {
    const char *name;
    const char *workspace; /* A real path. */
    bool own_home, calls_at_once;
    /* Runs once, from the loop, unless the environment is closed first. `failure` is NULL if it is ready. */
    void (*on_opened)(void *context, const struct error *failure);
    void *context;
};

/* Starts its survey, and environment_start then its sandbox. If this sets *ret, close that even after a
 * failure. */
int environment_open(struct environments *environments, const struct environment_spec *spec,
                     struct environment **ret, struct error *err);
/* Starts the search for secrets, for a call that is about to follow. */
void environment_expect_call(struct environment *environment);
/* Cancels its calls. It leaves the list when all of it has ended. */
void environment_close(struct environment *environment);
void environments_close_all(struct environments *environments);
struct environment *environment_find(const struct environments *environments,
                                     const char *name); /* NULL if absent. */

/* ---- For call.c */

/* Builds the sandbox again if its zygote has died. */
int environment_start(struct environment *environment, struct error *err);
/* For a call that may write `write`. Borrows from the policy, but for `roots`, which the caller frees. */
int environment_rules(const struct environment *environment, const struct strings *write,
                      struct workspace_rules *ret, struct error *err);
void environment_remove_call(struct call *call);
