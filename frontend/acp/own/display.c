#include "frontend/acp/own/display.h"

#include <inttypes.h>
#include <string.h>

#include "agent/agent.h"
#include "common/file.h"
#include "common/shorten.h"
#include "frontend/acp/own/diff.h"
#include "frontend/tools/tools.h"

enum {
    TITLE_BYTES_MAX = 2000
};

static const struct tool {
    const char *name, *kind;
    const char *verb;     /* What its title begins with. */
    const char *argument; /* The one that a replayed call's title shows. */
} tools[] = {
    {"shell", "execute", "", "command"},        {"shell_input", "other", "Input: ", "text"},
    {"read_file", "read", "Read ", "path"},     {"write_file", "edit", "Write ", "path"},
    {"edit_file", "edit", "Edit ", "path"},     {"apply_patch", "edit", "Patch ", ""},
    {"search", "search", "Search ", "pattern"}, {"fetch", "fetch", "Fetch ", "url"},
};

static const struct tool *tool_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(tools); i++)
        if (text_equal(tools[i].name, name))
            return &tools[i];
    return NULL;
}

static void show(struct display *display, cJSON *update)
{
    editor_update(display->editor, display->session, update);
}

static bool is_from_root(const cJSON *event)
{
    return text_equal(json_text_or(event, "agent", AGENT_ROOT), AGENT_ROOT);
}

/* ---- Tool calls */

/* A model may use an id again in another step. */
static char *id_of(const cJSON *event)
{
    return text_format("%s/%s", json_text_or(event, "step", ""), json_text_or(event, "call", ""));
}

/* `agent` is NULL for the root. */
static void describe_call(const struct display *display, cJSON *call, const char *name, const char *subject,
                          const char *agent)
{
    const struct tool *tool = *subject ? tool_named(name) : NULL;
    scoped_text start = text_shorten(subject, TITLE_BYTES_MAX);
    scoped_text title = text_format("%s%s%s%s%s", agent ? agent : "", agent ? ": " : "",
                                    tool ? tool->verb : name, tool || !*subject ? "" : " ", start);
    scoped_text safe = text_escape_lines(title);

    json_set_text(call, "title", safe);
    json_set_text(call, "name", name);
    json_set_text(call, "kind", tool_named(name) ? tool_named(name)->kind : "other");
    if (tool && text_equal(tool->argument, "path") && *subject != '~') {
        scoped_text path = path_normalise(display->workspace, subject);
        cJSON *location = cJSON_CreateObject();

        json_set_text(location, "path", path);
        cJSON_AddItemToArray(cJSON_AddArrayToObject(call, "locations"), location);
    }
}

static void describe_event_call(const struct display *display, cJSON *call, const cJSON *event)
{
    describe_call(display, call, json_text_or(event, "tool", ""),
                  json_text_or(event, "arguments", json_text_or(event, "command", "")),
                  is_from_root(event) ? NULL : json_text(event, "agent"));
}

static void on_call_start(struct display *display, const cJSON *event)
{
    scoped_text id = id_of(event);
    cJSON *call = update_of_tool_call("tool_call", id, "in_progress");

    describe_event_call(display, call, event);
    free(map_put(&display->running, id, text_copy(json_text_or(event, "agent", AGENT_ROOT))));
    display->is_after_message = false;
    show(display, call);
}

static void on_call_output(struct display *display, const cJSON *event)
{
    scoped_text id = id_of(event);

    if (!map_get(&display->running, id))
        return;

    cJSON *update = update_of_tool_call("tool_call_update", id, NULL);

    tool_call_add_content(update, content_verbatim("", json_text_or(event, "text", "")));
    show(display, update);
}

static void on_call_result(struct display *display, const cJSON *event)
{
    const char *diff = json_text(event, "diff"), *text = json_text_or(event, "text", "");
    scoped_text id = id_of(event);

    if (!map_get(&display->running, id)) /* One that was refused never started. */
        on_call_start(display, event);
    free(map_remove(&display->running, id));

    cJSON *update =
        update_of_tool_call("tool_call_update", id, json_flag(event, "failed") ? "failed" : "completed");

    if (!diff || !diff_to_tool_call(diff, display->workspace, update))
        tool_call_add_content(update, content_verbatim(diff ? "diff" : "", diff ? diff : text));
    show(display, update);
}

/* Only the tools for agents end without a result. */
static void on_call_end(struct display *display, const cJSON *event)
{
    const char *tool = json_text_or(event, "tool", "");
    scoped_text id = id_of(event);

    if (!*tool || tools_has(tool) || text_starts_with(tool, "mcp__") || !map_get(&display->running, id))
        return;
    free(map_remove(&display->running, id));

    cJSON *update = update_of_tool_call("tool_call_update", id,
                                        json_integer(event, "status", 1) ? "failed" : "completed");

    if (json_text(event, "error"))
        tool_call_add_content(update, content_verbatim("", json_text(event, "error")));
    show(display, update);
}

