#include "agent/turn/step.h"

#include "agent/turn/prompt.h"
#include "agent/values.h"

bool agent_inherits_plan(const struct agent *agent)
{
    for (; agent->parent; agent = agent->parent)
        if (json_flag(agent->inherited, "plan") || agent->parent->latest.settings.plan)
            return true;
    return false;
}

/* The tools that exist now: all of them for NULL, else those that a step's record names. */
static cJSON *tools_within(const struct runtime *runtime, bool plan, const cJSON *record, cJSON *unlisted)
{
    cJSON *tools = catalogue_tools(runtime, plan, unlisted);

    for (cJSON *server = unlisted->child, *next; record && server; server = next) {
        next = server->next;
        if (!json_lists(json_get(record, "unlisted"), server->valuestring))
            cJSON_Delete(cJSON_DetachItemViaPointer(unlisted, server));
    }
    for (cJSON *tool = tools->child, *next; record && tool; tool = next) {
        next = tool->next;
        if (!json_lists(json_get(record, "tools"), json_text(tool, "name")))
            cJSON_Delete(cJSON_DetachItemViaPointer(tools, tool));
    }
    return tools;
}

/* Takes record and tools. */
static const struct step *step_new(const struct runtime *runtime, const struct agent *agent, cJSON *record,
                                   cJSON *tools)
{
    struct step *step = NEW(struct step);

    *step = (struct step){
        .record = record,
        .id = json_text_or(record, "step", ""),
        .model = json_text_or(record, "model", ""),
        .plan = json_flag(record, "plan"),
        .environments = json_get(record, "environments"),
        .rights = json_get(record, "rights"),
        .unlisted = json_get(record, "unlisted"),
        .tools = tools,
        .system = prompt_build(&runtime->catalogue, agent, record),
        .references = 1,
    };
    return step;
}

static void describe_access(cJSON *record, const struct runtime *runtime, const struct agent *agent,
                            const cJSON *tools)
{
    cJSON *environments = cJSON_AddArrayToObject(record, "environments");
    cJSON *rights = cJSON_AddObjectToObject(record, "rights");
    cJSON *names = cJSON_AddArrayToObject(record, "tools");
    const cJSON *tool;

    MAP_FOREACH(entry, &runtime->catalogue.environments)
        if (!agent->parent || json_lists(json_get(agent->inherited, "environments"), entry->key))
            cJSON_AddItemToArray(environments, cJSON_CreateString(entry->key));
    rights_merge(rights, json_get(agent->inherited, "rights"));
    rights_merge(rights, agent->granted);
    cJSON_ArrayForEach(tool, tools)
        cJSON_AddItemToArray(names, cJSON_CreateString(json_text_or(tool, "name", "")));
}

int step_capture(struct runtime *runtime, const struct agent *agent, enum step_purpose purpose,
                 const char *model, const struct step **ret, struct error *err)
{
    const bool plan = agent->latest.settings.plan || agent_inherits_plan(agent);
    scoped_json unlisted = cJSON_CreateArray();
    scoped_json tools = tools_within(runtime, plan, agent->inherited, unlisted);
    scoped_json record = record_new("step", agent);
    scoped_text id = text_format("s%llu", (unsigned long long)runtime->store.state.steps + 1);

    json_set_text(record, "step", id);
    json_set_text(record, "model", model);
    json_set_flag(record, "plan", plan);
    if (purpose == STEP_COMPACT)
        json_set_flag(record, "compacting", true);
    describe_access(record, runtime, agent, tools);
    if (unlisted->child)
        json_set(record, "unlisted", TAKE(unlisted));
    if (store_intent(&runtime->store, json_copy(record), err) < 0)
        return error_result(err);
    *ret = step_new(runtime, agent, TAKE(record), TAKE(tools));
    return 0;
}

const struct step *step_restore(const struct runtime *runtime, const struct agent *agent)
{
    cJSON *record = agent->step ? json_copy(agent->step) : cJSON_CreateObject();
    scoped_json unlisted = cJSON_CreateArray();

    return step_new(runtime, agent, record,
                    tools_within(runtime, json_flag(record, "plan"), record, unlisted));
}

const struct step *step_ref(const struct step *step)
{
    ((struct step *)step)->references++;
    return step;
}

void step_unref(const struct step *step)
{
    struct step *counted = (struct step *)step;

    if (!counted || --counted->references > 0)
        return;
    cJSON_Delete(counted->record);
    cJSON_Delete(counted->tools);
    free(counted->system);
    free(counted);
}

bool step_has_tool(const struct step *step, const char *name)
{
    const cJSON *tool;

    cJSON_ArrayForEach(tool, step->tools)
        if (text_equal(json_text(tool, "name"), name))
            return true;
    return false;
}
