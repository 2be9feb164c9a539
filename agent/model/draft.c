#include "agent/model/draft.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/schema/schema.h"
#include "common/digest.h"
#include "common/random.h"

enum {
    TAG_SIZE = 17,
    /* The largest output limit of current models. One with less says so when it refuses this. */
    OUTPUT_TOKENS_FIRST = 128000,
    OUTPUT_TOKENS_SAFE = 8192,
    OUTPUT_TOKENS_LEAST = 1024,
    /* Past 20 images Messages wants smaller ones, and no request may pass 32 MB. */
    IMAGES_MAX = 20,
    IMAGES_BYTES_MAX = 20 * 1024 * 1024,
};

static const struct optional_field {
    const char *name;
    const char *marker; /* In the server's message. */
    const char *value;  /* As JSON; NULL to leave the field out. */
} optional_fields[] = {
    {"stream_options", "stream_options"},                 /* Gemini */
    {"reasoning_effort", "reasoning_effort", "\"none\""}, /* GPT-5.4 with tools, on Chat Completions */
    {"prompt_cache_key", "prompt_cache_key"},             /* Other servers of Responses */
    {"include", "encrypted content is not supported"},    /* Models that don't reason */
    {"thinking", "adaptive"},                             /* Older Claude models */
    {"cache_control", "cache_control"},                   /* Gateways */
};

static const char *const reasoning_markers[] = {
    "encrypted_content",      "'reasoning'", "Items are not persisted",
    "different conversation", "signature",   "reasoning_content",
    "reasoning_details",      "`thinking`",  NULL};
static const char *const format_markers[] = {"output_config.format",
                                             "output_format",
                                             "response_format",
                                             "text.format",
                                             "json_schema",
                                             "grammar",
                                             NULL};
static const char *const tool_markers[] = {"schema",  "function_declarations", "tools.", "tools[",
                                           "grammar", MCP_TOOL_PREFIX,         NULL};
static const char *const image_markers[] = {"image", "vision", "multimodal", "multi-modal", NULL};

/* ---- Changes to the prompt */

static char *image_key(const struct draft *draft, const cJSON *image)
{
    const char *data = json_text_or(image, "data", "");
    char digest[DIGEST_SIZE];

    digest_hex(data, strlen(data), digest);
    return text_format("%s %s", digest, draft->prompt.model);
}

static void drop_image(cJSON *item, cJSON *image, const char *why)
{
    scoped_text text = text_format("%s\n[An image is left out: %s.]", json_text_or(item, "text", ""), why);

    json_set_text(item, "text", text);
    cJSON_Delete(cJSON_DetachItemViaPointer(json_get(item, "images"), image));
}

/* Keeps the newest images that one request can hold, less those that the model has refused. */
static void limit_images(struct draft *draft, bool refuses_all)
{
    const struct map *refused = &draft->lessons->refused_images;
    cJSON *history = json_get(draft->kept, "history");
    size_t count = 0, bytes = 0;

    for (cJSON *item = history ? json_last(history) : NULL; item; item = json_earlier(history, item)) {
        const cJSON *images = json_get(item, "images");

        for (cJSON *image = images ? images->child : NULL, *next; image; image = next) {
            scoped_text key = refuses_all || refused->count > 0 ? image_key(draft, image) : NULL;

            next = image->next;
            if (refuses_all)
                strings_add(&draft->dropped_images, key);
            if (refuses_all || (key && map_get(refused, key)))
                drop_image(item, image, "the model's server refused it");
            else if (++count > IMAGES_MAX ||
                     (bytes += strlen(json_text_or(image, "data", ""))) > IMAGES_BYTES_MAX)
                drop_image(item, image, "newer ones took its room");
        }
    }
}

static void loosen_tools(struct draft *draft)
{
    cJSON *tool;

    draft->quirks.loose_tools = true;
    cJSON_ArrayForEach(tool, json_get(draft->kept, "tools"))
        if (text_starts_with(json_text_or(tool, "name", ""), MCP_TOOL_PREFIX))
            schema_loosen_parameters(tool);
}

/* The server gets `enforced`, which is taken and may be NULL, and the model is told the whole schema. */
static void weaken_schema(struct draft *draft, cJSON *enforced)
{
    scoped_text printed = json_print(json_get(draft->kept, "output_schema"));
    scoped_text system = text_format("%s\n# Your answer\nYour last message must be one JSON value, without a "
                                     "code fence or other text, that fits this JSON Schema:\n%s\n",
                                     json_text_or(draft->kept, "system", ""), printed);

    if (!draft->quotes_schema)
        json_set_text(draft->kept, "system", system);
    draft->quotes_schema = true;
    cJSON_DeleteItemFromObjectCaseSensitive(draft->kept, "output_schema");
    json_set(draft->kept, "output_schema", enforced);
}

