#include "agent/tree/tools.h"

#include <errno.h>
#include <string.h>

#include "agent/tree/csv_job.h"
#include "agent/tree/tree.h"
#include "agent/turn/lookup.h"
#include "agent/values.h"
#include "common/embed.h"

EMBED_TEXT(tree_tools_text, "agent/tree/tools.json");

enum {
    WAIT_SECONDS_DEFAULT = 600,
    WAIT_SECONDS_MAX = 24 * 60 * 60,
};

cJSON *tree_tools_describe(void)
{
    cJSON *tools = NULL;
    struct error err;

    if (json_parse(tree_tools_text, strlen(tree_tools_text), &tools, &err) < 0)
        abort();
    return tools;
}

/* `name` is a path from the root, or from the caller. */
static int find_agent(const struct tool_call *call, const char *name, struct agent **ret, struct error *err)
{
    const struct map *agents = &call->turn->runtime->store.state.agents;
    scoped_text below = text_format("%s/%s", call->turn->agent->path, name);

    *ret = map_get(agents, name) ? map_get(agents, name) : map_get(agents, below);
    if (!*ret)
        return error_say(err, ENOENT, "there is no agent \"%.300s\"", name);
    if (*ret == call->turn->agent)
        return error_say(err, EINVAL, "%s is you", (*ret)->path);
    if ((*ret)->job && !agent_is_below(call->turn->agent, *ret))
        return error_say(err, EPERM, "%s belongs to a CSV job", (*ret)->path);
    return 0;
}

/* Waiting only downwards rules out two agents that wait for each other. */
static int find_descendant(const struct tool_call *call, const char *name, struct agent **ret,
                           struct error *err)
{
    if (find_agent(call, name, ret, err) < 0)
        return error_result(err);
    if (!agent_is_below(*ret, call->turn->agent))
        return error_say(err, EPERM, "%s was not started by you or by one of your agents", (*ret)->path);
    return 0;
}

PRINTF_LIKE(2, 3) static int succeed(struct tool_call *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    scoped_text text = text_vformat(format, arguments);

    va_end(arguments);
    tool_call_finish(call, text, false, NULL);
    return 0;
}

static int start_spawn(struct tool_call *call, struct error *err)
{
    struct runtime *runtime = call->turn->runtime;
    const struct agent *parent = call->turn->agent;
    const char *name, *task;

    if (tool_call_text(call, "name", &name, err) < 0 || tool_call_text(call, "task", &task, err) < 0 ||
        turn_start(runtime, tree_spawn_record(runtime, parent, call->step, name, task), err) < 0)
        return error_result(err);
    return succeed(call, "Started agent %s/%s.", parent->path, name);
}

/* Work that a parent gives to an idle agent starts at once, with the parent's step, even while draining. */
static int start_message(struct tool_call *call, struct error *err)
{
    struct runtime *runtime = call->turn->runtime;
    const struct agent *sender = call->turn->agent;
    struct agent *receiver;
    const char *name, *text;

    if (tool_call_text(call, "agent", &name, err) < 0 || tool_call_text(call, "text", &text, err) < 0 ||
        find_agent(call, name, &receiver, err) < 0)
        return error_result(err);
    if (receiver->parent == sender && tree_continue_below(runtime, receiver, err) < 0)
        return error_result(err);

    const bool delegates = receiver->parent == sender && !receiver->turn;
    cJSON *record = delegates ? turn_record(runtime, receiver, "mail") : record_new("mail", receiver);

    json_set_text(record, "from", sender->path);
    json_set_text(record, "text", text);
    if (delegates)
        json_set(record, "inherits", json_copy(call->step->record));
    if ((delegates ? turn_start(runtime, record, err) : store_intent(&runtime->store, record, err)) < 0)
        return error_result(err);
    return succeed(call, "Sent to %s.", receiver->path);
}

static int start_close(struct tool_call *call, struct error *err)
{
    struct agent *agent;
    const char *name;

    if (tool_call_text(call, "agent", &name, err) < 0 || find_descendant(call, name, &agent, err) < 0)
        return error_result(err);

    scoped_text path = text_copy(agent->path);

    tree_close(call->turn->runtime, agent);
    return succeed(call, "Closed agent %s.", path);
}

/* ---- Waiting */

struct wait {
    struct strings paths;
    struct timer *deadline;
};

