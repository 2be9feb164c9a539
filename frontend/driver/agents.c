#include "frontend/driver/agents.h"

#include <string.h>

#include "agent/agent.h"
#include "common/call.h"
#include "frontend/supervisor/link.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static size_t name_length(const char *text)
{
    const size_t length = strspn(text, NAME_LETTERS);

    return length <= AGENT_NAME_MAX ? length : 0;
}

bool agent_name_is_valid(const char *name)
{
    return name && name_length(name) > 0 && name[name_length(name)] == '\0';
}

bool agent_path_is_valid(const char *path)
{
    if (!path || !text_starts_with(path, AGENT_ROOT))
        return false;
    path += strlen(AGENT_ROOT);
    for (int depth = 0; depth < AGENT_DEPTH_MAX && path[0] == '/' && name_length(path + 1) > 0; depth++)
        path += 1 + name_length(path + 1);
    return *path == '\0';
}

static void store_mode(cJSON *modes, const char *agent, bool plan, bool plan_changes)
{
    const cJSON *before = json_get(modes, agent);

    if (json_flag(before, "plan") == plan && json_flag(before, "plan_changes") == plan_changes)
        return;

    cJSON *mode = json_typed("agent.plan");

    json_set_text(mode, "agent", agent);
    json_set_flag(mode, "plan", plan);
    json_set_flag(mode, "plan_changes", plan_changes);
    json_set(modes, agent, json_copy(mode));
    supervisor_tell(mode);
}

void plan_set(cJSON *modes, const char *agent, bool plan)
{
    store_mode(modes, agent, plan, false);
}

void plan_set_for_next_turn(cJSON *modes, const char *agent, bool plan)
{
    const bool now = json_flag(json_get(modes, agent), "plan");

    store_mode(modes, agent, now, plan != now);
}

void plan_begin_turn(cJSON *modes, const char *agent)
{
    const cJSON *mode = json_get(modes, agent);

    if (json_flag(mode, "plan_changes"))
        plan_set(modes, agent, !json_flag(mode, "plan"));
}

bool plan_holds(const cJSON *modes, const char *agent)
{
    const cJSON *mode;

    cJSON_ArrayForEach(mode, modes)
        if (agent_descends_from(agent, mode->string) && json_flag(mode, "plan"))
            return true;
    return false;
}
