#include "sandbox/tool/http/mcp_headers.h"

#include <ctype.h>
#include <resolv.h>
#include <string.h>

#include "common/json_exact.h"

#define MARK "x-mcp-header"
#define TOKEN_CHARACTERS "!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define INTEGER_MAX 9007199254740991.0L /* A larger one has no header. */

void mcp_headers_learn(struct map *schemas, const char *reply, size_t length)
{
    scoped_json parsed = NULL;
    const cJSON *tool;

    if (!memmem(reply, length, MARK, strlen(MARK)) ||
        json_parse_exact(json_parse_prose, reply, length, &parsed, &(struct error){0}) < 0)
        return;
    cJSON_ArrayForEach(tool, json_get(json_get(parsed, "result"), "tools"))
        if (json_text(tool, "name") && json_get(tool, "inputSchema"))
            cJSON_Delete(map_put(schemas, json_text(tool, "name"), json_copy(json_get(tool, "inputSchema"))));
}

static bool is_plain(const char *value)
{
    for (const char *at = value; *at; at++)
        if (!isascii(*at) || !isprint(*at))
            return false;
    return *value && *value != ' ' && !text_ends_with(value, " ") && !text_starts_with(value, "=?base64?");
}

static char *header_line(const char *prefix, const char *name, const char *value)
{
    if (is_plain(value))
        return text_format("%s%s: %s", prefix, name, value);

    const size_t room = strlen(value) / 3 * 4 + 5;
    scoped_text encoded = must_allocate(room, 1);

    b64_ntop((const unsigned char *)value, strlen(value), encoded, room);
    return text_format("%s%s: =?base64?%s?=", prefix, name, encoded);
}

/* NULL for a value that no header can hold. */
static char *as_text(const cJSON *value)
{
    long double number;

    if (cJSON_IsBool(value) ||
        (json_as_number(value, &number) && number <= INTEGER_MAX && number >= -INTEGER_MAX))
        return json_print(value);
    return text_copy(cJSON_GetStringValue(value));
}

static void add_parameters(const cJSON *schema, const cJSON *value, struct strings *lines)
{
    const char *name = json_text_or(schema, MARK, "");
    scoped_text text = *name && !name[strspn(name, TOKEN_CHARACTERS)] ? as_text(value) : NULL;
    const cJSON *member;

    if (text)
        strings_add_owned(lines, header_line("Mcp-Param-", name, text));
    if (cJSON_IsObject(value) && schema)
        cJSON_ArrayForEach(member, value)
            add_parameters(json_get(json_get(schema, "properties"), member->string), member, lines);
}

void mcp_headers_add(const struct map *schemas, const char *tool, const char *request, struct strings *lines)
{
    const cJSON *schema = map_get(schemas, tool);
    scoped_json parsed = NULL;

    strings_add_owned(lines, header_line("Mcp-", "Name", tool));
    if (schema && json_parse_exact(json_parse, request, strlen(request), &parsed, &(struct error){0}) == 0)
        add_parameters(schema, json_get(json_get(parsed, "params"), "arguments"), lines);
}
