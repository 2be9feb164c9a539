/* agent/runtime/runtime.h: what one postern-agent process owns.
 *
 * Handlers only record what has happened, and call runtime_schedule. One pass over the tree then starts
 * whatever has become possible, so no handler finds its turn or agent freed under it.
 */
#pragma once

#include "agent/journal/store.h"
#include "agent/model/model.h"
#include "agent/runtime/budget.h"
#include "agent/runtime/catalogue.h"
#include "common/channel.h"
#include "common/loop.h"

struct runtime {
    uv_loop_t *loop;
    struct channel *channel;
    struct model_client *models;
    struct timer *pass;

    struct catalogue catalogue;
    char *fallback_model;
    const char *effort; /* Or NULL. */
    int64_t context_tokens;
    struct budget budget;     /* Each input that starts a turn of the root renews it. */
    struct model_usage usage; /* Of this process. */
    bool has_store;           /* `start` has opened the store, or has tried to. */
    bool started;             /* `start` has succeeded. */
    struct store store;

    struct map remote_calls; /* The tool calls that await the supervisor, by handle. */
    int64_t handles;

    bool draining;
    bool paused; /* Mail starts no turn: after loading, suspending or cancelling the whole tree. */
    cJSON *suspend_requests; /* The ids of the `suspend` requests that wait for the tree to stop. */
    bool idle_pending;       /* Something has run, or was asked to, since the last `idle`. */
    cJSON *root_ending;      /* The fields of the next `idle`. */
};

void runtime_free(struct runtime *runtime); /* No turn may be running. */
void runtime_schedule(struct runtime *runtime);

cJSON *usage_describe(const struct model_usage *usage);

/* These take their last argument. */
void runtime_reply(struct runtime *runtime, int64_t id, cJSON *result);
void runtime_emit(struct runtime *runtime, cJSON *event);

void runtime_refuse(struct runtime *runtime, int64_t id, const struct error *why);
PRINTF_LIKE(2, 3) void runtime_notice(struct runtime *runtime, const char *format, ...);
