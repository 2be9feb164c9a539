#include "agent/mcp/translate.h"

#include <string.h>

#include "agent/model/conversation.h"
#include "common/buffer.h"
#include "common/digest.h"
#include "common/shorten.h"

enum {
    DESCRIPTION_BYTES_MAX = 4096,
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

/* One schema that an API refuses would fail every request. */
static cJSON *object_schema(const cJSON *schema)
{
    cJSON *copy = cJSON_IsObject(schema) ? json_copy(schema) : cJSON_CreateObject();

    json_set_text(copy, "type", "object");
    if (!cJSON_IsObject(json_get(copy, "properties")))
        json_set(copy, "properties", cJSON_CreateObject());
    return copy;
}

void translate_tool(struct tool_names *names, const char *server, const cJSON *tool, cJSON *list)
{
    if (!*json_text_or(tool, "name", ""))
        return;

    const char *name = name_for_model(names, server, json_text(tool, "name"));
    scoped_text description = text_shorten(json_text_or(tool, "description", ""), DESCRIPTION_BYTES_MAX);
    cJSON *listed;

    cJSON_ArrayForEach(listed, list)
        if (text_equal(json_text(listed, "name"), name))
            return;
    listed = cJSON_CreateObject();
    json_set_text(listed, "name", name);
    json_set_text(listed, "description", description);
    json_set(listed, "parameters", object_schema(json_get(tool, "inputSchema")));
    cJSON_AddItemToArray(list, listed);
}

static void add_content(struct buffer *into, const cJSON *content)
{
    const char *text = json_text_or(content, "text", json_text(json_get(content, "resource"), "text"));

    if (into->length > 0)
        buffer_add(into, "\n");
    if (text || json_text(content, "uri"))
        buffer_add(into, text ? text : json_text(content, "uri"));
    else
        buffer_printf(into, "[%.32s content is left out]", json_text_or(content, "type", "unknown"));
}

char *translate_result(const cJSON *result, bool *ret_failed)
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
        add_content(&text, content);

    scoped_text printed = structured && text.length == 0 ? json_print(structured) : NULL;

    return text_shorten(printed ? printed : buffer_text(&text), RESULT_BYTES_MAX);
}
