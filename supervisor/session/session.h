/* supervisor/session/session.h: one run, agent, serve or mcp. It opens its parts in order and closes them
 * again.
 *
 * The parts know nothing of the session: each is handed what it needs.
 */
#pragma once

#include "supervisor/calls/environment.h"

struct session_spec {
    const char *mode;      /* "run", "agent", "serve" or "mcp" */
    const char *resume_id; /* The session whose log is carried on, or NULL. */
    bool has_model;        /* It drives an agent. */
    bool calls_at_once;    /* The first call follows without a pause. */
    /* Its mode is the default, and ASK_TERMINAL becomes ASK_NEVER where there is no terminal. */
    struct approvals_spec approvals;
};

struct session {
    char *workspace;
    struct live_policy *policy;
    struct environments environments; /* It also holds the approvals and the network. */
    struct environment *main;         /* The one named "main", on the session's workspace. */
    struct model_host model_host;
    struct strings private_paths, hidden_from_models;
    bool started;
};

/* Both run the loop for a while, so they are not for handlers. */

/* Loads the policy, builds the main environment and writes `session.start`. Borrows options. Fails with
 * -EINVAL for bad usage or a bad policy. */
int session_open(const struct options *options, const struct session_spec *spec, struct session **ret,
                 struct error *err);
/* Ends what still runs, closes every ask, writes `session.end` and frees the session. */
void session_close(struct session *session, int status);
