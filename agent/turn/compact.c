#include "agent/turn/compact.h"

#include "agent/values.h"
#include "common/shorten.h"

enum {
    DUE_AT_PERCENT = 85,
    ATTEMPTS_MAX = 8, /* For each model. Each is at most two thirds of the size of the one before. */
    KEPT_BYTES_MAX = 64 * 1024,
};

#define SUMMARY_REQUEST \
    "Write a summary of this conversation so far, for an agent that will carry on with only your summary and " \
    "the user's latest messages. Give the goal and constraints, what has been done and learnt, the files and " \
    "commands that matter, what was refused, the agents and background processes that still run, and what " \
    "is left. Say whose words each instruction was. Reply with the summary alone."

struct compaction {
    struct turn *turn;
    enum compaction_reason reason;
    struct token_hold hold;

    const struct step *step; /* Of the attempt that runs. */
    struct model_request *request;
    cJSON *items; /* What is to be summarised. */
    size_t dropped;
    int attempts;
};

bool compaction_is_due(const struct turn *turn)
{
    const struct history *history = &turn->agent->history;
    int64_t tokens = history->tokens;
    const cJSON *item;

    cJSON_ArrayForEach(item, history->inbox)
        tokens += (int64_t)(item_size(item) / BYTES_PER_TOKEN);
    return history->has_reply && tokens >= turn->runtime->context_tokens * DUE_AT_PERCENT / 100;
}

static void compaction_free(struct compaction *compaction)
{
    model_request_cancel(compaction->request);
    token_release(&compaction->hold);
    step_unref(compaction->step);
    cJSON_Delete(compaction->items);
    runtime_schedule(compaction->turn->runtime);
    free(compaction);
}

static void on_stop(void *context, UNUSED enum stop_reason why)
{
    compaction_free(context);
}

static void give_up(struct compaction *compaction, const char *why)
{
    struct turn *turn = compaction->turn;
    const bool may_still_fit = compaction->reason == COMPACT_NEAR_LIMIT;
    scoped_text error = text_format("compaction failed: %s", why);

    compaction_free(compaction);
    turn->compaction_failed = true;
    if (may_still_fit)
        runtime_notice(turn->runtime, "%s", error);
    else
        turn_fail(turn, error);
}

/* ---- Making the request smaller */

static size_t total_size(const cJSON *items)
{
    const cJSON *item;
    size_t size = 0;

    cJSON_ArrayForEach(item, items)
        size += item_size(item);
    return size;
}

static size_t drop_item(struct compaction *compaction, cJSON *item)
{
    const size_t size = item_size(item);

    cJSON_Delete(cJSON_DetachItemViaPointer(compaction->items, item));
    compaction->dropped++;
    return size;
}

/* Drops calls with their results, oldest first, until `wanted` bytes have gone. Returns how many have. */
static size_t drop_pairs(struct compaction *compaction, size_t wanted)
{
    struct map results = {0};
    size_t gone = 0;

    /* Backwards, so that a call finds the first result with its id. */
    for (cJSON *item = json_last(compaction->items); item; item = json_earlier(compaction->items, item))
        if (item_is(item, "result"))
            map_put(&results, json_text(item, "id"), item);
    for (cJSON *item = compaction->items->child, *next; item && gone < wanted; item = next) {
        cJSON *result = item_is(item, "call") ? map_remove(&results, json_text(item, "id")) : NULL;

        gone += result ? drop_item(compaction, result) : 0;
        next = item->next;
        gone += result ? drop_item(compaction, item) : 0;
    }
    map_free(&results, NULL);
    return gone;
}

static size_t drop_words(struct compaction *compaction, size_t wanted)
{
    cJSON *items = compaction->items;
    size_t gone = 0;

    while (gone < wanted && items->child && items->child->next)
        gone += drop_item(compaction, items->child);
    return gone;
}

/* Messages are dropped only when no call is left. Returns false if nothing more can go. */
static bool shrink(struct compaction *compaction)
{
    const size_t size = total_size(compaction->items), wanted = size / 3 + 1;
    size_t gone = drop_pairs(compaction, wanted);
    cJSON *only = compaction->items->child;

    if (gone == 0)
        gone = drop_words(compaction, wanted);
    if (gone > 0 || !only)
        return gone > 0;

    scoped_text clipped = text_shorten(json_text_or(only, "text", ""), size / 3);

    json_set_text(only, "text", clipped);
    return item_size(only) < size;
}

/* ---- Attempts */

static void on_done(void *context, const struct model_result *result);

static const char *fallback_of(const struct compaction *compaction)
{
    const char *fallback = compaction->turn->runtime->fallback_model;

    return text_equal(fallback, compaction->step->model) ? NULL : fallback;
}

