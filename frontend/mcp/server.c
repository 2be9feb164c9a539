/* `postern mcp`: the sandboxed tools, as an MCP server on stdio. Distrusts every message from the client. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "common/loop.h"
#include "frontend/front_ends.h"
#include "frontend/mcp/elicit.h"
#include "frontend/rpc/rpc.h"
#include "frontend/supervisor/link.h"

enum {
    PROGRESS_MS = 1000
};

static const char instructions[] =
    "These tools run in a sandbox that can write the workspace and reach only allowed hosts. A result says "
    "what was refused. Don't work around a refusal: call request_permissions, or tell the user.";

static const char *const protocol_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
struct server {
    struct rpc *rpc;
    struct tools *tools;
    struct elicitor *elicitor;
    struct strings environments;
    struct file_rights rights;
    struct map calls; /* By the request's id, as JSON. */
};

struct served_call {
    struct server *server;
    struct rpc_request *request;
    char *key;
    struct tool_run *run;
    cJSON *progress_token;
    struct timer *progress_timer;
    int64_t progress;
};

static void on_initialize(void *context, struct rpc_request *request, const cJSON *params)
{
    struct server *server = context;
    const char *version = protocol_versions[0];
    cJSON *result = cJSON_CreateObject();

    for (size_t i = 0; i < ARRAY_COUNT(protocol_versions); i++)
        if (text_equal(json_text(params, "protocolVersion"), protocol_versions[i]))
            version = protocol_versions[i];
    if (!server->elicitor && json_flag(session_facts(), "may_be_person") &&
        client_can_elicit(json_get(params, "capabilities")))
        server->elicitor = elicitor_open(server->rpc);
    json_set_text(result, "protocolVersion", version);
    cJSON_AddObjectToObject(cJSON_AddObjectToObject(result, "capabilities"), "tools");

    cJSON *about = cJSON_AddObjectToObject(result, "serverInfo");

    json_set_text(about, "name", "postern");
    json_set_text(about, "version", POSTERN_VERSION);
    json_set_text(result, "instructions", instructions);
    rpc_reply(request, result);
}

static void on_ping(UNUSED void *context, struct rpc_request *request, UNUSED const cJSON *params)
{
    rpc_reply(request, NULL);
}

static void on_list(UNUSED void *context, struct rpc_request *request, UNUSED const cJSON *params)
{
    cJSON *result = cJSON_CreateObject(), *tools = tools_describe(), *tool;

    cJSON_ArrayForEach(tool, tools) {
        json_set(tool, "inputSchema", cJSON_DetachItemFromObjectCaseSensitive(tool, "parameters"));
        if (text_equal(json_text(tool, "name"), "read_file") || text_equal(json_text(tool, "name"), "search"))
            json_set_flag(cJSON_AddObjectToObject(tool, "annotations"), "readOnlyHint", true);
    }
    json_set(result, "tools", tools);
    rpc_reply(request, result);
}

static void call_free(struct served_call *call)
{
    map_remove(&call->server->calls, call->key);
    timer_close(call->progress_timer);
    cJSON_Delete(call->progress_token);
    free(call->key);
    free(call);
}

static void add_new(struct strings *held, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!strings_contain(held, paths->items[i]))
            strings_add(held, paths->items[i]);
}

static void on_done(void *context, const struct tool_result *outcome)
{
    struct served_call *call = context;
    cJSON *result = cJSON_CreateObject(), *content = json_typed("text");

    if (outcome->granted) {
        add_new(&call->server->rights.read, &outcome->granted->read);
        add_new(&call->server->rights.write, &outcome->granted->write);
    }
    json_set_text(content, "text", outcome->text);
    cJSON_AddItemToArray(cJSON_AddArrayToObject(result, "content"), content);
    if (outcome->image) {
        cJSON *image = json_typed("image");

        json_set_text(image, "mimeType", json_text(outcome->image, "media_type"));
        json_set_text(image, "data", json_text(outcome->image, "data"));
        cJSON_AddItemToArray(json_get(result, "content"), image);
    }
    json_set_flag(result, "isError", outcome->failed);
    rpc_reply(call->request, result);
    call_free(call);
}

