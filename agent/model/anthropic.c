/* Anthropic's Messages API. */
#include <string.h>

#include "agent/model/provider.h"
#include "agent/schema/schema.h"
#include "common/digest.h"

/* ---- Requests
 *
 * A thinking block's signature is bound to all that came before it, and the server refuses one whose prefix
 * has changed. So each reply remembers a digest of its request, and its thinking goes back only after the
 * same prefix.
 */

struct writer {
    cJSON *messages;
    cJSON *blocks; /* Of the last message. */
    bool user_spoke_last;
    cJSON *newest_user_block, *before_last_reply;
    char prefix[DIGEST_SIZE];
};

static void extend_prefix(struct writer *writer, const cJSON *value)
{
    scoped_text printed = json_print(value);
    scoped_text chained = text_format("%s%s", writer->prefix, printed);

    digest_hex(chained, strlen(chained), writer->prefix);
}

static void add_block(struct writer *writer, bool from_user, cJSON *block)
{
    if (!writer->blocks || from_user != writer->user_spoke_last) {
        cJSON *message = json_add_object(writer->messages, "role", from_user ? "user" : "assistant");

        writer->blocks = cJSON_AddArrayToObject(message, "content");
        writer->user_spoke_last = from_user;
    }
    if (from_user)
        writer->newest_user_block = block;
    else
        writer->before_last_reply = writer->newest_user_block;
    cJSON_AddItemToArray(writer->blocks, block);
    extend_prefix(writer, block);
}

static cJSON *text_block(const char *text)
{
    cJSON *block = json_typed("text");

    json_set_text(block, "text", text);
    return block;
}

static cJSON *image_block(const cJSON *image)
{
    cJSON *block = json_typed("image"), *source = json_typed("base64");

    json_set_text(source, "media_type", json_text(image, "media_type"));
    json_set_text(source, "data", json_text(image, "data"));
    json_set(block, "source", source);
    return block;
}

static cJSON *thinking_block(const struct entry *entry)
{
    const char *redacted = json_text(entry->native, "data");
    cJSON *block = json_typed(redacted ? "redacted_thinking" : "thinking");

    json_set_text(block, redacted ? "data" : "thinking", redacted ? redacted : entry->text);
    json_set_text(block, "signature", redacted ? NULL : json_text_or(entry->native, "signature", ""));
    return block;
}

static cJSON *call_block(const struct entry *entry)
{
    cJSON *block = json_typed("tool_use");

    json_set_portable(block, "id", entry->id);
    json_set_portable(block, "name", entry->name);
    json_set(block, "input", entry_arguments(entry));
    return block;
}

static cJSON *result_block(const struct entry *entry)
{
    cJSON *block = json_typed("tool_result");

    json_set_portable(block, "tool_use_id", entry->id);
    if (entry->images) {
        cJSON *content = cJSON_AddArrayToObject(block, "content");
        const cJSON *image;

        cJSON_AddItemToArray(content, text_block(entry->result));
        cJSON_ArrayForEach(image, entry->images)
            cJSON_AddItemToArray(content, image_block(image));
    } else {
        json_set_text(block, "content", entry->result);
    }
    if (entry->failed)
        json_set_flag(block, "is_error", true);
    return block;
}

static void add_words(struct writer *writer, const struct entry *entry)
{
    const cJSON *image;

    add_block(writer, entry->kind == ENTRY_USER, text_block(entry->text));
    cJSON_ArrayForEach(image, entry->images)
        add_block(writer, true, image_block(image));
}

static void add_exchange(struct writer *writer, const struct exchange *exchange)
{
    const struct entry *entry, *end = exchange->entries + exchange->count;
    scoped_text prefix = writer->user_spoke_last ? text_copy(writer->prefix) : NULL;

    for (entry = exchange->entries; entry < end; entry++) {
        if (entry->kind == ENTRY_CALL)
            add_block(writer, false, call_block(entry));
        else if (entry->kind != ENTRY_REASONING)
            add_words(writer, entry);
        else if (prefix && text_equal(json_text(entry->native, "prefix"), prefix))
            add_block(writer, false, thinking_block(entry));
    }
    for (entry = exchange->entries; entry < end; entry++)
        if (entry->kind == ENTRY_CALL)
            add_block(writer, true, result_block(entry));
}

static void mark_for_cache(cJSON *block)
{
    if (block)
        json_set(block, "cache_control", json_typed("ephemeral"));
}

static void write_messages(const struct conversation *conversation, cJSON *body, cJSON *origin)
{
    struct writer writer = {0};

    extend_prefix(&writer, body); /* So far: the model, the tools and the system prompt. */
    writer.messages = cJSON_AddArrayToObject(body, "messages");
    if (conversation->count > 0 && conversation->exchanges->entries->kind != ENTRY_USER)
        add_block(&writer, true, text_block("Continue."));
    for (size_t i = 0; i < conversation->count; i++)
        add_exchange(&writer, &conversation->exchanges[i]);
    if (!writer.user_spoke_last)
        add_block(&writer, true, text_block("Continue."));
    json_set_text(origin, "prefix", writer.prefix);
    /* The server looks back only 20 blocks for a cached prefix, so the last request's end is marked too. */
    mark_for_cache(writer.before_last_reply);
    mark_for_cache(writer.newest_user_block);
}

