#include "frontend/acp/relay/filter.h"

#include <string.h>

#include "frontend/acp/editor/updates.h"
#include "settings/collect/secrets.h"
#include "state/audit_redact.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    TOOL_CALLS_MAX = 4096, /* Well above the number of questions that may be open. */
    ID_BYTES_MAX = 1024,
    TITLE_BYTES_MAX = 1024, /* Of one that is remembered. */
};

struct tool_call {
    char *title;
    unsigned questions;
};

static const char *const update_kinds[] = {
    "user_message_chunk",
    "agent_message_chunk",
    "agent_thought_chunk",
    "tool_call",
    "tool_call_update",
    "plan",
    "plan_update",
    "plan_removed",
    "available_commands_update",
    "current_mode_update",
    "config_option_update",
    "session_info_update",
    "usage_update",
    "notice",
    "compaction_update",
    "compaction_summary_chunk",
    "subagent_update",
    "session_message",
    "session_message_chunk",
    NULL,
};

/* An editor's extensions live in `_meta`, and one of them names a program to run for a login. */
static void drop_extensions(cJSON *value)
{
    if (cJSON_IsObject(value))
        cJSON_DeleteItemFromObjectCaseSensitive(value, "_meta");
    for (cJSON *child = value->child; child; child = child->next)
        if (!text_equal(child->string, "rawInput") && !text_equal(child->string, "rawOutput"))
            drop_extensions(child);
}

/* A copy of only these members. */
static cJSON *pick(const cJSON *object, const char *const *keys)
{
    cJSON *picked = cJSON_CreateObject();

    for (; *keys; keys++)
        json_set(picked, *keys, json_copy(json_get(object, *keys)));
    drop_extensions(picked);
    escape_for_editor(picked);
    return picked;
}

static void pick_within(cJSON *object, const char *key, const char *const *keys)
{
    if (json_get(object, key))
        json_set(object, key, pick(json_get(object, key), keys));
}

/* ---- The handshake */

cJSON *filter_initialize_params(const cJSON *params)
{
    cJSON *passed = pick(params, NAMES("clientInfo"));
    cJSON *can =
        pick(json_get(params, "clientCapabilities"), NAMES("session", "plan", "subagents", "elicitation"));
    cJSON *files = cJSON_AddObjectToObject(can, "fs");

    pick_within(can, "elicitation", NAMES("form"));
    if (!cJSON_IsObject(json_get(json_get(can, "elicitation"), "form")))
        cJSON_DeleteItemFromObjectCaseSensitive(can, "elicitation");
    json_set_flag(files, "readTextFile", true);
    json_set_flag(files, "writeTextFile", true);
    json_set_flag(can, "terminal", true);
    json_set_integer(passed, "protocolVersion", ACP_VERSION);
    json_set(passed, "clientCapabilities", can);
    return passed;
}

/* For a login of any other type, the editor would start a program with the agent's arguments and variables.
 */
static cJSON *plain_logins(const cJSON *methods)
{
    cJSON *plain = cJSON_CreateArray();
    const cJSON *method;

    cJSON_ArrayForEach(method, methods)
        if (text_equal(json_text_or(method, "type", "agent"), "agent") && json_text(method, "id"))
            cJSON_AddItemToArray(plain, pick(method, NAMES("id", "name", "description")));
    return plain;
}

/* What is left out would have the editor send its open files or its keys, or serve more requests. */
cJSON *filter_initialize_result(const cJSON *result)
{
    cJSON *passed = pick(result, NAMES("protocolVersion", "agentInfo", "agentCapabilities"));

    pick_within(passed, "agentCapabilities",
                NAMES("loadSession", "promptCapabilities", "mcpCapabilities", "sessionCapabilities", "auth"));
    pick_within(json_get(passed, "agentCapabilities"), "mcpCapabilities", NAMES("http", "sse"));
    pick_within(json_get(passed, "agentCapabilities"), "sessionCapabilities",
                NAMES("list", "delete", "resume", "close", "fork", "title", "systemPrompt"));
    json_set(passed, "authMethods", plain_logins(json_get(result, "authMethods")));
    return passed;
}