static void attempt(struct compaction *compaction)
{
    cJSON *request = item_of_user(SOURCE_POSTERN, SUMMARY_REQUEST);

    cJSON_AddItemToArray(compaction->items, request);
    compaction->attempts++;
    compaction->request =
        model_request_start(compaction->turn->runtime->models,
                            &(struct model_prompt){.model = compaction->step->model,
                                                   .effort = compaction->turn->runtime->effort,
                                                   .system = compaction->step->system,
                                                   .history = compaction->items,
                                                   .impatient = fallback_of(compaction)},
                            &(struct model_handlers){.on_done = on_done, .context = compaction});
    cJSON_Delete(cJSON_DetachItemViaPointer(compaction->items, request));
}

/* Context is left out, since a summary would carry it into later turns. */
static cJSON *items_to_summarise(const struct history *history)
{
    cJSON *items = cJSON_CreateArray();
    const cJSON *item;

    cJSON_ArrayForEach(item, history->items) {
        if (item_is(item, "reasoning") || item_comes_from(item, SOURCE_CONTEXT))
            continue;
        cJSON_AddItemToArray(items, json_copy(item));
        cJSON_DeleteItemFromObjectCaseSensitive(json_last(items), "native");
        cJSON_DeleteItemFromObjectCaseSensitive(json_last(items), "images");
    }
    return items;
}

static void try_model(struct compaction *compaction, const char *model)
{
    struct turn *turn = compaction->turn;
    struct error err;

    step_unref(TAKE(compaction->step));
    if (step_capture(turn->runtime, turn->agent, STEP_COMPACT, model, &compaction->step, &err) < 0) {
        give_up(compaction, err.text);
        return;
    }
    cJSON_Delete(compaction->items);
    compaction->items = items_to_summarise(&turn->agent->history);
    compaction->dropped = 0;
    compaction->attempts = 0;
    attempt(compaction);
}

/* The user's words may fill an eighth of the context window, or far less after repeated overflows. */
static int64_t bytes_to_keep(const struct turn *turn)
{
    const int64_t share = turn->runtime->context_tokens * BYTES_PER_TOKEN / 8;

    return (share < KEPT_BYTES_MAX ? share : KEPT_BYTES_MAX) / (turn->overflows > 1 ? 32 : 1);
}

static void store_summary(struct compaction *compaction, const char *summary)
{
    static const char *const reasons[] = {[COMPACT_NEAR_LIMIT] = "limit",
                                          [COMPACT_AFTER_OVERFLOW] = "overflow",
                                          [COMPACT_ON_REQUEST] = "request"};
    struct turn *turn = compaction->turn;
    cJSON *record = record_new("summary", turn->agent);
    cJSON *event = turn_event(turn, "compaction", compaction->step);

    json_set_text(record, "step", compaction->step->id);
    json_set_text(record, "model", compaction->step->model);
    json_set_text(record, "text", summary);
    json_set_integer(record, "kept_bytes", bytes_to_keep(turn));
    if (turn->overflows == OVERFLOWS_MAX) {
        json_set_flag(record, "cuts_input", true);
        runtime_notice(
            turn->runtime,
            "even a summary leaves no room for the latest input of %s, so the model gets only its start and end",
            turn->agent->path);
    }
    store_fact(&turn->runtime->store, record);

    json_set_text(event, "model", compaction->step->model);
    json_set_text(event, "reason", reasons[compaction->reason]);
    json_set_integer(event, "dropped_items", (int64_t)compaction->dropped);
    runtime_emit(turn->runtime, event);
    compaction_free(compaction);
}

static void on_done(void *context, const struct model_result *result)
{
    struct compaction *compaction = context;

    compaction->request = NULL;
    turn_count_usage(compaction->turn, result);
    if (result->outcome == MODEL_COMPLETED && !text_is_blank(result->text))
        store_summary(compaction, result->text);
    else if (result->outcome == MODEL_OVERFLOW && compaction->attempts < ATTEMPTS_MAX && shrink(compaction))
        attempt(compaction);
    else if (fallback_of(compaction))
        try_model(compaction, fallback_of(compaction));
    else
        give_up(compaction, result->message ? result->message : "the model wrote no summary");
}

void compaction_start(struct turn *turn, enum compaction_reason reason)
{
    if (!turn->agent->history.items->child) {
        turn_fail(turn, "there is nothing to compact yet");
        return;
    }

    struct compaction *compaction = NEW(struct compaction);

    *compaction = (struct compaction){.turn = turn, .reason = reason};
    token_hold(&turn->token, &compaction->hold, on_stop, compaction);
    try_model(compaction, turn->agent->latest.settings.model);
}
