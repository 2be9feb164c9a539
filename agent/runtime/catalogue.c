#include "agent/runtime/catalogue.h"

#include <string.h>

#include "agent/runtime/runtime.h"
#include "agent/runtime/skills.h"
#include "common/embed.h"
#include "common/fd.h"

EMBED_TEXT(lookup_tools_text, "agent/runtime/tools.json");

enum {
    TOOLS_MAX = 128, /* In one request, at OpenAI. */
    LOOKUP_TOOLS = 2,
    NAMES_BYTES_MAX = 8 * 1024,
};

static cJSON *lookup_tool(const char *name)
{
    scoped_json tools = NULL;

    if (json_parse(lookup_tools_text, strlen(lookup_tools_text), &tools, &(struct error){0}) < 0)
        abort();
    return json_copy(json_get(tools, name));
}

static cJSON *with_sound_skills(struct runtime *runtime, const cJSON *holder)
{
    cJSON *copy = holder ? json_copy(holder) : cJSON_CreateObject(), *sound = cJSON_CreateArray();
    const cJSON *given;

    cJSON_ArrayForEach(given, json_get(holder, "skills")) {
        scoped_json skill = json_copy(given);
        struct error err;
        const int usable = skill_read_header(skill, &err);

        if (usable < 0)
            runtime_notice(runtime, "the skill %s is left out: %s", json_text_or(skill, "path", ""),
                           err.text);
        else if (usable)
            cJSON_AddItemToArray(sound, TAKE(skill));
    }
    json_set(copy, "skills", sound);
    return copy;
}

void catalogue_add_environment(struct runtime *runtime, const cJSON *message)
{
    cJSON_Delete(map_put(&runtime->catalogue.environments, json_text(message, "name"),
                         with_sound_skills(runtime, message)));
}

void catalogue_add_user(struct runtime *runtime, const cJSON *words)
{
    struct catalogue *catalogue = &runtime->catalogue;

    catalogue->user = with_sound_skills(runtime, words);
    if (json_get(catalogue->user, "skills")->child)
        cJSON_AddItemToArray(catalogue->tools, lookup_tool("read_skill"));
}

static void append_copies(cJSON *list, const cJSON *more)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, more)
        cJSON_AddItemToArray(list, json_copy(item));
}

void catalogue_add_tools(struct catalogue *catalogue, const cJSON *tools)
{
    if (!catalogue->tools)
        catalogue->tools = cJSON_CreateArray();
    append_copies(catalogue->tools, tools);
}

static void on_server_change(void *context, const char *failure)
{
    struct tool_server *server = context;

    server->has_answered = true;
    if (failure && !server->retired)
        runtime_notice(server->runtime, "the tools of MCP server %s are not available: %s", server->name,
                       failure);
    runtime_schedule(server->runtime);
}

static void add_server(struct runtime *runtime, const cJSON *message, int *pipes)
{
    struct catalogue *catalogue = &runtime->catalogue;
    struct tool_server *server = NEW(struct tool_server);
    const size_t number = catalogue->servers.count;

    server->runtime = runtime;
    server->name = text_copy(json_text(message, "name"));
    server->writes_workspace = json_flag(message, "writes_workspace");
    server->client =
        mcp_client_open(runtime->loop, &(struct mcp_client_spec){.name = server->name,
                                                                 .to_server = fd_take(&pipes[0]),
                                                                 .from_server = fd_take(&pipes[1]),
                                                                 .on_change = on_server_change,
                                                                 .context = server});
    map_store(&catalogue->servers, &number, sizeof number, server);
}

void catalogue_add_server(struct runtime *runtime, const cJSON *message, int *pipes)
{
    struct catalogue *catalogue = &runtime->catalogue;

    catalogue->starting -= catalogue->starting > 0;
    if (pipes)
        add_server(runtime, message, pipes);
    if (catalogue->plan_is_due)
        catalogue_follow_plan(runtime, catalogue->plan);
    runtime_schedule(runtime);
}

