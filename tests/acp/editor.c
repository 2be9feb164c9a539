#include "tests/acp/editor.h"

#include <stdarg.h>

#define FORMATTED(text, format) \
    va_list arguments; \
    va_start(arguments, format); \
    scoped_text text = text_vformat(format, arguments); \
    va_end(arguments)

#define SCHEMA "@agentclientprotocol/sdk/schema/v1/schema.json"

static struct editor **editors; /* Keeps them reachable for the leak checker. */
static size_t editor_count;

char *double_quoted(const char *text)
{
    char *copy = text_copy(text);

    for (char *at = copy; *at; at++)
        *at = *at == '\'' ? '"' : *at == '`' ? '\'' : *at;
    return copy;
}

static cJSON *parse(const char *text)
{
    cJSON *value = NULL;
    struct error err;

    cr_assert_eq(json_parse(text, strlen(text), &value, &err), 0, "%s: %s", err.text, text);
    return value;
}

cJSON *json_at(const cJSON *value, const char *path)
{
    scoped_text keys = text_copy(path);
    cJSON *found = (cJSON *)value;

    for (char *rest = keys, *key; (key = strsep(&rest, "."));)
        found = cJSON_IsArray(found) ? cJSON_GetArrayItem(found, (int)strtol(key, NULL, 10))
                                     : json_get(found, key);
    return found;
}

const char *text_at(const cJSON *value, const char *path)
{
    const char *text = cJSON_GetStringValue(json_at(value, path));

    cr_assert(text, "no text at %s in %s", path, value ? json_print(value) : "nothing");
    return text;
}

static bool has_peer(const char *path)
{
    return lab_exists(text_format("%s/build/peers/node_modules/%s", lab.source, path));
}

void need_peer(const char *package)
{
    if (!has_peer(package))
        cr_skip_test("%s is not installed; `make peers` installs it", package);
}

bool is_running(const char *command_line)
{
    return lab_sh("pgrep -fx '%s'", command_line).status == 0;
}

static bool matches(const cJSON *value, const cJSON *pattern)
{
    const cJSON *member;

    if (!cJSON_IsObject(pattern))
        return cJSON_Compare(pattern, value, true);
    cJSON_ArrayForEach(member, pattern)
        if (!matches(json_get(value, member->string), member))
            return false;
    return cJSON_IsObject(value);
}

static bool read_message(struct editor *editor)
{
    const char *line = process_line(editor->process);

    if (!line)
        return false;
    buffer_printf(&editor->heard, "%s\n", line);
    buffer_printf(&editor->dialog, "< %s\n", line);
    cJSON_AddItemToArray(editor->unclaimed, parse(line));
    return true;
}

static cJSON *claim(struct editor *editor, const char *text, bool is_reply)
{
    scoped_json pattern = parse(double_quoted(text));
    cJSON *message;

    cJSON_ArrayForEach(message, editor->unclaimed)
        if (matches(message, pattern) && !(is_reply && json_get(message, "method")))
            return cJSON_DetachItemViaPointer(editor->unclaimed, message);
    return NULL;
}

static cJSON *wait_for(struct editor *editor, const char *pattern, bool is_reply)
{
    cJSON *found;

    while (!(found = claim(editor, pattern, is_reply)))
        if (!read_message(editor)) {
            const struct outcome outcome = process_finish(editor->process);

            cr_assert_fail("acp ended with %d before %s\nstderr: %s\n%s", outcome.status, pattern,
                           outcome.err, buffer_text(&editor->dialog));
        }
    return found;
}

cJSON *editor_wait(struct editor *editor, const char *format, ...)
{
    FORMATTED(pattern, format);

    return wait_for(editor, pattern, false);
}

cJSON *editor_wait_update(struct editor *editor, const char *format, ...)
{
    FORMATTED(pattern, format);

    return json_at(editor_wait(editor, "{'params':{'update':%s}}", pattern), "params.update");
}

static int send_request(struct editor *editor, const char *method, const char *params)
{
    scoped_text line = text_format("{\"jsonrpc\":\"2.0\",\"id\":%d,\"method\":\"%s\",\"params\":%s}\n",
                                   ++editor->last_id, method, params);

    buffer_printf(&editor->dialog, "> %s", line);
    process_send(editor->process, "%s", line);
    return editor->last_id;
}

