/* agent/journal/history.h: one agent's history, and what waits to join it. Pure: no I/O.
 *
 * Promises: once no call is open, every call in `items` has exactly one result, and no result lacks its call.
 *
 * Items are those of agent/model/model.h. A user item also has a "source", which says whose words it holds.
 */
#pragma once

#include "agent/values.h"
#include "common/buffer.h"
#include "common/json.h"
#include "common/map.h"

#define SOURCE_USER "user"
#define SOURCE_CONTEXT "context" /* Untrusted, and for one turn only. */
#define SOURCE_FILE "file"       /* What the user has attached, or what their own command printed. */
#define SOURCE_MESSAGE "message" /* Another agent's task or message. */
#define SOURCE_RESULT "result"   /* How a child's turn ended. */
#define SOURCE_POSTERN "postern" /* A note or a summary. */

enum {
    BYTES_PER_TOKEN = 4
};

/* A call that has no result yet. */
struct open_call {
    const cJSON *item;
    bool started; /* It may have acted, so it must never be started again. */

    cJSON *job;       /* A CSV job's record, once it has read its table. */
    cJSON **outcomes; /* For each of its rows {status, text}, or NULL. */
    size_t row_count;
};

struct history {
    cJSON *items;
    cJSON *inbox;          /* User items that join before the next request, oldest first. */
    struct map open_calls; /* By id, in the model's order. */
    struct buffer shown;   /* What has been shown of a reply that is not complete. */
    int64_t tokens;        /* The server's last count, plus an estimate for what came after it. */
    bool has_context;
    bool has_reply; /* The model has replied since the last summary. */
};

void history_open(struct history *history);
void history_free(struct history *history);

bool item_comes_from(const cJSON *item, const char *source);
size_t item_size(const cJSON *item);
cJSON *item_of_user(const char *source, const char *text);

/* These take the item. */
void history_add(struct history *history, cJSON *item);
void history_queue(struct history *history, cJSON *item);

bool history_has_queued(const struct history *history, const char *source);
/* Moves the inbox into history: all of it for NULL, else what comes from one source. */
void history_admit(struct history *history, const char *source);
void history_drop_result_of(struct history *history, const char *sender);
void history_drop_context(struct history *history);

/* Opens the calls among `items`. `tokens` is the server's count with the reply, or 0. */
void history_add_reply(struct history *history, const cJSON *items, int64_t tokens);
void history_add_result(struct history *history, const char *id, const char *text, const cJSON *images,
                        bool failed);
/* Gives every open call that has started, or every other one, this failure as its result. */
void history_fail_calls(struct history *history, bool started, const char *text);
/* Keeps what was shown of an unfinished reply. Returns whether there was any. */
bool history_keep_shown(struct history *history);

/* Replaces history with the user's latest words (at most `kept_bytes`), the summary, and unanswered input.
 * That input stays whole, unless `cuts_input` counts it against `kept_bytes`. No call may be open. */
void history_summarise(struct history *history, const char *summary, size_t kept_bytes, bool cuts_input);
