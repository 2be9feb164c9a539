#include "agent/mcp/translate.h"

#include <string.h>

#include "agent/model/conversation.h"
#include "agent/schema/schema.h"
#include "common/buffer.h"
#include "common/digest.h"
#include "common/image.h"
#include "common/json_exact.h"
#include "common/shorten.h"

enum {
    DESCRIPTION_BYTES_MAX = 4096,
    IMAGES_MAX = 8,
};

void tool_names_free(struct tool_names *names)
{
    map_free(&names->for_model, free);
    map_free(&names->for_server, free);
}

/* A digest sets a name apart where it was cut, is taken, or could be another server's. */
static char *new_name(const struct tool_names *names, const char *server, const char *tool)
{
    scoped_text whole = text_format("mcp__%s__%s", server, tool);
    scoped_text name = portable_name(whole);
    scoped_text plain_server = portable_name(server);
    scoped_text both = text_format("%zu:%s", strlen(server), whole);
    char digest[DIGEST_SIZE];

    if (strlen(name) == strlen(whole) && !map_get(&names->for_server, name) &&
        text_equal(server, plain_server) && !strstr(server, "__") && !text_ends_with(server, "_"))
        return TAKE(name);
    digest_hex(both, strlen(both), digest);
    return text_format("%.55s_%.8s", name, digest);
}

static const char *name_for_model(struct tool_names *names, const char *server, const char *tool)
{
    char *name = map_get(&names->for_model, tool);

    if (!name) {
        name = new_name(names, server, tool);
        map_put(&names->for_model, tool, name);
        free(map_put(&names->for_server, name, text_copy(tool)));
    }
    return name;
}

cJSON *translate_tool(struct tool_names *names, const char *server, const cJSON *tool)
{
    scoped_text description = text_shorten(json_text_or(tool, "description", ""), DESCRIPTION_BYTES_MAX);
    cJSON *listed = cJSON_CreateObject();

    json_set_text(listed, "name", name_for_model(names, server, json_text(tool, "name")));
    json_set_text(listed, "description", description);
    schema_set_parameters(listed, json_get(tool, "inputSchema"));
    return listed;
}

static void add_image(struct buffer *into, const cJSON *content, cJSON *images)
{
    cJSON *image = NULL;
    struct error err;

    if (cJSON_GetArraySize(images) == IMAGES_MAX)
        buffer_printf(into, "[An image is left out: a result has at most %d.]", IMAGES_MAX);
    else if (image_from_base64(json_text_or(content, "data", ""), &image, &err) < 0)
        buffer_printf(into, "[An image is left out: %s.]", err.text);
    else
        buffer_add(into, "[An image]");
    if (image)
        cJSON_AddItemToArray(images, image);
}

static void add_content(struct buffer *into, const cJSON *content, cJSON *images)
{
    const char *text = json_text_or(content, "text", json_text(json_get(content, "resource"), "text"));

    if (into->length > 0)
        buffer_add(into, "\n");
    if (text || json_text(content, "uri"))
        buffer_add(into, text ? text : json_text(content, "uri"));
    else if (item_is(content, "image"))
        add_image(into, content, images);
    else
        buffer_printf(into, "[%.32s content is left out]", json_text_or(content, "type", "unknown"));
}

/* Servers should repeat their data in the text. Some SDKs wrap a value that is no object in one. */
static bool text_repeats(const struct buffer *text, const cJSON *structured)
{
    const cJSON *only = structured->child && !structured->child->next ? json_get(structured, "result") : NULL;
    scoped_json parsed = NULL;

    if (text_equal(cJSON_GetStringValue(only), buffer_text(text)))
        return true;
    return json_parse_exact(json_parse, buffer_text(text), text->length, &parsed, &(struct error){0}) == 0 &&
           (json_same(parsed, structured) || json_same(parsed, only));
}

char *translate_result(const cJSON *result, cJSON *images, bool *ret_failed)
{
    const cJSON *structured = json_get(result, "structuredContent"), *content;
    scoped_buffer text = {0};

    *ret_failed = true;
    if (text_equal(json_text(result, "resultType"), "input_required"))
        return text_copy("The tool needs input from a person, which this client can't give.");
    if (!structured && !cJSON_IsArray(json_get(result, "content")))
        return text_copy("The server's reply is not a tool result.");
    *ret_failed = json_flag(result, "isError");
    cJSON_ArrayForEach(content, json_get(result, "content"))
        add_content(&text, content, images);
    if (structured && !cJSON_IsNull(structured) && !text_repeats(&text, structured)) {
        scoped_text printed = json_print(structured);

        buffer_printf(&text, "%s%s", text.length > 0 ? "\n" : "", printed);
    }
    return text_shorten(buffer_text(&text), RESULT_BYTES_MAX);
}
