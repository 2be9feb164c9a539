#include "frontend/acp/own/input.h"

#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "common/buffer.h"

#define FILE_SCHEME "file://"

/* A file's path, which the tools take; any other address as it is. The caller owns it. */
static char *name_of(const char *uri)
{
    scoped_buffer path = {0};

    if (!text_starts_with(uri, FILE_SCHEME "/"))
        return text_copy(uri);
    for (const char *at = uri + strlen(FILE_SCHEME); *at; at++) {
        const bool is_escape = *at == '%' && strspn(at + 1, "0123456789abcdefABCDEF") >= 2;
        const char byte = is_escape ? (char)strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at;

        buffer_append(&path, &byte, 1);
        at += is_escape ? 2 : 0;
    }
    return utf8_repair(path.data, path.length);
}

static void attach(cJSON *attachments, const char *name, const char *key, const char *content)
{
    cJSON *attachment = cJSON_CreateObject();

    json_set_text(attachment, "name", name);
    json_set_text(attachment, key, content);
    cJSON_AddItemToArray(attachments, attachment);
}

/* Editors split a sentence around each file that it mentions, so a mention keeps its place in the text. */
static void add_words(struct buffer *text, const char *words)
{
    if (text->length > 0 && !strchr(" \t\n", text->data[text->length - 1]) && !strchr(" \t\n", *words))
        buffer_add(text, " ");
    buffer_add(text, words);
}

static int add_block(const cJSON *block, struct buffer *text, cJSON *attachments, struct error *err)
{
    const char *type = json_text_or(block, "type", "");
    const cJSON *resource = json_get(block, "resource");
    const char *uri = json_text(resource ? resource : block, "uri");
    scoped_text name = name_of(uri ? uri : "image");

    if (text_equal(type, "text") && json_text(block, "text")) {
        add_words(text, json_text(block, "text"));
        return 0;
    }
    if (text_equal(type, "image") && json_text(block, "data"))
        attach(attachments, name, "data", json_text(block, "data"));
    else if (text_equal(type, "resource") && uri && json_text(resource, "text"))
        attach(attachments, name, "text", json_text(resource, "text"));
    else if (text_equal(type, "resource") && uri && json_text(resource, "blob"))
        attach(attachments, name, "data", json_text(resource, "blob"));
    else if (!text_equal(type, "resource_link") || !uri)
        return error_say(err, EINVAL,
                         "a block of the type \"%.40s\" lacks a field, or is not one that Postern takes",
                         type);

    scoped_text mention = text_format("[%s]", name);

    add_words(text, mention);
    return 0;
}

int input_from_prompt(const cJSON *blocks, cJSON **ret, struct error *err)
{
    scoped_json attachments = cJSON_CreateArray();
    scoped_buffer text = {0};
    const cJSON *block;

    if (!cJSON_IsArray(blocks))
        return error_say(err, EINVAL, "\"prompt\" must be a list of content blocks");
    cJSON_ArrayForEach(block, blocks)
        if (add_block(block, &text, attachments, err) < 0)
            return error_result(err);
    if (strspn(buffer_text(&text), " \t\r\n") == text.length)
        return error_say(err, EINVAL, "the prompt is empty");
    *ret = cJSON_CreateObject();
    json_set_text(*ret, "text", text.data);
    if (attachments->child)
        json_set(*ret, "attachments", TAKE(attachments));
    return 0;
}

/* From [{name, value}] to {NAME: VALUE}. */
static bool set_pairs(cJSON *into, const char *key, const cJSON *server)
{
    const cJSON *pair;

    cJSON_ArrayForEach(pair, json_get(server, key)) {
        if (!json_text(pair, "name") || !json_text(pair, "value"))
            return false;
        if (!json_get(into, key))
            json_set(into, key, cJSON_CreateObject());
        json_set_text(json_get(into, key), json_text(pair, "name"), json_text(pair, "value"));
    }
    return true;
}

static cJSON *server_of(const cJSON *server)
{
    const char *type = json_text_or(server, "type", "stdio");
    scoped_json entry = cJSON_CreateObject();
    scoped_strings command = {0};

    if (text_equal(type, "http") && json_text(server, "url")) {
        json_set_text(entry, "url", json_text(server, "url"));
        return set_pairs(entry, "headers", server) ? TAKE(entry) : NULL;
    }
    if (!text_equal(type, "stdio") || !json_text(server, "command"))
        return NULL;
    strings_add(&command, json_text(server, "command"));
    json_get_strings(server, "args", &command);
    json_set_strings(entry, "command", &command);
    return set_pairs(entry, "env", server) ? TAKE(entry) : NULL;
}

/* An editor's name for a server is any text, and a policy's becomes part of a tool's name. */
static char *plain_name(const char *name, const cJSON *taken)
{
    scoped_text plain = text_copy_part(name, strnlen(name, AGENT_NAME_MAX / 2));

    for (char *at = plain; *at; at++)
        if (!strchr("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-", *at))
            *at = '_';
    return *plain && !json_get(taken, plain) ? TAKE(plain)
                                             : text_format("%s-%d", plain, cJSON_GetArraySize(taken));
}

int input_from_mcp_servers(const cJSON *servers, cJSON **ret, struct error *err)
{
    scoped_json by_name = cJSON_CreateObject();
    const cJSON *server;

    if (servers && !cJSON_IsNull(servers) &&
        (!cJSON_IsArray(servers) || cJSON_GetArraySize(servers) > AGENT_COUNT_MAX))
        return error_say(err, EINVAL, "\"mcpServers\" must be a list of at most %d servers", AGENT_COUNT_MAX);
    cJSON_ArrayForEach(server, servers) {
        scoped_text name = plain_name(json_text_or(server, "name", ""), by_name);
        cJSON *entry = server_of(server);

        if (!entry)
            return error_say(err, EINVAL, "the MCP server %s lacks a field, or uses neither stdio nor http",
                             name);
        json_set(by_name, name, entry);
    }
    *ret = by_name->child ? TAKE(by_name) : NULL;
    return 0;
}