void catalogue_follow_plan(struct runtime *runtime, bool plan)
{
    runtime->catalogue.plan = plan;
    runtime->catalogue.plan_is_due = runtime->catalogue.starting > 0;
    if (runtime->catalogue.plan_is_due)
        return;
    MAP_FOREACH(entry, &runtime->catalogue.servers) {
        struct tool_server *server = entry->value;

        if (server->retired || server->writes_workspace != plan)
            continue;

        cJSON *message = json_typed("mcp.restart");

        json_set_text(message, "name", server->name);
        channel_send(runtime->channel, message);
        server->retired = server->has_answered = true;
        runtime->catalogue.starting++;
    }
}

static void free_server(void *value)
{
    struct tool_server *server = value;

    mcp_client_close(server->client);
    free(server->name);
    free(server);
}

void catalogue_free(struct catalogue *catalogue)
{
    map_free(&catalogue->servers, free_server);
    map_free(&catalogue->environments, json_free);
    json_drop(&catalogue->tools);
    json_drop(&catalogue->user);
}

bool catalogue_is_settled(const struct catalogue *catalogue)
{
    MAP_FOREACH(entry, &catalogue->servers)
        if (!((const struct tool_server *)entry->value)->has_answered)
            return false;
    return catalogue->starting == 0;
}

static void name_tools(const struct tool_server *server, struct buffer *into)
{
    const cJSON *tools = mcp_client_tools(server->client), *tool;

    buffer_printf(into, "\n%d of the server %s:", cJSON_GetArraySize(tools), server->name);
    cJSON_ArrayForEach(tool, tools) {
        buffer_printf(into, " %s", into->length < NAMES_BYTES_MAX ? json_text(tool, "name") : "and more");
        if (text_ends_with(into->data, " and more"))
            break;
    }
}

/* Servers' tools may fill a quarter of the context window. */
cJSON *catalogue_tools(const struct runtime *runtime, bool plan, cJSON *unlisted)
{
    cJSON *tools = json_copy(runtime->catalogue.tools);
    scoped_json finder = lookup_tool("find_tools");
    scoped_buffer description = {0};
    size_t room = (size_t)runtime->context_tokens * BYTES_PER_TOKEN / 4;

    buffer_add(&description, json_text(finder, "description"));
    MAP_FOREACH(entry, &runtime->catalogue.servers) {
        const struct tool_server *server = entry->value;
        const cJSON *more = mcp_client_tools(server->client);
        const size_t bytes = mcp_client_tools_size(server->client);

        if (server->retired || (plan && server->writes_workspace) || !more->child)
            continue;
        if (bytes <= room &&
            cJSON_GetArraySize(tools) + cJSON_GetArraySize(more) + LOOKUP_TOOLS <= TOOLS_MAX) {
            append_copies(tools, more);
            room -= bytes;
        } else {
            cJSON_AddItemToArray(unlisted, cJSON_CreateString(server->name));
            name_tools(server, &description);
        }
    }
    if (unlisted->child) {
        json_set_text(finder, "description", description.data);
        cJSON_AddItemToArray(tools, TAKE(finder));
        cJSON_AddItemToArray(tools, lookup_tool("call_tool"));
    }
    return tools;
}

cJSON *catalogue_count_tools(const struct catalogue *catalogue)
{
    cJSON *counts = cJSON_CreateObject();

    MAP_FOREACH(entry, &catalogue->servers) {
        const struct tool_server *server = entry->value;

        json_set_integer(counts, server->name, cJSON_GetArraySize(mcp_client_tools(server->client)));
    }
    return counts;
}

const struct tool_server *catalogue_server_of(const struct catalogue *catalogue, const char *tool)
{
    for (const struct map_entry *entry = catalogue->servers.last; entry; entry = entry->earlier) {
        const struct tool_server *server = entry->value;

        if (mcp_client_has_tool(server->client, tool))
            return server;
    }
    return NULL;
}