/* ---- The editor's MCP servers */

/* A key may be one part of an address or of a flag. The parts of a file's path are only names. */
static bool shows_key(const char *word)
{
    scoped_text parts = text_copy(word);

    for (char *rest = *word == '/' ? NULL : parts, *part; (part = strsep(&rest, "/?&#=:;,@'\" "));)
        if (word_is_token(part))
            return true;
    return text_holds_secret(word) || (*word != '/' && !strchr(word, '.') && word_is_token(word));
}

/* The log's redaction knows flags and passwords, and the settings' search knows what looks random. */
static bool is_started_with_key(const cJSON *server)
{
    scoped_json words = cJSON_CreateArray();
    const cJSON *word;

    cJSON_AddItemToArray(words, cJSON_CreateString(json_text_or(server, "url", "")));
    cJSON_AddItemToArray(words, cJSON_CreateString(json_text_or(server, "command", "")));
    cJSON_ArrayForEach(word, json_get(server, "args"))
        cJSON_AddItemToArray(words, json_copy(word));

    scoped_json redacted = json_copy(words);

    cJSON_ArrayForEach(word, words)
        if (cJSON_IsString(word) && shows_key(word->valuestring))
            return true;
    audit_redact(redacted);
    return !cJSON_Compare(words, redacted, true);
}

/* Returns NULL if the server may pass. The caller owns it. */
static char *why_withheld(const cJSON *server, const struct strings *given)
{
    const cJSON *pair;

    if (cJSON_GetArraySize(json_get(server, "headers")) > 0)
        return text_copy("its headers; add it to the agent's own settings instead");
    if (is_started_with_key(server))
        return text_copy("what looks like a key in its arguments or address; move that to a variable, and "
                         "name it with --env");
    cJSON_ArrayForEach(pair, json_get(server, "env"))
        if (!strings_contain(given, json_text_or(pair, "name", "")))
            return text_format("its variables; to allow that, add --env %.100s",
                               json_text_or(pair, "name", ""));
    return NULL;
}

void filter_mcp_servers(cJSON *params, const struct strings *given, struct strings *notes)
{
    cJSON *servers = json_get(params, "mcpServers");

    for (cJSON *server = servers ? servers->child : NULL, *next; server; server = next) {
        scoped_text why = why_withheld(server, given);

        next = server->next;
        if (!why)
            continue;
        strings_add_owned(
            notes, text_format("the MCP server %.100s is left out, as code in the sandbox could read %s",
                               json_text_or(server, "name", ""), why));
        cJSON_Delete(cJSON_DetachItemViaPointer(servers, server));
    }
}

/* ---- Replies */

cJSON *filter_result(const cJSON *result)
{
    cJSON *passed = cJSON_IsNull(result) ? cJSON_CreateObject() : json_copy(result);

    drop_extensions(passed);
    escape_for_editor(passed);
    return passed;
}

cJSON *filter_error(const cJSON *error)
{
    cJSON *passed = pick(error, NAMES("message", "data")), *data = json_get(passed, "data");

    json_set_integer(passed, "code", json_integer(error, "code", RPC_INTERNAL_ERROR));
    json_set_text(passed, "message", json_text_or(passed, "message", "the agent failed"));
    if (json_get(data, "authMethods"))
        json_set(data, "authMethods", plain_logins(json_get(data, "authMethods")));
    return passed;
}

/* ---- Whose entry it is */

/* The text becomes one line, so that no part of it can stand without the prefix. */
static void add_prefix(cJSON *object, const char *key, const char *prefix)
{
    scoped_text line = json_text(object, key) ? text_escape(json_text(object, key)) : NULL;
    scoped_text marked = line ? text_format("%s%s", prefix, line) : NULL;

    json_set_text(object, key, marked);
}

static void mark_if_it_poses(cJSON *object, const char *key)
{
    if (strcasestr(json_text_or(object, key, ""), "postern:"))
        add_prefix(object, key, AGENT_TITLE_PREFIX);
}