int editor_send(struct editor *editor, const char *method, const char *format, ...)
{
    FORMATTED(params, format);

    return send_request(editor, method, double_quoted(params));
}

cJSON *editor_reply(struct editor *editor, int id)
{
    return wait_for(editor, text_format("{'id':%d}", id), true);
}

static cJSON *expect_reply(struct editor *editor, int id, const char *key)
{
    cJSON *reply = editor_reply(editor, id);

    cr_assert(json_get(reply, key), "no %s for request %d:\n%s", key, id, buffer_text(&editor->dialog));
    return json_get(reply, key);
}

cJSON *editor_call(struct editor *editor, const char *method, const char *format, ...)
{
    FORMATTED(params, format);

    return expect_reply(editor, editor_send(editor, method, "%s", params), "result");
}

cJSON *editor_call_fails(struct editor *editor, const char *method, const char *format, ...)
{
    FORMATTED(params, format);

    return expect_reply(editor, editor_send(editor, method, "%s", params), "error");
}

struct editor *editor_launch(const char *format, ...)
{
    FORMATTED(script, format);
    struct editor *editor = NEW(struct editor);

    *ARRAY_APPEND(editors, editor_count) = editor;
    editor->unclaimed = cJSON_CreateArray();
    editor->process = lab_start("%s", script);
    return editor;
}

struct editor *editor_connect(const char *format, ...)
{
    FORMATTED(words, format);
    struct editor *editor = editor_launch("exec postern acp %s", words);

    editor_call(editor, "initialize", "{'protocolVersion':1}");
    return editor;
}

const char *editor_new_session(struct editor *editor, const char *folder)
{
    editor->session =
        text_at(editor_call(editor, "session/new", "{'cwd':'%s','mcpServers':[]}", folder), "sessionId");
    return editor->session;
}

struct editor *editor_start(const char *format, ...)
{
    FORMATTED(words, format);
    struct editor *editor = editor_connect("%s", words);

    editor_new_session(editor, lab.workspace);
    return editor;
}

struct outcome editor_finish(struct editor *editor)
{
    const struct outcome outcome = process_finish(editor->process);

    while (read_message(editor))
        continue;
    lab_write(lab_path("dialog"), buffer_text(&editor->dialog));
    if (has_peer(SCHEMA))
        lab_must("$SOURCE/tests/acp/check_schema.py " PEERS "/" SCHEMA " $LAB/dialog");
    return outcome;
}

void editor_choose(struct editor *editor, const cJSON *ask, const char *option)
{
    const char *outcome =
        option ? text_format("{'outcome':'selected','optionId':'%s'}", option) : "{'outcome':'cancelled'}";

    process_send(editor->process, "%s\n",
                 double_quoted(text_format("{'jsonrpc':'2.0','id':%d,'result':{'outcome':%s}}",
                                           (int)json_integer(ask, "id", 0), outcome)));
}

int editor_prompt(struct editor *editor, const char *text)
{
    return send_request(editor, "session/prompt",
                        text_format("{\"sessionId\":\"%s\",\"prompt\":[{\"type\":\"text\",\"text\":%s}]}",
                                    editor->session, json_print(cJSON_CreateString(text))));
}

void editor_cancel(struct editor *editor)
{
    process_send(editor->process,
                 "{\"jsonrpc\":\"2.0\",\"method\":\"session/cancel\",\"params\":{\"sessionId\":\"%s\"}}\n",
                 editor->session);
}

const char *editor_expect_stop(struct editor *editor, int prompt, const char *reason)
{
    struct buffer words = {0};

    cr_assert_str_eq(text_at(expect_reply(editor, prompt, "result"), "stopReason"), reason, "%s",
                     buffer_text(&editor->dialog));
    for (cJSON *chunk;
         (chunk = claim(editor, "{'params':{'update':{'sessionUpdate':'agent_message_chunk'}}}", false));)
        buffer_add(&words, text_at(chunk, "params.update.content.text"));
    return buffer_text(&words);
}
