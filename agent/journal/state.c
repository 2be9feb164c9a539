#include "agent/journal/state.h"

#include <errno.h>
#include <string.h>

#include "agent/journal/records.h"
#include "agent/values.h"
#include "common/shorten.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

cJSON *record_new(const char *type, const struct agent *agent)
{
    cJSON *record = json_typed(type);

    json_set_text(record, "agent", agent ? agent->path : AGENT_ROOT);
    return record;
}

struct agent *state_add_agent(struct state *state, struct agent *parent, const char *name)
{
    struct agent *agent = NEW(struct agent);

    agent->path = parent ? text_format("%s/%s", parent->path, name) : text_copy(name);
    agent->parent = parent;
    agent->depth = parent ? parent->depth + 1 : 0;
    agent->granted = cJSON_CreateObject();
    history_open(&agent->history);
    map_put(&state->agents, agent->path, agent);
    return agent;
}

static void free_agent(void *value)
{
    struct agent *agent = value;
    char *texts[] = {agent->path,          agent->job,           agent->settings.model,
                     agent->chosen_model,  agent->latest.id,     agent->latest.settings.model,
                     agent->latest.status, agent->latest.answer, agent->latest.error};

    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        free(texts[i]);
    cJSON_Delete(agent->inherited);
    cJSON_Delete(agent->granted);
    cJSON_Delete(agent->latest.output_schema);
    cJSON_Delete(agent->step);
    history_free(&agent->history);
    free(agent);
}

void state_remove_agent(struct state *state, struct agent *agent)
{
    for (struct map_entry *entry = state->agents.last, *earlier; entry->value != agent; entry = earlier) {
        earlier = entry->earlier;
        if (agent_is_below(entry->value, agent))
            free_agent(map_remove(&state->agents, ((struct agent *)entry->value)->path));
    }
    free_agent(map_remove(&state->agents, agent->path));
}

void state_free(struct state *state)
{
    map_free(&state->agents, free_agent);
    cJSON_Delete(state->user_words);
    cJSON_Delete(state->periods);
    free(state->cache_key);
    *state = (struct state){0};
}

int state_check_room(const struct state *state, const struct agent *parent, const char *name,
                     struct error *err)
{
    const size_t length = strlen(name);

    if (length == 0 || length > AGENT_NAME_MAX || strspn(name, NAME_CHARACTERS) != length ||
        text_equal(name, AGENT_ROOT))
        return error_say(err, EINVAL, "a name is 1 to %d letters, digits, \"_\" or \"-\", and not \"root\"",
                         AGENT_NAME_MAX);
    if (parent->depth >= AGENT_DEPTH_MAX)
        return error_say(err, E2BIG, "the limit is agents %d deep; do this work yourself", AGENT_DEPTH_MAX);

    scoped_text path = text_format("%s/%s", parent->path, name);

    if (map_get(&state->agents, path))
        return error_say(err, EEXIST, "%s exists already; use send_message, or another name", path);
    if (state->agents.count > AGENT_COUNT_MAX)
        return error_say(err, EAGAIN, "the limit is %d agents a session; close_agent makes room",
                         AGENT_COUNT_MAX);
    return 0;
}

bool agent_is_below(const struct agent *agent, const struct agent *ancestor)
{
    while ((agent = agent->parent))
        if (agent == ancestor)
            return true;
    return false;
}

struct open_call *agent_job(const struct agent *agent)
{
    struct open_call *call = agent->job ? map_get(&agent->parent->history.open_calls, agent->job) : NULL;

    return call && agent->row < call->row_count ? call : NULL;
}

char *agent_report(const struct agent *agent, size_t most)
{
    const struct saved_turn *turn = &agent->latest;

    if (turn->phase != TURN_OVER)
        return text_format("Agent %s is %s.", agent->path,
                           turn->phase == TURN_RUNNING ? "still running" : "suspended");
    if (text_equal(turn->status, "cancelled"))
        return text_format("Agent %s was cancelled.", agent->path);
    if (turn->error)
        return text_format("Agent %s failed: %s", agent->path, turn->error);

    scoped_text answer = text_shorten(turn->answer ? turn->answer : "", most);
    scoped_text fenced = text_fence("agent_result", answer);

    return text_format("Agent %s completed.\n%s", agent->path, fenced);
}

void rights_merge(cJSON *rights, const cJSON *more)
{
    static const char *const kinds[] = {"read", "write"};

    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        const cJSON *path;

        if (!json_get(rights, kinds[i]))
            json_set(rights, kinds[i], cJSON_CreateArray());
        cJSON_ArrayForEach(path, json_get(more, kinds[i]))
            if (cJSON_IsString(path) && !json_lists(json_get(rights, kinds[i]), path->valuestring))
                cJSON_AddItemToArray(json_get(rights, kinds[i]), cJSON_CreateString(path->valuestring));
    }
}