/* With NULL, those of every agent. */
static void fail_running_calls(struct display *display, const char *agent)
{
    for (struct map_entry *entry = display->running.first, *later; entry; entry = later) {
        later = entry->later;
        if (agent && !text_equal(entry->value, agent))
            continue;
        show(display, update_of_tool_call("tool_call_update", entry->key, "failed"));
        free(map_remove(&display->running, entry->key));
    }
}

void display_fail_calls(struct display *display)
{
    fail_running_calls(display, NULL);
    map_free(&display->running, free);
}

/* ---- Events */

static void tell(struct display *display, const char *text)
{
    editor_notice(display->editor, display->session, text);
}

static void send_words(struct display *display, const char *words)
{
    scoped_text text = text_format("%s%s", display->is_after_message ? "\n\n" : "", words);

    display->is_after_message = false;
    show(display, update_with_text("agent_message_chunk", text));
}

/* A child's words are for its parent. The user sees its calls. */
static void on_root_event(struct display *display, const char *type, const cJSON *event)
{
    const char *text = json_text_or(event, "text", "");

    if (text_equal(type, "text.delta")) {
        send_words(display, text);
    } else if (text_equal(type, "reasoning.delta")) {
        show(display, update_with_text("agent_thought_chunk", text));
    } else if (text_equal(type, "message")) {
        display->is_after_message = true;
    } else if (text_equal(type, "turn.start") && text_equal(json_text(event, "cause"), "input")) {
        display->is_after_message = false;
    } else if (text_equal(type, "retry")) {
        scoped_text sentence = text_format("the model is asked again, and starts its reply anew: %s",
                                           json_text_or(event, "reason", ""));

        tell(display, sentence);
    } else if (text_equal(type, "compaction")) {
        tell(display, "the history has been replaced with a summary");
    } else if (text_equal(type, "usage") && json_integer(event, "context_window", 0) > 0) {
        cJSON *update = update_new("usage_update");

        json_set_integer(update, "used", json_integer(event, "context_tokens", 0));
        json_set_integer(update, "size", json_integer(event, "context_window", 0));
        show(display, update);
    }
}

void display_event(struct display *display, const cJSON *event)
{
    const char *type = json_text(event, "type");

    if (text_equal(type, "call.start") && json_text(event, "step"))
        on_call_start(display, event);
    else if (text_equal(type, "call.output"))
        on_call_output(display, event);
    else if (text_equal(type, "call.result"))
        on_call_result(display, event);
    else if (text_equal(type, "call.end"))
        on_call_end(display, event);
    else if (text_equal(type, "turn.end"))
        fail_running_calls(display, json_text_or(event, "agent", AGENT_ROOT));
    else if (text_equal(type, "notice"))
        tell(display, json_text_or(event, "text", ""));
    else if (is_from_root(event))
        on_root_event(display, type, event);
}

/* ---- History */

static const cJSON *result_of(const cJSON *call)
{
    for (const cJSON *item = call->next; item; item = item->next)
        if (text_equal(json_text(item, "type"), "result") &&
            text_equal(json_text(item, "id"), json_text(call, "id")))
            return item;
    return NULL;
}

static void replay_call(struct display *display, const cJSON *item)
{
    const char *name = json_text_or(item, "name", ""), *raw = json_text_or(item, "arguments", "");
    const cJSON *result = result_of(item);
    scoped_text id = text_format("history-%" PRId64, ++display->replayed_calls);
    cJSON *call =
        update_of_tool_call("tool_call", id, result && !json_flag(result, "failed") ? "completed" : "failed");
    cJSON *arguments = NULL;

    (void)json_parse(raw, strlen(raw), &arguments, &(struct error){0});
    describe_call(display, call, name,
                  tool_named(name) ? json_text_or(arguments, tool_named(name)->argument, "") : raw, NULL);
    json_set(call, "rawInput", arguments);
    if (result)
        tool_call_add_content(call, content_verbatim("", json_text_or(result, "text", "")));
    show(display, call);
}

void display_replay(struct display *display, const cJSON *items)
{
    const char *last_type = NULL;
    const cJSON *item;

    cJSON_ArrayForEach(item, items) {
        const char *type = json_text(item, "type"), *text = json_text_or(item, "text", "");
        const char *kind = text_equal(type, "user")        ? "user_message_chunk"
                           : text_equal(type, "assistant") ? "agent_message_chunk"
                           : text_equal(type, "reasoning") ? "agent_thought_chunk"
                                                           : NULL;
        /* An editor joins the chunks of one kind that follow each other. */
        scoped_text apart = text_format("%s%s", text_equal(type, last_type) ? "\n\n" : "", text);

        if (kind && *text)
            show(display, update_with_text(kind, apart));
        else if (text_equal(type, "call"))
            replay_call(display, item);
        last_type = type;
    }
}
