#include "agent/journal/history.h"

#include <string.h>

#include "agent/values.h"
#include "common/shorten.h"

void history_open(struct history *history)
{
    *history = (struct history){.items = cJSON_CreateArray(), .inbox = cJSON_CreateArray()};
}

static void open_call_free(void *value)
{
    struct open_call *call = value;

    for (size_t row = 0; row < call->row_count; row++)
        cJSON_Delete(call->outcomes[row]);
    free(call->outcomes);
    cJSON_Delete(call->job);
    free(call);
}

void history_free(struct history *history)
{
    map_free(&history->open_calls, open_call_free);
    json_drop(&history->items);
    json_drop(&history->inbox);
    buffer_free(&history->shown);
}

bool item_comes_from(const cJSON *item, const char *source)
{
    return text_equal(json_text(item, "source"), source);
}

size_t item_size(const cJSON *item)
{
    enum {
        FRAMING = 32,
        IMAGE = 1600 * BYTES_PER_TOKEN, /* Servers scale a large one down to about this. */
    };

    return FRAMING + strlen(json_text_or(item, "text", "")) + strlen(json_text_or(item, "arguments", "")) +
           (size_t)cJSON_GetArraySize(json_get(item, "images")) * IMAGE;
}

cJSON *item_of_user(const char *source, const char *text)
{
    cJSON *item = json_typed("user");

    json_set_text(item, "source", source);
    json_set_text(item, "text", text);
    return item;
}

void history_add(struct history *history, cJSON *item)
{
    history->tokens += (int64_t)(item_size(item) / BYTES_PER_TOKEN);
    cJSON_AddItemToArray(history->items, item);
}

void history_queue(struct history *history, cJSON *item)
{
    history->has_context |= item_comes_from(item, SOURCE_CONTEXT);
    cJSON_AddItemToArray(history->inbox, item);
}

bool history_has_queued(const struct history *history, const char *source)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, history->inbox)
        if (item_comes_from(item, source))
            return true;
    return false;
}

void history_admit(struct history *history, const char *source)
{
    for (cJSON *item = history->inbox->child, *next; item; item = next) {
        next = item->next;
        if (!source || item_comes_from(item, source))
            history_add(history, cJSON_DetachItemViaPointer(history->inbox, item));
    }
}

void history_drop_result_of(struct history *history, const char *sender)
{
    cJSON *item, *latest = NULL;

    cJSON_ArrayForEach(item, history->inbox)
        if (item_comes_from(item, SOURCE_RESULT) && text_equal(json_text(item, "from"), sender))
            latest = item;
    cJSON_Delete(cJSON_DetachItemViaPointer(history->inbox, latest));
}

static void drop_context_from(cJSON *list)
{
    for (cJSON *item = list->child, *next; item; item = next) {
        next = item->next;
        if (item_comes_from(item, SOURCE_CONTEXT))
            cJSON_Delete(cJSON_DetachItemViaPointer(list, item));
    }
}

void history_drop_context(struct history *history)
{
    if (!history->has_context)
        return;
    drop_context_from(history->inbox);
    /* Context lies in the latest turn, so the search stops where that began. */
    for (cJSON *item = json_last(history->items), *earlier; item; item = earlier) {
        earlier = json_earlier(history->items, item);
        if (json_flag(item, "before_context"))
            break;
        if (item_comes_from(item, SOURCE_CONTEXT))
            cJSON_Delete(cJSON_DetachItemViaPointer(history->items, item));
    }
    if (history->items->child)
        json_set_flag(json_last(history->items), "before_context", true);
    history->has_context = false;
}

static bool is_new_call(const struct history *history, const cJSON *item)
{
    const char *id = json_text(item, "id");

    return item_is(item, "call") && id && json_text(item, "name") && json_text(item, "arguments") &&
           !map_get(&history->open_calls, id);
}

void history_add_reply(struct history *history, const cJSON *items, int64_t tokens)
{
    const cJSON *item;

    buffer_free(&history->shown);
    cJSON_ArrayForEach(item, items) {
        const bool is_call = is_new_call(history, item);

        if (!is_call && !item_is(item, "assistant") && !item_is(item, "reasoning"))
            continue;

        cJSON *kept = json_copy(item);

        cJSON_DeleteItemFromObjectCaseSensitive(kept, "source");
        history_add(history, kept);
        if (is_call) {
            struct open_call *call = NEW(struct open_call);

            call->item = kept;
            map_put(&history->open_calls, json_text(kept, "id"), call);
        }
    }
    if (tokens > 0)
        history->tokens = tokens;
    history->has_reply = true;
}

void history_add_result(struct history *history, const char *id, const char *text, const cJSON *images,
                        bool failed)
{
    cJSON *item = json_typed("result");

    json_set_text(item, "id", id);
    json_set_text(item, "text", text);
    json_set(item, "images", json_copy(images));
    if (failed)
        json_set_flag(item, "failed", true);
    open_call_free(map_remove(&history->open_calls, json_text(item, "id")));
    history_add(history, item);
}

void history_fail_calls(struct history *history, bool started, const char *text)
{
    for (struct map_entry *entry = history->open_calls.first, *later; entry; entry = later) {
        const struct open_call *call = entry->value;

        later = entry->later;
        if (call->started == started)
            history_add_result(history, entry->key, text, NULL, true);
    }
}

bool history_keep_shown(struct history *history)
{
    if (history->shown.length == 0)
        return false;

    cJSON *item = json_typed("assistant");

    json_set_text(item, "text", buffer_text(&history->shown));
    history_add(history, item);
    buffer_free(&history->shown);
    return true;
}

/* Returns whether an item outlives a summary. Requests to the agent do, newest first, while there is room. */
static bool keep_words(cJSON *item, size_t *room)
{
    if (item_comes_from(item, SOURCE_CONTEXT))
        return true;
    if (*room == 0 || !item_is(item, "user") || item_comes_from(item, SOURCE_POSTERN))
        return false;

    const char *text = json_text_or(item, "text", "");
    const size_t length = strlen(text);

    if (*room != SIZE_MAX) /* Only input that has had no reply keeps its images. */
        cJSON_DeleteItemFromObjectCaseSensitive(item, "images");
    if (length > *room) {
        scoped_text clipped = text_shorten(text, *room);

        json_set_text(item, "text", clipped);
    }
    *room -= length < *room ? length : *room;
    return true;
}

void history_summarise(struct history *history, const char *summary, size_t kept_bytes, bool cuts_input)
{
    scoped_json old = history->items;
    scoped_json newest_first = cJSON_CreateArray();
    scoped_text text =
        text_format("The conversation so far was replaced by this summary of it. Carry on from "
                    "here.\n\n%s",
                    summary);
    cJSON *note = item_of_user(SOURCE_POSTERN, text);

    json_set_flag(note, "is_summary", true);
    for (cJSON *item; (item = cJSON_DetachItemViaPointer(old, json_last(old)));) {
        if (note && (!item_is(item, "user") || item_comes_from(item, SOURCE_POSTERN)))
            cJSON_AddItemToArray(newest_first, TAKE(note));
        if (keep_words(item, note && !cuts_input ? &(size_t){SIZE_MAX} : &kept_bytes))
            cJSON_AddItemToArray(newest_first, item);
        else
            cJSON_Delete(item);
    }
    if (note)
        cJSON_AddItemToArray(newest_first, note);

    history->items = cJSON_CreateArray();
    history->tokens = 0;
    history->has_reply = false;
    while (newest_first->child)
        history_add(history, cJSON_DetachItemViaPointer(newest_first, json_last(newest_first)));
}