static void write_request(const struct model_prompt *prompt, const struct conversation *conversation,
                          cJSON *body, cJSON *origin)
{
    cJSON *tools = prompt->tools ? cJSON_AddArrayToObject(body, "tools") : NULL;
    const cJSON *tool;

    cJSON_ArrayForEach(tool, prompt->tools)
        tool_describe(json_add_object(tools, "name", NULL), tool, "input_schema");
    if (prompt->system) {
        cJSON *system = text_block(prompt->system);

        mark_for_cache(system);
        cJSON_AddItemToArray(cJSON_AddArrayToObject(body, "system"), system);
    }
    write_messages(conversation, body, origin);
    json_set_integer(body, "max_tokens", prompt->output_tokens);
    json_set(body, "thinking", json_typed("adaptive"));
    if (prompt->effort || prompt->output_schema)
        json_set_text(cJSON_AddObjectToObject(body, "output_config"), "effort", prompt->effort);
    if (prompt->output_schema) {
        cJSON *format = json_typed("json_schema");

        json_set(format, "schema", json_copy(prompt->output_schema));
        json_set(json_get(body, "output_config"), "format", format);
    }
}

/* ---- Replies */

static void start_block(struct reply *reply, int64_t index, const cJSON *block)
{
    const char *type = json_text(block, "type");
    struct part *part;

    if (text_equal(type, "text")) {
        reply_append(reply, reply_add(reply, PART_TEXT, index), json_text(block, "text"));
    } else if (text_equal(type, "tool_use")) {
        part = reply_add(reply, PART_CALL, index);
        reply_label(reply, &part->id, json_text(block, "id"));
        reply_label(reply, &part->name, json_text(block, "name"));
        reply_keep(reply, part, "input", json_get(block, "input"));
    } else if (text_equal(type, "thinking") || text_equal(type, "redacted_thinking")) {
        part = reply_add(reply, PART_REASONING, index);
        reply_append(reply, part, json_text(block, "thinking"));
        reply_label(reply, &part->id, json_text(block, "signature"));
        reply_keep(reply, part, "data", json_get(block, "data"));
    }
}

/* llama.cpp starts a block before the last has stopped, so only the index tells whose delta this is. */
static void read_delta(struct reply *reply, int64_t index, const cJSON *delta)
{
    static const char *const members[] = {
        [PART_TEXT] = "text", [PART_REASONING] = "thinking", [PART_CALL] = "partial_json"};
    const char *signature = json_text(delta, "signature");

    for (size_t i = reply->part_count; i-- > 0;) {
        struct part *part = &reply->parts[i];

        if (part->index != index)
            continue;
        reply_append(reply, part, json_text(delta, members[part->kind]));
        if (signature && part->kind == PART_REASONING) { /* Reasoning has no other use for its id. */
            reply->bytes += strlen(signature);
            buffer_add(&part->id, signature);
        }
        return;
    }
}

/* Counts are cumulative, and a null one leaves the last in place. */
static void read_usage(struct reply *reply, const cJSON *counts)
{
    struct model_usage *usage = &reply->usage;

    reply->uncached_tokens = json_integer(counts, "input_tokens", reply->uncached_tokens);
    reply->cache_write_tokens =
        json_integer(counts, "cache_creation_input_tokens", reply->cache_write_tokens);
    usage->cached_tokens = json_integer(counts, "cache_read_input_tokens", usage->cached_tokens);
    usage->output_tokens = json_integer(counts, "output_tokens", usage->output_tokens);
    usage->input_tokens = reply->uncached_tokens + reply->cache_write_tokens + usage->cached_tokens;
}

static void read_stop_reason(struct reply *reply, const char *reason)
{
    if (text_equal(reason, "max_tokens"))
        reply_truncate(reply, "the output limit");
    else if (text_equal(reason, "refusal"))
        reply_truncate(reply, "a content filter");
    else if (text_equal(reason, "pause_turn"))
        reply->outcome = MODEL_PAUSED;
    else if (text_equal(reason, "model_context_window_exceeded"))
        failure_set(&reply->failure, FAILURE_OVERFLOW, "the reply ran into the end of the model's context");
    else if (text_equal(reason, "schema_enforcement_failed"))
        failure_set(&reply->failure, FAILURE_TRANSIENT, "the model could not keep to the output schema");
}

static void read_event(struct reply *reply, const cJSON *event)
{
    const char *type = json_text(event, "type");
    const int64_t index = json_integer(event, "index", -1);

    if (text_equal(type, "message_start")) {
        read_usage(reply, json_get(json_get(event, "message"), "usage"));
    } else if (text_equal(type, "content_block_start")) {
        start_block(reply, index, json_get(event, "content_block"));
    } else if (text_equal(type, "content_block_delta")) {
        read_delta(reply, index, json_get(event, "delta"));
    } else if (text_equal(type, "message_delta")) {
        read_usage(reply, json_get(event, "usage"));
        read_stop_reason(reply, json_text(json_get(event, "delta"), "stop_reason"));
    } else if (text_equal(type, "message_stop")) {
        reply->ended = true;
    }
}

static void finish(struct reply *reply)
{
    for (size_t i = 0; i < reply->part_count; i++) {
        struct part *part = &reply->parts[i];
        scoped_json input = cJSON_DetachItemFromObjectCaseSensitive(part->native, "input");
        scoped_text whole = input && part->text.length == 0 ? json_print(input) : NULL;

        reply_append(reply, part, whole); /* A call that came whole has no deltas. */
        if (part->kind == PART_REASONING)
            json_set_text(part->native, "signature", part->id.data);
    }
}

const struct provider anthropic_provider = {
    .name = "anthropic",
    .path = "/messages",
    .key_header = "x-api-key: ",
    .version_header = "anthropic-version: 2023-06-01",
    .write_request = write_request,
    .read_event = read_event,
    .finish = finish,
    .fit_schema = schema_for_messages,
};