/* With the id of one of Postern's asks, the agent could change what the user reads before answering it. */
static void keep_id_apart(cJSON *object)
{
    if (text_starts_with(json_text_or(object, "toolCallId", ""), OWN_ID_PREFIX))
        add_prefix(object, "toolCallId", "agent-");
}

static void tool_call_free(void *pointer)
{
    free(((struct tool_call *)pointer)->title);
    free(pointer);
}

static void forget_oldest(struct filter *filter)
{
    struct map_entry *entry = filter->tool_calls.first;

    while (entry && ((struct tool_call *)entry->value)->questions > 0)
        entry = entry->later;
    if (entry)
        tool_call_free(map_remove(&filter->tool_calls, entry->key));
}

/* Returns NULL if it is malformed. */
static struct tool_call *note_tool_call(struct filter *filter, cJSON *call)
{
    keep_id_apart(call);

    const char *id = json_text(call, "toolCallId"), *title = json_text(call, "title");
    const cJSON *content = json_get(call, "content");

    if (!id || strlen(id) > ID_BYTES_MAX || (content && !cJSON_IsArray(content) && !cJSON_IsNull(content)))
        return NULL;

    struct tool_call *known = map_get(&filter->tool_calls, id);

    if (!known) {
        if (filter->tool_calls.count >= TOOL_CALLS_MAX)
            forget_oldest(filter);
        known = NEW(struct tool_call);
        map_put(&filter->tool_calls, id, known);
    }
    if (title) {
        free(known->title);
        known->title = text_copy_part(title, utf8_valid_length(title, strnlen(title, TITLE_BYTES_MAX)));
    }
    return known;
}

cJSON *filter_update(struct filter *filter, const cJSON *params)
{
    const char *kind = json_text_or(json_get(params, "update"), "sessionUpdate", "");

    if (!json_text(params, "sessionId") || !text_is_one_of(kind, update_kinds))
        return NULL;

    scoped_json passed = pick(params, NAMES("sessionId", "update"));
    cJSON *update = json_get(passed, "update");
    const bool is_tool_call = text_starts_with(kind, "tool_call");
    const struct tool_call *known = is_tool_call ? note_tool_call(filter, update) : NULL;

    if (known && known->questions > 0)
        add_prefix(update, "title", AGENT_TITLE_PREFIX);
    else
        mark_if_it_poses(update, "title");
    return is_tool_call && !known ? NULL : TAKE(passed);
}

cJSON *filter_permission_request(struct filter *filter, const cJSON *params)
{
    scoped_json passed = pick(params, NAMES("sessionId", "toolCall", "options"));
    cJSON *call = json_get(passed, "toolCall"), *options = json_get(passed, "options"), *option;
    struct tool_call *known = note_tool_call(filter, call);

    if (!known || !json_text(passed, "sessionId") || !cJSON_IsArray(options))
        return NULL;
    known->questions++;
    if (!json_text(call, "title"))
        json_set_text(call, "title", known->title ? known->title : "a request for permission");
    add_prefix(call, "title", AGENT_TITLE_PREFIX);
    cJSON_ArrayForEach(option, options)
        mark_if_it_poses(option, "name");
    return TAKE(passed);
}

void filter_end_question(struct filter *filter, const char *tool_call)
{
    ((struct tool_call *)map_get(&filter->tool_calls, tool_call))->questions--;
}

/* Only a form: the other mode has the user's browser open an address that no rule has judged. */
cJSON *filter_elicitation(const cJSON *params)
{
    if (!text_equal(json_text(params, "mode"), "form") || !json_text(params, "message") ||
        !json_text(params, "sessionId"))
        return NULL;

    cJSON *passed = pick(params, NAMES("mode", "message", "requestedSchema", "sessionId", "toolCallId"));

    add_prefix(passed, "message", AGENT_TITLE_PREFIX);
    keep_id_apart(passed);
    return passed;
}

void filter_free(struct filter *filter)
{
    map_free(&filter->tool_calls, tool_call_free);
}