/* Reports on each agent. A result that is given whole here does not come again as mail. */
static void finish_wait(struct tool_call *call, const char *why)
{
    const struct wait *wait = call->state;
    const size_t share = RESULT_BYTES_MAX / (wait->paths.count ? wait->paths.count : 1);
    scoped_buffer text = {0};
    cJSON *extra = cJSON_CreateObject();
    cJSON *reports = cJSON_AddArrayToObject(extra, "reports");

    buffer_add(&text, why);
    for (size_t i = 0; i < wait->paths.count; i++) {
        const char *path = wait->paths.items[i];
        const struct agent *agent = map_get(&call->turn->runtime->store.state.agents, path);
        scoped_text report = agent ? agent_report(agent, share) : text_format("Agent %s was closed.", path);

        buffer_printf(&text, "%s%s", text.length ? "\n\n" : "", report);
        if (agent && agent->latest.phase == TURN_OVER &&
            (!agent->latest.answer || strlen(agent->latest.answer) <= share))
            cJSON_AddItemToArray(reports, cJSON_CreateString(path));
    }
    tool_call_finish(call, buffer_text(&text), false, extra);
}

static void on_wait_deadline(void *context)
{
    finish_wait(context, "The wait timed out.");
}

static int poll_wait(struct tool_call *call, UNUSED struct error *err)
{
    const struct wait *wait = call->state;
    const struct history *own = &call->turn->agent->history;
    bool all_over = true;

    for (size_t i = 0; i < wait->paths.count && all_over; i++) {
        const struct agent *agent = map_get(&call->turn->runtime->store.state.agents, wait->paths.items[i]);

        all_over = !agent || agent->latest.phase == TURN_OVER;
    }
    if (all_over)
        finish_wait(call, "");
    else if (history_has_queued(own, SOURCE_USER) || history_has_queued(own, SOURCE_MESSAGE))
        finish_wait(call, "The wait ended early, because a message has come for you.");
    return 0;
}

static int list_awaited(const struct tool_call *call, struct strings *paths, struct error *err)
{
    const cJSON *names = json_get(call->arguments, "agents"), *name;

    if (names && !cJSON_IsNull(names) && !cJSON_IsArray(names))
        return error_say(err, EINVAL, "`agents` must be a list of names");
    cJSON_ArrayForEach(name, names) {
        struct agent *agent;

        if (!cJSON_IsString(name))
            return error_say(err, EINVAL, "`agents` must be a list of names");
        if (find_descendant(call, name->valuestring, &agent, err) < 0)
            return error_result(err);
        if (!strings_contain(paths, agent->path))
            strings_add(paths, agent->path);
    }
    if (paths->count > 0)
        return 0;
    MAP_FOREACH(entry, &call->turn->runtime->store.state.agents) {
        const struct agent *agent = entry->value;

        if (agent->parent == call->turn->agent && !agent->job)
            strings_add(paths, agent->path);
    }
    return paths->count > 0 ? 0 : error_say(err, ENOENT, "you have no agents to wait for");
}

static int start_wait(struct tool_call *call, struct error *err)
{
    struct runtime *runtime = call->turn->runtime;
    struct wait *wait = call->state = NEW(struct wait);
    int64_t seconds = WAIT_SECONDS_DEFAULT;

    if (tool_call_number(call, "timeout_seconds", 0, WAIT_SECONDS_MAX, &seconds, err) < 0 ||
        list_awaited(call, &wait->paths, err) < 0)
        return error_result(err);
    /* Suspended agents are continued first, or the wait could last until its deadline. */
    for (size_t i = 0; i < wait->paths.count; i++)
        if (tree_continue_below(runtime, map_get(&runtime->store.state.agents, wait->paths.items[i]), err) <
            0)
            return error_result(err);
    wait->deadline = timer_new(runtime->loop, on_wait_deadline, call);
    timer_start(wait->deadline, (uint64_t)seconds * 1000);
    return 0;
}

static void release_wait(struct tool_call *call)
{
    struct wait *wait = call->state;

    timer_close(wait->deadline);
    strings_free(&wait->paths);
    free(wait);
}

const struct tool_kind tree_tools[] = {
    {"spawn_agent", .start = start_spawn},
    {"send_message", .start = start_message},
    {"close_agent", .start = start_close},
    {"wait_agent", .resumable = true, start_wait, poll_wait, release_wait},
    {"spawn_agents_on_csv", .resumable = true, csv_job_start, csv_job_poll, csv_job_release},
    {"read_skill", .resumable = true, lookup_read_skill},
    {"find_tools", .resumable = true, lookup_find_tools},
    {0},
};
