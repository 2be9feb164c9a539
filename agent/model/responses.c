/* OpenAI's Responses API, without state on the server. */

#include "agent/model/provider.h"

/* ---- Requests */

static void set_content(cJSON *message, const char *role, const char *part_type, const char *text)
{
    json_set_text(message, "role", role);
    json_set_text(json_add_object(cJSON_AddArrayToObject(message, "content"), "type", part_type), "text",
                  text);
}

static void add_images(cJSON *parts, const cJSON *images)
{
    const cJSON *image;

    cJSON_ArrayForEach(image, images) {
        cJSON *part = json_add_object(parts, "type", "input_image");
        scoped_text url = image_url(image);

        json_set_text(part, "image_url", url);
        json_set_text(part, "detail", "auto");
    }
}

static void add_output(cJSON *input, const struct entry *call)
{
    cJSON *output = json_add_object(input, "type", "function_call_output");

    json_set_text(output, "call_id", call->id);
    if (call->images) {
        cJSON *parts = cJSON_AddArrayToObject(output, "output");

        json_set_text(json_add_object(parts, "type", "input_text"), "text", call->result);
        add_images(parts, call->images);
    } else {
        json_set_text(output, "output", call->result);
    }
}

/* An item may keep its id only beside the reasoning that came before it. */
static void add_entry(cJSON *input, const struct entry *entry, const cJSON *reasoning)
{
    const cJSON *original = json_get(entry->native, "item");
    cJSON *item = json_add_object(input, "type", entry->kind == ENTRY_CALL ? "function_call" : "message");

    if (reasoning && text_equal(json_text(reasoning, "reply"), json_text(entry->native, "reply")))
        json_set_all(item, original);
    json_set_text(item, "phase", json_text(original, "phase"));
    if (entry->kind == ENTRY_CALL) {
        json_set_text(item, "call_id", entry->id);
        json_set_portable(item, "name", entry->name);
        entry_set_arguments(entry, item, "arguments");
    } else if (entry->kind == ENTRY_USER) {
        set_content(item, "user", "input_text", entry->text);
        add_images(json_get(item, "content"), entry->images);
    } else {
        set_content(item, "assistant", "output_text", entry->text);
        cJSON_AddArrayToObject(json_get(item, "content")->child, "annotations");
    }
}

static void add_exchange(cJSON *input, const struct exchange *exchange)
{
    const struct entry *entry, *end = exchange->entries + exchange->count;
    const cJSON *reasoning = NULL;

    for (entry = exchange->entries; entry < end; entry++) {
        const cJSON *original = json_get(entry->native, "item");

        if (entry->kind != ENTRY_REASONING) {
            add_entry(input, entry, reasoning);
        } else if (json_text(original, "encrypted_content")) { /* The server has stored nothing. */
            cJSON_AddItemToArray(input, json_copy(original));
            reasoning = entry->native;
        }
    }
    for (entry = exchange->entries; entry < end; entry++)
        if (entry->kind == ENTRY_CALL)
            add_output(input, entry);
}

static void write_request(const struct model_prompt *prompt, const struct conversation *conversation,
                          cJSON *body, UNUSED cJSON *origin)
{
    cJSON *tools = prompt->tools ? cJSON_AddArrayToObject(body, "tools") : NULL;
    cJSON *input = cJSON_AddArrayToObject(body, "input");
    const cJSON *tool;

    json_set_text(body, "instructions", prompt->system);
    json_set_text(body, "prompt_cache_key", prompt->cache_key);
    json_set_flag(body, "store", false);
    if (prompt->effort)
        json_set_text(cJSON_AddObjectToObject(body, "reasoning"), "effort", prompt->effort);
    cJSON_AddItemToArray(cJSON_AddArrayToObject(body, "include"),
                         cJSON_CreateString("reasoning.encrypted_content"));
    cJSON_ArrayForEach(tool, prompt->tools) {
        cJSON *function = json_add_object(tools, "type", "function");

        tool_describe(function, tool, "parameters");
        json_set_flag(function, "strict", false); /* Strict schemas can't have optional properties. */
    }
    for (size_t i = 0; i < conversation->count; i++)
        add_exchange(input, &conversation->exchanges[i]);
    if (prompt->output_schema) {
        cJSON *format = json_typed("json_schema");

        json_set_text(format, "name", "output");
        json_set_flag(format, "strict", false);
        json_set(format, "schema", json_copy(prompt->output_schema));
        json_set(cJSON_AddObjectToObject(body, "text"), "format", format);
    }
}

