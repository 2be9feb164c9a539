#include "agent/tree/tree.h"

#include <errno.h>

#include "agent/tree/tools.h"

int tree_find(const struct runtime *runtime, const cJSON *request, struct agent **ret, struct error *err)
{
    const cJSON *given = json_get(request, "agent");
    const char *path = !given || cJSON_IsNull(given) ? AGENT_ROOT : cJSON_GetStringValue(given);

    if (!path)
        return error_say(err, EINVAL, "agent must be a path such as \"root/tests\"");
    *ret = map_get(&runtime->store.state.agents, path);
    return *ret ? 0 : error_say(err, EINVAL, "this session has no agent \"%.300s\"", path);
}

cJSON *tree_spawn_record(const struct runtime *runtime, const struct agent *parent, const struct step *step,
                         const char *name, const char *task)
{
    cJSON *record = turn_record(runtime, parent, "input");

    json_set_text(record, "type", "spawn");
    json_set_text(record, "name", name);
    json_set_text(record, "from", parent->path);
    json_set_text(record, "text", task);
    json_set(record, "inherits", json_copy(step->record));
    return record;
}

static bool is_within(const struct agent *agent, const struct agent *top)
{
    return agent == top || agent_is_below(agent, top);
}

/* Children first, so that a parent's end comes after theirs. */
void tree_cancel(struct runtime *runtime, struct agent *top)
{
    for (struct map_entry *entry = runtime->store.state.agents.last; entry; entry = entry->earlier)
        if (is_within(entry->value, top))
            turn_cancel(runtime, entry->value);
}

void tree_close(struct runtime *runtime, struct agent *top)
{
    tree_cancel(runtime, top);
    MAP_FOREACH(entry, &runtime->store.state.agents)
        if (is_within(entry->value, top))
            channel_send(runtime->channel, record_new("agent.closed", entry->value));
    store_fact(&runtime->store, record_new("close", top));
    runtime_schedule(runtime);
}

/* ---- Suspending and continuing */

bool tree_is_suspending(const struct runtime *runtime)
{
    return runtime->suspend_requests->child != NULL;
}

int tree_suspend(struct runtime *runtime, int64_t id, struct error *err)
{
    if (runtime->store.folder < 0)
        return error_say(err, ENOTSUP, "an ephemeral session stores no history, so it can't be suspended");
    runtime->paused = true;
    cJSON_AddItemToArray(runtime->suspend_requests, cJSON_CreateNumber((double)id));
    MAP_FOREACH(entry, &runtime->store.state.agents) {
        const struct agent *agent = entry->value;

        if (agent->turn)
            turn_suspend(agent->turn);
    }
    return 0;
}

/* A CSV worker is left out, because its job continues it. */
static bool has_turn_to_continue(const struct agent *agent)
{
    return agent->latest.phase == TURN_UNFINISHED && !agent->job;
}

/* Children come first: a parent that is continued may take them up before the client does. */
void tree_describe_saved_work(const struct runtime *runtime, cJSON *into)
{
    cJSON *unfinished = cJSON_AddArrayToObject(into, "unfinished");

    MAP_FOREACH(entry, &runtime->store.state.agents) {
        const struct agent *agent = entry->value;

        if (!has_turn_to_continue(agent))
            continue;

        cJSON *turn = cJSON_CreateObject();

        json_set_text(turn, "agent", agent->path);
        json_set_text(turn, "turn", agent->latest.id);
        cJSON_InsertItemInArray(unfinished, 0, turn);
    }
    json_set_flag(into, "wake_pending", runtime->store.state.root->wake);
}

static void answer_suspend_requests(struct runtime *runtime)
{
    struct error err;
    const bool safe = store_sync(&runtime->store, &err) == 0;

    store_describe(&runtime->store);
    while (tree_is_suspending(runtime)) {
        scoped_json id = cJSON_DetachItemFromArray(runtime->suspend_requests, 0);
        scoped_json result = cJSON_CreateObject();

        tree_describe_saved_work(runtime, result);
        json_set_text(result, "turn", runtime->store.state.root->latest.id);
        if (safe)
            runtime_reply(runtime, (int64_t)id->valuedouble, TAKE(result));
        else
            runtime_refuse(runtime, (int64_t)id->valuedouble, &err);
    }
}

int tree_continue_below(struct runtime *runtime, const struct agent *top, struct error *err)
{
    MAP_FOREACH(entry, &runtime->store.state.agents) {
        const struct agent *agent = entry->value;

        if (is_within(agent, top) && has_turn_to_continue(agent) &&
            turn_start(runtime, turn_record(runtime, agent, "continue"), err) < 0)
            return error_result(err);
    }
    return 0;
}

static bool wants_waking(const struct agent *agent)
{
    return agent->wake && agent->latest.phase == TURN_OVER && !agent->job;
}

int tree_continue(struct runtime *runtime, struct error *err)
{
    int count = 0;

    runtime->idle_pending = true;
    if (runtime->draining || tree_is_suspending(runtime))
        return 0;
    runtime->paused = false;
    MAP_FOREACH(entry, &runtime->store.state.agents) {
        const struct agent *agent = entry->value;

        if (!has_turn_to_continue(agent) && !wants_waking(agent))
            continue;
        if (turn_start(runtime, turn_record(runtime, agent, wants_waking(agent) ? "mail" : "continue"), err) <
            0)
            return error_result(err);
        count++;
    }
    return count;
}

/* ---- The pass */

static void wake(struct runtime *runtime, const struct agent *agent)
{
    struct error err;

    if (turn_start(runtime, turn_record(runtime, agent, "mail"), &err) < 0) {
        runtime->paused = true;
        runtime_notice(runtime, "%s has mail that it can't read now: %s", agent->path, err.text);
    }
}

static void advance_agent(struct runtime *runtime, struct agent *agent)
{
    const bool is_spent_worker = agent->job && (agent->latest.phase == TURN_OVER || !agent_job(agent));

    if (is_spent_worker && !tree_is_suspending(runtime))
        tree_close(runtime, agent);
    else if (agent->turn)
        turn_advance(agent->turn, tree_tools);
    else if (wants_waking(agent) && !runtime->paused && !runtime->draining)
        wake(runtime, agent);
}

static bool is_at_rest(const struct runtime *runtime)
{
    MAP_FOREACH(entry, &runtime->store.state.agents) {
        const struct agent *agent = entry->value;

        if (agent->turn || (wants_waking(agent) && !runtime->paused && !runtime->draining))
            return false;
    }
    return true;
}

static void report_idle(struct runtime *runtime)
{
    cJSON *message = json_typed("idle");
    struct error err;

    if (store_sync(&runtime->store, &err) < 0)
        runtime_notice(runtime, "the end of this session is not saved: %s", err.text);
    store_describe(&runtime->store);
    json_set_all(message, runtime->root_ending);
    channel_send(runtime->channel, message);
    runtime->idle_pending = false;
}

void tree_advance(struct runtime *runtime)
{
    const struct map *agents = &runtime->store.state.agents;
    scoped_strings paths = {0}; /* One agent's calls may add and close others. */

    MAP_FOREACH(entry, agents)
        strings_add(&paths, entry->key);
    for (size_t i = paths.count; i-- > 0;) {
        struct agent *agent = map_get(agents, paths.items[i]);

        if (agent)
            advance_agent(runtime, agent);
    }
    if (!is_at_rest(runtime))
        return;
    if (tree_is_suspending(runtime))
        answer_suspend_requests(runtime);
    if (runtime->idle_pending)
        report_idle(runtime);
}
