/* One stream of events, from the agent, the audit log and the session's notices. */
#include <errno.h>

#include "agent/agent.h"
#include "frontend/driver/agents.h"
#include "frontend/driver/parts.h"
#include "frontend/supervisor/link.h"

enum {
    RUNNING_TURNS_MAX = 4 * AGENT_COUNT_MAX
};

static const char *const agent_events[] = {
    "turn.start", "text.delta", "message",  "retry",           "call.start", "call.end",
    "compaction", "notice",     "turn.end", "reasoning.delta", "usage",      NULL,
};
static const char *const audit_events[] = {"call.start", "call.end", "ask.open", "ask.close", NULL};

void events_emit(struct driver *driver, cJSON *event)
{
    scoped_json owned = event;

    json_set_text(event, "session", json_text(session_facts(), "session"));
    if (driver->early_events)
        cJSON_AddItemToArray(driver->early_events, TAKE(owned));
    else
        driver->front.on_event(driver->front.context, event);
}

void events_begin(struct driver *driver, const cJSON *start)
{
    scoped_json early = TAKE(driver->early_events);
    const cJSON *event;

    if (start)
        driver->front.on_event(driver->front.context, start);
    cJSON_ArrayForEach(event, early)
        driver->front.on_event(driver->front.context, event);
}

void events_from_record(void *context, const cJSON *news)
{
    struct driver *driver = context;
    const cJSON *record = json_get(news, "record");
    const char *type = json_text(record, "event");

    if (!text_is_one_of(type, audit_events))
        return;
    cJSON *event = json_typed(type);

    json_set_all(event, record);
    calls_complete_event(driver, event);
    events_emit(driver, event);
}

void events_from_notice(void *driver, const cJSON *news)
{
    events_emit(driver, json_copy(news));
}

static void note_turn_start(struct driver *driver, const char *agent, const cJSON *event)
{
    free(map_put(&driver->running_turns, agent, text_copy(json_text_or(event, "turn", ""))));
    driver->working = true;
    record_task(driver, event);
    plan_begin_turn(driver->modes, agent);
    mcp_servers_follow_plan(driver);
    if (!json_text(event, "continues") && !text_equal(json_text(event, "cause"), "compact"))
        driver_forget(agent, true);
}

static void note_turn_end(struct driver *driver, const char *agent, const cJSON *event)
{
    free(map_remove(&driver->running_turns, agent));
    if (text_equal(json_text(event, "status"), "cancelled"))
        driver_forget(agent, true);
}

static bool is_sandboxed(const char *tool)
{
    return tools_has(tool) || text_starts_with(tool, MCP_TOOL_PREFIX);
}

static void tell_of_unsent_call(struct driver *driver, const cJSON *end)
{
    static const char *const labels[] = {"agent", "turn", "step", "call", "tool"};
    scoped_text text = text_format("Not run. %s", json_text_or(end, "error", ""));
    cJSON *event = json_typed("call.result");

    for (size_t i = 0; i < ARRAY_COUNT(labels); i++)
        json_set_text(event, labels[i], json_text(end, labels[i]));
    json_set_text(event, "text", text);
    json_set_flag(event, "failed", true);
    events_emit(driver, event);
}

int events_from_agent(void *context, struct message *message, struct error *err)
{
    struct driver *driver = context;
    const cJSON *event = json_get(message->body, "event");
    const char *type = json_text(event, "type");
    const char *agent = json_text_or(event, "agent", AGENT_ROOT);

    if (!text_is_one_of(type, agent_events) || !agent_path_is_valid(agent))
        return error_say(err, EPROTO, "an event that is not the agent's to report");
    if (driver->running_turns.count > RUNNING_TURNS_MAX)
        return error_say(err, EPROTO, "more turns than there can be agents");
    /* What ran in a sandbox is told from the audit log alone. */
    if (text_starts_with(type, "call.") && is_sandboxed(json_text_or(event, "tool", ""))) {
        if (text_equal(type, "call.end"))
            tell_of_unsent_call(driver, event);
        return 0;
    }
    if (!driver->front.wants_output && (text_equal(type, "usage") || text_equal(type, "reasoning.delta")))
        return 0;
    if (text_equal(type, "turn.start"))
        note_turn_start(driver, agent, event);
    else if (text_equal(type, "turn.end"))
        note_turn_end(driver, agent, event);
    events_emit(driver, cJSON_DetachItemFromObjectCaseSensitive(message->body, "event"));
    return 0;
}

void events_fail_turns(struct driver *driver, const char *why)
{
    MAP_FOREACH(entry, &driver->running_turns) {
        cJSON *event = json_typed("turn.end");

        json_set_text(event, "agent", entry->key);
        json_set_text(event, "turn", entry->value);
        json_set_text(event, "status", "failed");
        json_set_text(event, "error", why);
        events_emit(driver, event);
    }
    map_free(&driver->running_turns, free);
}