static void on_progress_due(void *context)
{
    struct served_call *call = context;
    cJSON *params = cJSON_CreateObject();

    json_set(params, "progressToken", json_copy(call->progress_token));
    json_set_integer(params, "progress", ++call->progress);
    json_set_text(params, "message", tool_run_has_acted(call->run) ? "running" : "waiting for approval");
    rpc_notify(call->server->rpc, "notifications/progress", params);
    timer_start(call->progress_timer, PROGRESS_MS);
}

static void start_call(struct served_call *call, const cJSON *params)
{
    struct server *server = call->server;
    const cJSON *token = json_get(json_get(params, "_meta"), "progressToken");
    const cJSON *arguments = json_get(params, "arguments");
    scoped_json none = cJSON_CreateObject();
    const struct tool_request request = {.origin.tool = json_text(params, "name"),
                                         .arguments =
                                             arguments && !cJSON_IsNull(arguments) ? arguments : none,
                                         .environments = &server->environments,
                                         .rights = &server->rights};

    map_put(&server->calls, call->key, call);
    call->run = tools_start(server->tools, &request, on_done, call);
    if (cJSON_IsString(token) || cJSON_IsNumber(token)) {
        call->progress_token = json_copy(token);
        call->progress_timer = timer_new(uv_default_loop(), on_progress_due, call);
        timer_start(call->progress_timer, PROGRESS_MS);
    }
}

static void on_call(void *context, struct rpc_request *request, const cJSON *params)
{
    struct server *server = context;
    const char *name = json_text_or(params, "name", "");
    scoped_text key = rpc_request_id(request) ? json_print(rpc_request_id(request)) : NULL;

    if (!key || map_get(&server->calls, key)) {
        rpc_refuse(request, RPC_INVALID_REQUEST, "a call needs an id that no running call has");
    } else if (!tools_has(name)) {
        rpc_refuse(request, RPC_INVALID_PARAMS, "there is no tool \"%.80s\"", name);
    } else {
        struct served_call *call = NEW(struct served_call);

        *call = (struct served_call){.server = server, .request = request, .key = TAKE(key)};
        start_call(call, params);
    }
}

static void cancel(struct served_call *call)
{
    tool_run_cancel(call->run, CALL_CANCELLED);
    rpc_forget(call->request);
    call_free(call);
}

static void on_cancelled(void *context, struct rpc_request *request, const cJSON *params)
{
    struct server *server = context;
    scoped_text key = json_get(params, "requestId") ? json_print(json_get(params, "requestId")) : NULL;
    struct served_call *call = key ? map_get(&server->calls, key) : NULL;

    if (call)
        cancel(call);
    rpc_reply(request, NULL);
}

static const struct rpc_method methods[] = {
    {"initialize", on_initialize},
    {"notifications/initialized", on_ping},
    {"ping", on_ping},
    {"tools/list", on_list},
    {"tools/call", on_call},
    {"notifications/cancelled", on_cancelled},
    {0},
};

static void on_client_gone(UNUSED void *context)
{
    uv_stop(uv_default_loop());
}

static void on_end(void *context, UNUSED const cJSON *news)
{
    on_client_gone(context);
}

int mcp_run(void)
{
    struct server *server = &(struct server){.tools = tools_open()};

    supervisor_listen("signal", on_end, server);
    supervisor_listen("lost", on_end, server);
    strings_add(&server->environments, "main");
    server->rpc = rpc_open(uv_default_loop(),
                           &(struct rpc_spec){STDIN_FILENO, STDOUT_FILENO, methods, on_client_gone, server});
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    for (struct map_entry *entry = server->calls.first, *later; entry; entry = later) {
        later = entry->later;
        cancel(entry->value);
    }
    tools_close(server->tools);
    elicitor_close(server->elicitor);
    supervisor_end(0);
    rpc_close(server->rpc);
    map_free(&server->calls, NULL);
    strings_free(&server->environments);
    file_rights_free(&server->rights);
    return 0;
}