/* ---- The body */

/* A mark for the cache lies on a part of the system prompt or of a message. */
static void remove_cache_marks(cJSON *body)
{
    cJSON *message, *part;

    cJSON_ArrayForEach(part, json_get(body, "system"))
        cJSON_DeleteItemFromObjectCaseSensitive(part, "cache_control");
    cJSON_ArrayForEach(message, json_get(body, "messages"))
        cJSON_ArrayForEach(part, json_get(message, "content"))
            cJSON_DeleteItemFromObjectCaseSensitive(part, "cache_control");
}

static void change_field(const struct draft *draft, const struct optional_field *field, cJSON *body)
{
    if (text_equal(field->name, "reasoning_effort") && draft->prompt.effort)
        return; /* The user has chosen it, so the refusal is theirs to see. */
    if (text_equal(field->name, "cache_control"))
        remove_cache_marks(body);
    cJSON_DeleteItemFromObjectCaseSensitive(body, field->name);
    if (field->value)
        cJSON_AddRawToObject(body, field->name, field->value);
}

/* Returns whether the body differs from the last one. */
static bool write_body(struct draft *draft)
{
    SCOPED(conversation_free) struct conversation conversation = {0};
    scoped_json body = cJSON_CreateObject();
    scoped_text before = draft->body;

    draft->prompt.system = json_text(draft->kept, "system");
    draft->prompt.output_schema = json_get(draft->kept, "output_schema");
    draft->prompt.output_tokens = draft->output_room ? draft->output_room : draft->quirks.output_tokens;
    json_set_text(body, "model", draft->prompt.model);
    json_set_flag(body, "stream", true);
    conversation_read(&conversation, draft->prompt.history, draft->origin,
                      draft->without_reasoning ? NULL : &draft->lessons->refused_replies);
    draft->provider->write_request(&draft->prompt, &conversation, body, draft->origin);
    for (size_t i = 0; i < ARRAY_COUNT(optional_fields); i++)
        if (draft->quirks.fields & 1U << i)
            change_field(draft, &optional_fields[i], body);
    draft->body = json_print(body);
    return !text_equal(before, draft->body);
}

static void keep_prompt(struct draft *draft, const struct model_prompt *prompt)
{
    cJSON *kept = draft->kept = cJSON_CreateObject();
    char cache_key[DIGEST_SIZE]; /* A digest fits every server's limit, and reveals no agent's name. */

    if (prompt->cache_key)
        digest_hex(prompt->cache_key, strlen(prompt->cache_key), cache_key);
    json_set_text(kept, "cache_key", prompt->cache_key ? cache_key : NULL);
    json_set_text(kept, "model", prompt->model);
    json_set_text(kept, "effort", prompt->effort);
    json_set_text(kept, "system", text_is_blank(prompt->system) ? NULL : prompt->system);
    json_set(kept, "history", json_copy(prompt->history));
    json_set(kept, "tools", prompt->tools && prompt->tools->child ? json_copy(prompt->tools) : NULL);
    json_set(kept, "output_schema", json_copy(prompt->output_schema));
    draft->prompt = (struct model_prompt){
        .model = json_text_or(kept, "model", ""),
        .effort = json_text(kept, "effort"),
        .history = json_get(kept, "history"),
        .tools = json_get(kept, "tools"),
        .cache_key = json_text(kept, "cache_key"),
        .impatient = prompt->impatient,
    };
}

void draft_open(struct draft *draft, const struct provider *provider, struct lessons *lessons,
                const struct model_prompt *prompt)
{
    char tag[TAG_SIZE];

    *draft = (struct draft){provider, lessons, .origin = cJSON_CreateObject()};
    keep_prompt(draft, prompt);
    random_hex(tag, sizeof tag);
    json_set_text(draft->origin, "provider", provider->name);
    json_set_text(draft->origin, "model", draft->prompt.model);
    json_set_text(draft->origin, "reply", tag);

    const struct quirks *known = map_get(&lessons->quirks, draft->prompt.model);

    draft->quirks = known ? *known : (struct quirks){.output_tokens = OUTPUT_TOKENS_FIRST};
    if (draft->quirks.loose_tools)
        loosen_tools(draft);
    if (prompt->output_schema && provider->fit_schema) {
        scoped_json fitted = provider->fit_schema(prompt->output_schema);

        if (!json_same(fitted, prompt->output_schema))
            weaken_schema(draft, TAKE(fitted));
    }
    limit_images(draft, false);
    write_body(draft);
}

