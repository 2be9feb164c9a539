/* supervisor/model/process.h: postern-agent, confined, with a way to one model endpoint and to nothing else.
 *
 * Runs in:   the supervisor.
 * Distrusts: the process. It can ask for a socket, but can't say where that leads.
 * Promises:  it has an environment of its own, without the workspace, the audit log or a network. The key
 *            reaches it in a message, never in a variable or an argument.
 */
#pragma once

#include "policy/policy.h"
#include "supervisor/model/settings.h"
#include "supervisor/sandbox/sandbox.h"

struct model_process;

/* What a session gives each of its model processes. */
struct model_host {
    const struct policy *policy;
    struct sandbox_spec
        sandbox; /* Its private paths include the workspace, which may lie in a system folder. */
};

/* model_process_start copies what it needs. */
struct model_process_spec {
    const struct model_settings *settings;
    const char *role;   /* argv[1]: "guardian", or NULL for the agent. */
    const char *folder; /* The one folder that it may write, or NULL. */
    /* It has ended, could not start, or was ended for breaking a rule. `why` is a sentence for a person. May
     * be NULL. */
    void (*on_exit)(void *context, int status, const char *why);
    void *context;
};

/* *ret_channel is a Unix stream socket and the caller's own: model traffic goes another
 * way. The process gets the other end from model_client_open. Its last words become the session's notices. */
int model_process_start(const struct model_host *host, const struct model_process_spec *spec,
                        struct model_process **ret, int *ret_channel, struct error *err);
/* Ends the process if it still runs. Comes before session_close. Safe inside on_exit, and accepts NULL. */
void model_process_close(struct model_process *process);
