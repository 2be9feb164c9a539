/* agent/model/model.h: one small interface to the Responses, Chat Completions and Messages APIs.
 *
 * Runs in:   postern-agent, which has no network; each request gets a connected socket from the supervisor.
 * Distrusts: every byte of a reply.
 *
 * History is an array of these items. Members that are not named here are ignored, and so are other types.
 *
 *     {"type": "user", "text", "images"?}                     each as in common/image.h
 *     {"type": "assistant", "text", "native"?}
 *     {"type": "reasoning", "text", "native"}                 text may be empty
 *     {"type": "call", "id", "name", "arguments", "native"?}  arguments is text, and may not be JSON
 *     {"type": "result", "id", "text", "images"?, "failed"?}  anywhere after its call
 *
 * Store a reply's items as they are, in order: "native" holds what the API wants back. It is left out of a
 * request that could not take it, as after a change of model, tools or earlier history. Empty texts and
 * reasoning that nothing follows are left out too. Messages can't end on the assistant's words, so there
 * a user's "Continue." is added to such a request.
 */
#pragma once

#include <uv.h>

#include "common/json.h"

/* ---- The client: one for each process */

struct model_client;

/* Takes the descriptor that the process was started with (3), and waits for the endpoint's settings on it.
 * *ret_channel is the process's own channel to the supervisor, on which no model traffic appears.
 * From here on the process can connect no socket of its own. */
int model_client_open(uv_loop_t *loop, int fd, struct model_client **ret, int *ret_channel,
                      struct error *err);
/* What the user configured: {"model", "fallback_model"?, "context_tokens"}, and a "fault" of their key. */
const cJSON *model_client_settings(const struct model_client *client);
/* Cancels what still runs. Accepts NULL. */
void model_client_close(struct model_client *client);

/* ---- Requests */

struct model_request;

/* model_request_start copies what it needs. */
struct model_prompt {
    const char *model;
    const char *system;         /* May be NULL. */
    const cJSON *history;       /* An array of items. */
    const cJSON *tools;         /* [{"name", "description", "parameters"}...], or NULL. */
    const cJSON *output_schema; /* A JSON Schema for the final text, or NULL. */
    const char *cache_key;      /* The same for all requests of one conversation, or NULL. */
    const char *effort;         /* How much to reason, in the API's own word; NULL for its default. */
    int64_t output_tokens;      /* The client sets this, for an API that needs a limit. */
    bool impatient;             /* Retry only once, because the caller has a fallback. */
};

enum model_outcome {
    MODEL_COMPLETED,
    MODEL_PAUSED,    /* Store the items and ask again. */
    MODEL_TRUNCATED, /* Cut off by the output limit or a filter. The items hold its text, and no call. */
    MODEL_OVERFLOW,  /* The conversation does not fit: compact it. */
    MODEL_FAILED,    /* Retries, where they could help, have been used up. */
};

struct model_usage {
    int64_t input_tokens; /* All of them, cached or not. 0 if the server gave no count. */
    int64_t cached_tokens;
    int64_t output_tokens;
};

/* Borrowed for the length of the handler. */
struct model_result {
    enum model_outcome outcome;
    const cJSON *items;  /* Never NULL; empty after an overflow or a failure. No call id repeats history's. */
    const char *text;    /* The assistant items' texts, joined. Never NULL. */
    const char *message; /* Why it was truncated, overflowed or failed, for a person; else NULL. */
    struct model_usage usage;
};

/* Handlers run from the loop, and may cancel this request or any other. Only on_done is required. */
struct model_handlers {
    void (*on_text)(void *context, const char *delta);
    /* An attempt failed and another follows after wait_ms. The deltas so far are void. */
    void (*on_retry)(void *context, const char *why, uint64_t wait_ms);
    /* Runs exactly once, unless the request is cancelled first. The request is gone: don't cancel it. */
    void (*on_done)(void *context, const struct model_result *result);
    void *context;
    void (*on_reasoning)(void *context, const char *delta); /* It must not cancel the request. */
    void (*on_notice)(void *context, const char *text);     /* A sentence for the user; the same holds. */
};

struct model_request *model_request_start(struct model_client *client, const struct model_prompt *prompt,
                                          const struct model_handlers *handlers);
/* Closes the stream, or ends the wait for a retry. No handler runs afterwards. Accepts NULL. */
void model_request_cancel(struct model_request *request);