/* ---- Objections. Each of these returns whether it has changed the body. */

static const char *next_number(const char *text, int64_t *ret)
{
    char *end = NULL;

    text = text ? strpbrk(text, "0123456789") : NULL;
    *ret = text ? strtoll(text, &end, 10) : 0;
    return end;
}

/* "input length and `max_tokens` exceed context limit: 150000 + 64000 > 200000" */
static bool fit_output_to_context(struct draft *draft, const char *objection)
{
    int64_t input, output, window;

    next_number(next_number(next_number(strstr(objection, "context limit"), &input), &output), &window);
    if (window - input < OUTPUT_TOKENS_SAFE || window - input >= draft->prompt.output_tokens)
        return false;
    draft->output_room = window - input;
    return write_body(draft);
}

/* "max_tokens: 128000 > 64000, which is the maximum". Where input and output share a limit, the numbers say
 * nothing of the model's own. */
static bool lower_output_limit(struct draft *draft, const struct failure *objection)
{
    const int64_t asked = draft->prompt.output_tokens;
    int64_t limit = 0, number;

    if (!strstr(objection->text, "max_tokens") && !strcasestr(objection->text, "output tokens"))
        return false;
    if (strstr(objection->text, "context limit"))
        return fit_output_to_context(draft, objection->text);
    for (const char *rest = objection->text; (rest = next_number(rest, &number));)
        if (objection->kind != FAILURE_OVERFLOW && number >= OUTPUT_TOKENS_LEAST && number < asked &&
            number > limit)
            limit = number;
    if (limit == 0 && asked <= OUTPUT_TOKENS_SAFE)
        return false;
    draft->quirks.output_tokens = limit ? limit : OUTPUT_TOKENS_SAFE;
    draft->output_room = 0;
    return write_body(draft);
}

static bool drop_named_fields(struct draft *draft, const char *objection)
{
    const unsigned before = draft->quirks.fields;

    for (size_t i = 0; i < ARRAY_COUNT(optional_fields); i++)
        if (strcasestr(objection, optional_fields[i].marker))
            draft->quirks.fields |= 1U << i;
    return draft->quirks.fields != before && write_body(draft);
}

static bool drop_output_format(struct draft *draft)
{
    if (!draft->prompt.output_schema)
        return false;
    weaken_schema(draft, NULL);
    return write_body(draft);
}

static bool drop_tool_schemas(struct draft *draft)
{
    if (draft->quirks.loose_tools)
        return false;
    loosen_tools(draft);
    return write_body(draft);
}

static bool drop_images(struct draft *draft)
{
    limit_images(draft, true);
    return write_body(draft);
}

static bool drop_reasoning(struct draft *draft)
{
    draft->without_reasoning = true;
    return write_body(draft);
}

bool draft_adapt(struct draft *draft, const struct failure *objection)
{
    const char *text = objection->text;

    if (lower_output_limit(draft, objection))
        return true;
    if (objection->kind == FAILURE_OVERFLOW)
        return false;
    return drop_named_fields(draft, text) ||
           (text_holds_any(text, format_markers) && drop_output_format(draft)) ||
           (text_holds_any(text, tool_markers) && drop_tool_schemas(draft)) ||
           (strcasestr(text, "schema") && drop_output_format(draft)) ||
           ((objection->status == 413 || text_holds_any(text, image_markers)) && drop_images(draft)) ||
           (text_holds_any(text, reasoning_markers) && drop_reasoning(draft));
}

void draft_succeeded(const struct draft *draft)
{
    struct lessons *lessons = draft->lessons;
    struct quirks *quirks = NEW(struct quirks);
    const cJSON *item;

    *quirks = draft->quirks;
    free(map_put(&lessons->quirks, draft->prompt.model, quirks));
    for (size_t i = 0; i < draft->dropped_images.count; i++)
        map_put(&lessons->refused_images, draft->dropped_images.items[i], lessons);
    if (draft->without_reasoning)
        cJSON_ArrayForEach(item, draft->prompt.history)
            map_put(&lessons->refused_replies, json_text_or(json_get(item, "native"), "reply", ""), lessons);
}

void draft_close(struct draft *draft)
{
    cJSON_Delete(draft->kept);
    cJSON_Delete(draft->origin);
    free(draft->body);
    strings_free(&draft->dropped_images);
}

void lessons_free(struct lessons *lessons)
{
    map_free(&lessons->quirks, free);
    map_free(&lessons->refused_replies, NULL);
    map_free(&lessons->refused_images, NULL);
}