/* ---- Replies
 *
 * Finished items are what counts. Deltas are only shown, since llama.cpp does not say which item they are of.
 */

static void add_texts(struct buffer *into, const cJSON *parts)
{
    const cJSON *part;

    cJSON_ArrayForEach(part, parts)
        buffer_add(into, json_text_or(part, "text", json_text_or(part, "refusal", "")));
}

static void read_reasoning(struct reply *reply, cJSON *item)
{
    struct part *part = reply_add(reply, PART_REASONING, -1);

    if (!cJSON_IsArray(json_get(item, "summary")))
        json_set(item, "summary", cJSON_CreateArray());
    add_texts(&part->text, json_get(item, "summary"));
    add_texts(&part->text, json_get(item, "content"));
    reply_keep(reply, part, "item", item);
}

static void read_call(struct reply *reply, cJSON *item)
{
    struct part *part = reply_add(reply, PART_CALL, -1);

    reply_label(reply, &part->id, json_text(item, "call_id"));
    reply_label(reply, &part->name, json_text(item, "name"));
    reply_append(reply, part, json_text(item, "arguments"));
    if (text_equal(json_text(item, "status"), "incomplete"))
        reply_truncate(reply, "the output limit");
    cJSON_DeleteItemFromObjectCaseSensitive(item, "arguments");
    reply_keep(reply, part, "item", item);
}

/* The first part is the text that was shown and is not yet part of a finished message. */
static struct part *shown_part(struct reply *reply)
{
    return reply->part_count ? &reply->parts[0] : reply_add(reply, PART_EXTRA, -1);
}

static void read_message(struct reply *reply, cJSON *item)
{
    struct part *part = reply_add(reply, PART_TEXT, -1), *shown = shown_part(reply);

    add_texts(&part->text, json_get(item, "content"));
    reply->bytes += part->text.length;
    if (shown->text.length == 0)
        buffer_add(&reply->new_text, buffer_text(&part->text));
    buffer_truncate(&shown->text, 0);
    cJSON_DeleteItemFromObjectCaseSensitive(item, "content");
    reply_keep(reply, part, "item", item);
}

static void read_item(struct reply *reply, const cJSON *finished)
{
    scoped_json item = json_copy(finished);
    const char *type = json_text(item, "type");

    shown_part(reply);
    if (text_equal(type, "message"))
        read_message(reply, item);
    else if (text_equal(type, "function_call"))
        read_call(reply, item);
    else if (text_equal(type, "reasoning"))
        read_reasoning(reply, item);
}

static void read_ending(struct reply *reply, const cJSON *response, bool complete)
{
    const cJSON *usage = json_get(response, "usage");
    const char *reason = json_text(json_get(response, "incomplete_details"), "reason");

    reply->usage.input_tokens = json_integer(usage, "input_tokens", 0);
    reply->usage.cached_tokens = json_integer(json_get(usage, "input_tokens_details"), "cached_tokens", 0);
    reply->usage.output_tokens = json_integer(usage, "output_tokens", 0);
    if (!complete)
        reply_truncate(reply, text_equal(reason, "content_filter") ? "a content filter" : "the output limit");
    reply->ended = true;
}

static void read_event(struct reply *reply, const cJSON *event)
{
    const char *type = json_text_or(event, "type", ""), *delta = json_text_or(event, "delta", "");

    if (text_equal(type, "response.output_text.delta") || text_equal(type, "response.refusal.delta")) {
        reply_append(reply, shown_part(reply), delta);
        buffer_add(&reply->new_text, delta);
    } else if (text_starts_with(type, "response.reasoning_") && text_ends_with(type, "text.delta")) {
        buffer_add(&reply->new_reasoning, delta);
    } else if (text_equal(type, "response.output_item.done")) {
        read_item(reply, json_get(event, "item"));
    } else if (text_equal(type, "response.completed") || text_equal(type, "response.incomplete")) {
        read_ending(reply, json_get(event, "response"), text_equal(type, "response.completed"));
    } else if (text_equal(type, "response.failed")) {
        reply_fail(reply, json_get(json_get(event, "response"), "error"));
    }
}

/* A message that was cut off may never have been finished as an item. */
static void finish(struct reply *reply)
{
    if (shown_part(reply)->text.length > 0) {
        struct part *rest = reply_add(reply, PART_TEXT, -1);

        buffer_add(&rest->text, buffer_text(&shown_part(reply)->text));
    }
}

const struct provider responses_provider = {
    .name = "responses",
    .path = "/responses",
    .key_header = "Authorization: Bearer ",
    .write_request = write_request,
    .read_event = read_event,
    .finish = finish,
};
