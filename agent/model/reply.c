#include "agent/model/reply.h"

#include <string.h>

#include "agent/values.h"
#include "common/map.h"
#include "common/random.h"

struct part *reply_add(struct reply *reply, enum part_kind kind, int64_t index)
{
    struct part *part = ARRAY_APPEND(reply->parts, reply->part_count);

    *part = (struct part){.kind = kind, .index = index, .native = cJSON_CreateObject()};
    return part;
}

struct part *reply_newest(const struct reply *reply, enum part_kind kind)
{
    for (size_t i = reply->part_count; i-- > 0;)
        if (reply->parts[i].kind == kind)
            return &reply->parts[i];
    return NULL;
}

void reply_append(struct reply *reply, struct part *part, const char *text)
{
    if (!text)
        return;
    reply->bytes += strlen(text);
    buffer_add(&part->text, text);
    if (part->kind == PART_TEXT)
        buffer_add(&reply->new_text, text);
    else if (part->kind == PART_REASONING)
        buffer_add(&reply->new_reasoning, text);
}

void reply_keep(struct reply *reply, struct part *part, const char *key, const cJSON *value)
{
    /* The journal wraps it in more levels, and has to stay readable. */
    if (!value || cJSON_IsNull(value) || !json_is_within_depth(value, JSON_DEPTH_MAX / 2))
        return;

    scoped_text printed = json_print(value);

    reply->bytes += strlen(printed);
    json_set(part->native, key, json_copy(value));
}

void reply_label(struct reply *reply, struct buffer *label, const char *text)
{
    if (!text || !*text || text_equal(text, label->data))
        return;
    reply->bytes += strlen(text);
    buffer_truncate(label, 0);
    buffer_add(label, text);
}

void reply_truncate(struct reply *reply, const char *cause)
{
    reply->outcome = MODEL_TRUNCATED;
    reply->cut_short_by = cause;
}

void reply_fail(struct reply *reply, const cJSON *error)
{
    failure_from_json(&reply->failure, 0, error);
    reply->ended = true;
}

bool reply_is_too_large(const struct reply *reply)
{
    return reply->bytes > REPLY_BYTES_MAX || reply->part_count > REPLY_PARTS_MAX;
}

/* Some servers give no ids, or number each reply's calls from 0. */
static void set_unused_id(cJSON *call, const char *wanted, struct map *used)
{
    char invented[sizeof "call_" + 16] = "call_";

    if (!*wanted || map_get(used, wanted)) {
        random_hex(invented + strlen("call_"), sizeof invented - strlen("call_"));
        wanted = invented;
    }
    map_put(used, wanted, call);
    json_set_text(call, "id", wanted);
}

static cJSON *part_item(const struct part *part, struct map *used_ids)
{
    const char *text = buffer_text(&part->text);

    if (part->kind != PART_CALL) {
        cJSON *item = json_typed(part->kind == PART_TEXT ? "assistant" : "reasoning");

        json_set_text(item, "text", text);
        return item;
    }

    cJSON *call = json_typed("call");

    set_unused_id(call, buffer_text(&part->id), used_ids);
    json_set_text(call, "name", buffer_text(&part->name));
    json_set_text(call, "arguments", text_is_blank(text) ? "{}" : text);
    return call;
}

static bool becomes_item(const struct reply *reply, const struct part *part)
{
    if (reply->outcome == MODEL_TRUNCATED || part->kind == PART_TEXT)
        return part->kind == PART_TEXT && part->text.length > 0;
    return part->kind != PART_EXTRA;
}

cJSON *reply_items(const struct reply *reply, const cJSON *origin, const cJSON *history)
{
    cJSON *items = cJSON_CreateArray(), *earlier;
    struct map used_ids = {0};

    cJSON_ArrayForEach(earlier, history)
        if (item_is(earlier, "call"))
            map_put(&used_ids, json_text_or(earlier, "id", ""), earlier);
    for (size_t i = 0; i < reply->part_count; i++) {
        if (!becomes_item(reply, &reply->parts[i]))
            continue;

        cJSON *item = part_item(&reply->parts[i], &used_ids);
        cJSON *native = json_copy(reply->parts[i].native);

        json_set_all(native, origin);
        json_set(item, "native", native);
        cJSON_AddItemToArray(items, item);
    }
    map_free(&used_ids, NULL);
    return items;
}

void reply_free(struct reply *reply)
{
    for (size_t i = 0; i < reply->part_count; i++) {
        buffer_free(&reply->parts[i].id);
        buffer_free(&reply->parts[i].name);
        buffer_free(&reply->parts[i].text);
        cJSON_Delete(reply->parts[i].native);
    }
    free(reply->parts);
    buffer_free(&reply->new_text);
    buffer_free(&reply->new_reasoning);
    *reply = (struct reply){0};
}
