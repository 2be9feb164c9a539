/* agent/turn/tool_call.h: running the calls of a reply, each with the step that caused it.
 *
 * Distrusts: names and arguments, which are the model's. Bad ones give an error result.
 */
#pragma once

#include "agent/turn/turn.h"

struct tool_call;

/* `result` is the `call.result` message. The call's handle is 0 again by then. */
typedef void remote_handler(struct tool_call *call, struct message *result);

struct tool_call {
    struct turn *turn;
    const struct step *step;
    const struct tool_kind *kind;
    char *id, *tool;
    cJSON *arguments; /* An object. */
    uint64_t started_ms;
    struct token_hold hold;
    cJSON *images; /* What an MCP server has answered beside its text. */
    void *state;   /* Belongs to the tool's kind. */

    /* The request that awaits the supervisor (agent/turn/remote.h). The handle is 0 while there is none. */
    int64_t handle;
    void (*on_begun)(struct tool_call *call);
    remote_handler *on_result;
};

struct tool_kind {
    const char *name;
    /* It can go on after a suspension or a crash, so it is never journalled as started. */
    bool resumable;
    /* A failure becomes the call's result; so either of these fails or finishes the call, never both. */
    int (*start)(struct tool_call *call, struct error *err);
    int (*poll)(struct tool_call *call, struct error *err); /* On each pass. May be NULL. */
    void (*release)(struct tool_call *call);                /* Frees `state`. May be NULL. */
};

/* Starts the open calls that may run now, and polls those that run. */
void tool_calls_advance(struct turn *turn, const struct tool_kind *builtins);

/* Journals the result and frees the call. `extra`, which is taken and may be NULL, joins the record. */
void tool_call_finish(struct tool_call *call, const char *text, bool failed, cJSON *extra);

/* These fail, in words for the model, on a wrong type or value. An absent number leaves *value alone. */
int tool_call_text(const struct tool_call *call, const char *key, const char **ret, struct error *err);
int tool_call_number(const struct tool_call *call, const char *key, int64_t least, int64_t most,
                     int64_t *value, struct error *err);
