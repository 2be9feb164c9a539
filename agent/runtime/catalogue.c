#include "agent/runtime/catalogue.h"

#include "agent/runtime/runtime.h"
#include "common/fd.h"

void catalogue_add_environment(struct catalogue *catalogue, const cJSON *message)
{
    cJSON_Delete(map_put(&catalogue->environments, json_text(message, "name"), json_copy(message)));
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

void catalogue_add_server(struct runtime *runtime, const cJSON *message, int *pipes)
{
    struct catalogue *catalogue = &runtime->catalogue;

    catalogue->restarts -= catalogue->restarts > 0;
    runtime_schedule(runtime);
    if (!pipes)
        return;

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

void catalogue_follow_plan(struct runtime *runtime, bool plan)
{
    MAP_FOREACH(entry, &runtime->catalogue.servers) {
        struct tool_server *server = entry->value;

        if (server->retired || server->writes_workspace != plan)
            continue;

        cJSON *message = json_typed("mcp.restart");

        json_set_text(message, "name", server->name);
        channel_send(runtime->channel, message);
        server->retired = server->has_answered = true;
        runtime->catalogue.restarts++;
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
}

bool catalogue_is_settled(const struct catalogue *catalogue)
{
    MAP_FOREACH(entry, &catalogue->servers)
        if (!((const struct tool_server *)entry->value)->has_answered)
            return false;
    return catalogue->restarts == 0;
}

cJSON *catalogue_tools(const struct catalogue *catalogue, bool plan)
{
    cJSON *tools = json_copy(catalogue->tools);

    MAP_FOREACH(entry, &catalogue->servers) {
        const struct tool_server *server = entry->value;

        if (!server->retired && (!plan || !server->writes_workspace))
            append_copies(tools, mcp_client_tools(server->client));
    }
    return tools;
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
