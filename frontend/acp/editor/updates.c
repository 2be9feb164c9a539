#include "frontend/acp/editor/updates.h"

#include <inttypes.h>
#include <string.h>

#include "common/buffer.h"
#include "common/clock.h"

void editor_take_capabilities(struct editor_link *editor, const cJSON *initialize)
{
    const cJSON *session = json_get(json_get(initialize, "clientCapabilities"), "session");

    editor->shows_notices = cJSON_IsObject(json_get(session, "notices"));
}

static bool has_escape_sequence(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, "\x1b\xc2")); at++)
        if (*at == '\x1b' || (unsigned char)at[1] < 0xa0) /* The second is a C1 control, in UTF-8. */
            return true;
    return false;
}

void escape_for_editor(cJSON *value)
{
    if (cJSON_IsString(value) && has_escape_sequence(value->valuestring)) {
        scoped_text raw = value->valuestring;

        value->valuestring = text_escape_lines(raw);
    }
    for (cJSON *child = value->child; child; child = child->next)
        escape_for_editor(child);
}

void editor_update(const struct editor_link *editor, const char *session, cJSON *update)
{
    cJSON *params = cJSON_CreateObject();

    json_set_text(params, "sessionId", session);
    json_set(params, "update", update);
    escape_for_editor(update);
    rpc_notify(editor->rpc, "session/update", params);
}

void editor_notice(const struct editor_link *editor, const char *session, const char *text)
{
    static uint64_t count;
    scoped_text id = text_format(OWN_ID_PREFIX "notice-%" PRIu64 "-%" PRIu64, clock_steady_ms(), ++count);
    scoped_text safe = text_escape(text);
    scoped_text title = text_format(OWN_TITLE_PREFIX "%s", safe);
    cJSON *update =
        editor->shows_notices ? update_new("notice") : update_of_tool_call("tool_call", id, "completed");

    json_set_text(update, "title", title);
    if (editor->shows_notices)
        json_set_text(update, "severity", "warning");
    editor_update(editor, session, update);
}

cJSON *update_new(const char *kind)
{
    cJSON *update = cJSON_CreateObject();

    json_set_text(update, "sessionUpdate", kind);
    return update;
}

static cJSON *text_block(const char *text)
{
    cJSON *block = json_typed("text");

    json_set_text(block, "text", text);
    return block;
}

cJSON *update_with_text(const char *kind, const char *text)
{
    cJSON *update = update_new(kind);

    json_set(update, "content", text_block(text));
    return update;
}

cJSON *update_of_tool_call(const char *kind, const char *id, const char *status)
{
    cJSON *update = update_new(kind);

    json_set_text(update, "toolCallId", id);
    json_set_text(update, "status", status);
    return update;
}

/* The fence is longer than any run of backticks in the text, so that the text can't close it. */
char *markdown_verbatim(const char *language, const char *text)
{
    scoped_text safe = text_escape_lines(text);
    scoped_buffer fence = {0};

    buffer_add(&fence, "```");
    for (const char *run = safe; (run = strchr(run, '`'));) {
        const size_t length = strspn(run, "`");

        while (fence.length <= length)
            buffer_add(&fence, "`");
        run += length;
    }
    return text_format("%s%s\n%s%s%s\n", fence.data, language, safe, text_ends_with(safe, "\n") ? "" : "\n",
                       fence.data);
}

cJSON *content_verbatim(const char *language, const char *text)
{
    scoped_text markdown = markdown_verbatim(language, text);
    cJSON *item = json_typed("content");

    json_set(item, "content", text_block(markdown));
    return item;
}

void tool_call_add_content(cJSON *call, cJSON *item)
{
    if (!json_get(call, "content"))
        json_set(call, "content", cJSON_CreateArray());
    cJSON_AddItemToArray(json_get(call, "content"), item);
}
