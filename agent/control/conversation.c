#include "agent/control/conversation.h"

#include <errno.h>
#include <string.h>

#include "agent/tree/tree.h"

enum {
    HISTORY_BYTES_MAX = 8 * 1024 * 1024
};

int conversation_note(struct runtime *runtime, const cJSON *request, UNUSED cJSON *result, struct error *err)
{
    if (text_is_blank(json_text(request, "text")))
        return error_say(err, EINVAL, "a note needs a text");

    cJSON *record = record_new("note", NULL);

    json_set_text(record, "text", json_text(request, "text"));
    json_set_text(record, "output", json_text(request, "output"));
    if (json_integer(request, "at", 0) > 0)
        json_set_integer(record, "at", json_integer(request, "at", 0));
    return store_intent(&runtime->store, record, err) < 0 ? error_result(err)
                                                          : store_sync(&runtime->store, err);
}

int conversation_clear(struct runtime *runtime, UNUSED const cJSON *request, UNUSED cJSON *result,
                       struct error *err)
{
    const struct map *agents = &runtime->store.state.agents;

    MAP_FOREACH(entry, agents)
        if (((const struct agent *)entry->value)->turn)
            return error_say(err, EBUSY, "a turn is running");
    while (agents->count > 1)
        tree_close(runtime, agents->last->value);
    return store_intent(&runtime->store, record_new("clear", NULL), err) < 0
               ? error_result(err)
               : store_sync(&runtime->store, err);
}

int conversation_status(struct runtime *runtime, UNUSED const cJSON *request, cJSON *result,
                        UNUSED struct error *err)
{
    const struct state *state = &runtime->store.state;

    json_set_text(result, "model", state->root->settings.model);
    json_set_text(result, "effort", runtime->effort);
    json_set_flag(result, "plan", state->root->settings.plan);
    json_set_integer(result, "context_tokens", state->root->history.tokens);
    json_set_integer(result, "context_window", runtime->context_tokens);
    json_set(result, "usage", usage_describe(&runtime->usage));
    json_set_integer(result, "max_steps", runtime->budget.max_steps);
    json_set_integer(result, "max_tokens", runtime->budget.max_tokens);
    json_set_integer(result, "children", (int64_t)state->agents.count - 1);
    json_set(result, "mcp_servers", catalogue_count_tools(&runtime->catalogue));
    json_set(result, "periods", json_copy(state->periods));
    return 0;
}

/* NULL for what a person never saw. */
static cJSON *item_for_person(const cJSON *item)
{
    static const char *const members[] = {"type", "text", "id", "name", "arguments", "failed", NULL};

    if (item_is(item, "user") && !item_comes_from(item, SOURCE_USER) && !json_flag(item, "is_summary"))
        return NULL;

    cJSON *shown = cJSON_CreateObject();

    for (const char *const *member = members; *member; member++)
        json_set(shown, *member, json_copy(json_get(item, *member)));
    return shown;
}

int conversation_history(struct runtime *runtime, UNUSED const cJSON *request, cJSON *result,
                         UNUSED struct error *err)
{
    const cJSON *all = runtime->store.state.root->history.items;
    cJSON *items = cJSON_AddArrayToObject(result, "items");
    size_t bytes = 0;

    for (const cJSON *item = json_last(all); item; item = json_earlier(all, item)) {
        scoped_json shown = item_for_person(item);
        scoped_text printed = shown ? json_print(shown) : NULL;

        if (shown && (bytes += strlen(printed)) > HISTORY_BYTES_MAX)
            break;
        if (shown)
            cJSON_InsertItemInArray(items, 0, TAKE(shown));
    }
    return 0;
}
