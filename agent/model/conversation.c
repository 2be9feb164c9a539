#include "agent/model/conversation.h"

#include <ctype.h>
#include <string.h>

#include "common/json_exact.h"

enum {
    PORTABLE_NAME_MAX = 64
};

struct reader {
    struct conversation *conversation;
    const cJSON *origin;
    const struct map *refused;
    struct map results;
    bool in_reply;
    const char *last_tag;
};

static const cJSON *usable_native(const struct reader *reader, const cJSON *item)
{
    const cJSON *native = json_get(item, "native");
    const bool usable = reader->refused && !map_get(reader->refused, json_text_or(native, "reply", "")) &&
                        text_equal(json_text(native, "provider"), json_text(reader->origin, "provider")) &&
                        text_equal(json_text(native, "model"), json_text(reader->origin, "model"));

    return usable ? native : NULL;
}

static const cJSON *images_of(const cJSON *item)
{
    const cJSON *images = json_get(item, "images");

    return cJSON_IsArray(images) && images->child ? images : NULL;
}

static bool read_call(struct reader *reader, const cJSON *item, struct entry *entry)
{
    entry->kind = ENTRY_CALL;
    entry->id = json_text_or(item, "id", "");
    entry->name = json_text_or(item, "name", "");
    entry->text = json_text_or(item, "arguments", "");

    const cJSON *result = map_get(&reader->results, entry->id);

    entry->result = json_text_or(result, "text", "The call has no result; its outcome is unknown.");
    entry->images = images_of(result);
    entry->failed = !result || json_flag(result, "failed");
    if (text_is_blank(entry->result))
        entry->result = "(no output)";
    return *entry->id;
}

static bool read_entry(struct reader *reader, const cJSON *item, struct entry *entry)
{
    *entry = (struct entry){.text = json_text_or(item, "text", ""), .native = usable_native(reader, item)};
    if (item_is(item, "call"))
        return read_call(reader, item, entry);
    if (item_is(item, "reasoning")) {
        entry->kind = ENTRY_REASONING;
        return entry->native;
    }
    entry->kind = item_is(item, "user") ? ENTRY_USER : ENTRY_TEXT;
    entry->images = entry->kind == ENTRY_USER ? images_of(item) : NULL;
    return (item_is(item, "user") || item_is(item, "assistant")) && !text_is_blank(entry->text);
}

static struct exchange *last_exchange(const struct conversation *conversation)
{
    return conversation->count ? &conversation->exchanges[conversation->count - 1] : NULL;
}

/* A reply ends in reasoning only if it was interrupted, and servers refuse to take that back. */
static void drop_trailing_reasoning(struct conversation *conversation)
{
    struct exchange *last = last_exchange(conversation);

    while (last && last->count > 0 && last->entries[last->count - 1].kind == ENTRY_REASONING)
        last->count--;
    if (last && last->count == 0) {
        free(last->entries);
        conversation->count--;
    }
}

static void add_entry(struct reader *reader, const struct entry *entry, const char *tag)
{
    struct conversation *conversation = reader->conversation;
    const bool same_reply = tag && text_equal(tag, reader->last_tag);
    const size_t count_before = conversation->count;

    if (!same_reply)
        drop_trailing_reasoning(conversation);

    struct exchange *exchange = last_exchange(conversation);
    const bool joins = same_reply || (reader->in_reply && conversation->count == count_before);

    if (!exchange || !joins || entry->kind == ENTRY_USER)
        exchange = ARRAY_APPEND(conversation->exchanges, conversation->count);
    *ARRAY_APPEND(exchange->entries, exchange->count) = *entry;
    reader->in_reply = entry->kind != ENTRY_USER;
    reader->last_tag = reader->in_reply ? tag : NULL;
}

void conversation_read(struct conversation *into, const cJSON *history, const cJSON *origin,
                       const struct map *refused)
{
    struct reader reader = {.conversation = into, .origin = origin, .refused = refused};
    struct entry entry;
    cJSON *item;

    cJSON_ArrayForEach(item, history)
        if (item_is(item, "result"))
            map_put(&reader.results, json_text_or(item, "id", ""), item);
    cJSON_ArrayForEach(item, history) {
        if (item_is(item, "result"))
            reader.in_reply = false;
        else if (read_entry(&reader, item, &entry))
            add_entry(&reader, &entry, json_text(json_get(item, "native"), "reply"));
    }
    drop_trailing_reasoning(into);
    map_free(&reader.results, NULL);
}

void conversation_free(struct conversation *conversation)
{
    for (size_t i = 0; i < conversation->count; i++)
        free(conversation->exchanges[i].entries);
    free(conversation->exchanges);
    *conversation = (struct conversation){0};
}

cJSON *entry_arguments(const struct entry *call)
{
    scoped_json value = NULL;
    const int parsed =
        json_parse_exact(json_parse_prose, call->text, strlen(call->text), &value, &(struct error){0});

    return parsed == 0 && cJSON_IsObject(value) ? TAKE(value) : cJSON_CreateObject();
}

void entry_set_arguments(const struct entry *call, cJSON *object, const char *key)
{
    scoped_json strict = NULL;
    struct error err;
    const bool fits = json_parse_exact(json_parse, call->text, strlen(call->text), &strict, &err) == 0 &&
                      cJSON_IsObject(strict);
    scoped_json repaired = fits ? NULL : entry_arguments(call);
    scoped_text printed = fits ? NULL : json_print(repaired);

    json_set_text(object, key, fits ? call->text : printed);
}

char *portable_name(const char *name)
{
    char *portable = text_format("%.*s", PORTABLE_NAME_MAX, *name ? name : "_");

    for (char *at = portable; *at; at++)
        if (!isascii(*at) || (!isalnum(*at) && *at != '-'))
            *at = '_';
    return portable;
}

void json_set_portable(cJSON *object, const char *key, const char *name)
{
    scoped_text portable = portable_name(name);

    json_set_text(object, key, portable);
}
