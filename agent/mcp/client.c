#include "agent/mcp/client.h"

#include <inttypes.h>
#include <string.h>

#include "agent/mcp/pipe.h"
#include "agent/mcp/translate.h"
#include "common/loop.h"
#include "common/shorten.h"

#define HANDSHAKE_VERSION "2025-11-25"
#define STATELESS_VERSION "2026-07-28" /* It has no handshake, so each request names it. */

enum {
    START_TIMEOUT_MS = 30 * 1000,
    CALL_TIMEOUT_MS = 10 * 60 * 1000,
    TOOLS_MAX = 10000,
    TOOL_LIST_BYTES_MAX = 8 * 1024 * 1024,
    ERROR_BYTES_MAX = 4096,
    METHOD_NOT_FOUND = -32601,
};

typedef void reply_handler(struct mcp_client *client, const cJSON *reply);

struct mcp_client {
    uv_loop_t *loop;
    struct mcp_client_spec spec;
    char *name;
    struct mcp_pipe *pipe; /* NULL once the server is gone. */
    char *failure;
    bool stateless;
    char *handshake_fault;
    int64_t serials;
    struct map calls; /* By their id's bytes. */

    /* The handshake and the tool list are one request at a time. */
    int64_t awaited_id;
    reply_handler *on_awaited;
    struct timer *deadline;

    struct tool_names names;
    cJSON *tools, *arriving_tools;
    struct map arriving_names;
    size_t tools_bytes, arriving_bytes;
    bool follows_empty_cursor;
    bool list_again;
};

struct mcp_call {
    struct mcp_client *client;
    int64_t id;
    struct timer *deadline;
    char *failure; /* What the deadline will report, once that is known. */
    mcp_result_handler *on_result;
    void *context;
};

/* ---- Sending */

static cJSON *message_new(const char *method, cJSON *params)
{
    cJSON *message = cJSON_CreateObject();

    json_set_text(message, "method", method);
    json_set(message, "params", params);
    return message;
}

static int64_t send_request(struct mcp_client *client, const char *method, cJSON *params)
{
    cJSON *request = message_new(method, params);

    if (client->stateless) {
        cJSON *meta = cJSON_AddObjectToObject(params, "_meta");

        json_set_text(meta, "io.modelcontextprotocol/protocolVersion", STATELESS_VERSION);
        cJSON_AddObjectToObject(meta, "io.modelcontextprotocol/clientCapabilities");
    }
    json_set_integer(request, "id", ++client->serials);
    mcp_pipe_send(client->pipe, request);
    return client->serials;
}

static void await(struct mcp_client *client, const char *method, cJSON *params, reply_handler *on_reply)
{
    client->awaited_id = send_request(client, method, params);
    client->on_awaited = on_reply;
}

static const char *error_message(const cJSON *reply)
{
    return json_text_or(json_get(reply, "error"), "message", "its reply is malformed");
}

/* ---- Calls */

static void call_free(void *context)
{
    struct mcp_call *call = context;

    timer_close(call->deadline);
    free(call->failure);
    free(call);
}

void mcp_call_cancel(struct mcp_call *call)
{
    if (!call)
        return;
    if (!call->failure) {
        cJSON *params = cJSON_CreateObject();

        json_set_integer(params, "requestId", call->id);
        mcp_pipe_send(call->client->pipe, message_new("notifications/cancelled", params));
    }
    call_free(map_delete(&call->client->calls, &call->id, sizeof call->id));
}

static void on_call_deadline(void *context)
{
    struct mcp_call *call = context;
    const struct mcp_call ended = *call;
    scoped_text why = call->failure
                          ? text_copy(call->failure)
                          : text_format("The MCP server %s gave no result in %" PRIu64 " s.",
                                        call->client->name, call->client->spec.call_timeout_ms / 1000);

    mcp_call_cancel(call);
    ended.on_result(ended.context, why, NULL, true);
}

/* The result follows from the loop. */
static void call_fail(struct mcp_call *call, const char *why)
{
    if (!call->failure)
        call->failure = text_copy(why);
    timer_start(call->deadline, 0);
}

static void call_finish(struct mcp_call *call, const cJSON *reply)
{
    const struct mcp_call ended = *call;
    bool failed = true;
    scoped_json images = cJSON_CreateArray();
    scoped_text text = json_get(reply, "result")
                           ? translate_result(json_get(reply, "result"), images, &failed)
                           : text_shorten(error_message(reply), ERROR_BYTES_MAX);

    call_free(map_delete(&call->client->calls, &call->id, sizeof call->id));
    ended.on_result(ended.context, text, images->child ? images : NULL, failed);
}

struct mcp_call *mcp_call_start(struct mcp_client *client, const char *name, const cJSON *arguments,
                                mcp_result_handler *on_result, void *context)
{
    const char *tool = map_get(&client->names.for_server, name);
    struct mcp_call *call = NEW(struct mcp_call);

    *call = (struct mcp_call){.client = client,
                              .deadline = timer_new(client->loop, on_call_deadline, call),
                              .on_result = on_result,
                              .context = context};
    if (tool && client->pipe) {
        cJSON *params = cJSON_CreateObject();

        json_set_text(params, "name", tool);
        json_set(params, "arguments", json_copy(arguments));
        call->id = send_request(client, "tools/call", params);
        timer_start(call->deadline, client->spec.call_timeout_ms);
    } else {
        call->id = ++client->serials;
        call_fail(call, client->failure ? client->failure : "The server has no such tool.");
    }
    map_store(&client->calls, &call->id, sizeof call->id, call);
    return call;
}

/* ---- The server's life. A handler may close the client, so on_change always comes last. */

static void give_up(void *context, const char *why)
{
    struct mcp_client *client = context;
    scoped_text cause = text_shorten(why, ERROR_BYTES_MAX);
    scoped_text failure = text_format("the MCP server %s is of no further use: %s", client->name, cause);

    client->failure = text_copy(failure);
    mcp_pipe_close(TAKE(client->pipe));
    timer_stop(client->deadline);
    MAP_FOREACH(entry, &client->calls)
        call_fail(entry->value, failure);
    cJSON_Delete(client->tools);
    client->tools = cJSON_CreateArray();
    client->spec.on_change(client->spec.context, failure);
}

/* It may only be waiting for a person to allow its host, so a later list still counts. */
static void on_list_deadline(void *context)
{
    const struct mcp_client *client = context;

    client->spec.on_change(client->spec.context, "it did not list its tools in time");
}

static void on_tools_page(struct mcp_client *client, const cJSON *reply);

static void ask_for_page(struct mcp_client *client, const char *cursor)
{
    cJSON *params = cJSON_CreateObject();

    json_set_text(params, "cursor", cursor);
    client->follows_empty_cursor = text_equal(cursor, "");
    await(client, "tools/list", params, on_tools_page);
}

static void list_tools(struct mcp_client *client)
{
    cJSON_Delete(client->arriving_tools);
    client->arriving_tools = cJSON_CreateArray();
    map_free(&client->arriving_names, NULL);
    client->arriving_bytes = 0;
    client->list_again = false;
    ask_for_page(client, NULL);
}

static void publish_tools(struct mcp_client *client)
{
    timer_stop(client->deadline);
    cJSON_Delete(client->tools);
    client->tools = TAKE(client->arriving_tools);
    client->tools_bytes = client->arriving_bytes;
    client->spec.on_change(client->spec.context, NULL);
}

/* Returns whether any of them is new. */
static bool add_tools(struct mcp_client *client, const cJSON *tools)
{
    const size_t before = client->arriving_names.count;
    const cJSON *tool;

    cJSON_ArrayForEach(tool, tools) {
        const char *name = json_text_or(tool, "name", "");

        if (*name && client->names.for_model.count <= TOOLS_MAX &&
            !map_put(&client->arriving_names, name, client))
            cJSON_AddItemToArray(client->arriving_tools, translate_tool(&client->names, client->name, tool));
    }
    return client->arriving_names.count > before;
}

/* An empty cursor is a cursor. Some servers mean the end by it, and then start over or refuse it. */
static void on_tools_page(struct mcp_client *client, const cJSON *reply)
{
    const cJSON *page = json_get(reply, "result"), *tools = json_get(page, "tools");
    const char *cursor = json_text(page, "nextCursor");
    const bool has_none = json_integer(json_get(reply, "error"), "code", 0) == METHOD_NOT_FOUND;
    const bool was_last = !add_tools(client, tools) && client->follows_empty_cursor;
    scoped_text printed = json_print(reply);

    client->arriving_bytes += was_last ? 0 : strlen(printed);
    if (!cJSON_IsArray(tools) && !has_none && !was_last)
        give_up(client, error_message(reply));
    else if (client->names.for_model.count > TOOLS_MAX || client->arriving_bytes > TOOL_LIST_BYTES_MAX)
        give_up(client, "its tool list is past the limit of 10,000 tools or 8 MiB");
    else if (client->list_again)
        list_tools(client);
    else if (cursor && !was_last)
        ask_for_page(client, cursor);
    else
        publish_tools(client);
}

static void on_discovered(struct mcp_client *client, const cJSON *reply)
{
    scoped_strings versions = {0};

    json_get_strings(json_get(reply, "result"), "supportedVersions", &versions);
    if (strings_contain(&versions, STATELESS_VERSION))
        list_tools(client);
    else
        give_up(client, client->handshake_fault);
}

/* Tools are listed and called the same way in every version that has the handshake. */
static void on_initialized(struct mcp_client *client, const cJSON *reply)
{
    if (json_text(json_get(reply, "result"), "protocolVersion")) {
        mcp_pipe_send(client->pipe, message_new("notifications/initialized", NULL));
        list_tools(client);
    } else {
        client->stateless = true;
        client->handshake_fault = text_format(
            "it took neither " HANDSHAKE_VERSION " nor " STATELESS_VERSION ": %s", error_message(reply));
        await(client, "server/discover", cJSON_CreateObject(), on_discovered);
    }
}

static void answer_request(struct mcp_client *client, const cJSON *request)
{
    cJSON *reply = cJSON_CreateObject();

    json_set(reply, "id", json_copy(json_get(request, "id")));
    if (text_equal(json_text(request, "method"), "ping")) {
        cJSON_AddObjectToObject(reply, "result");
    } else {
        cJSON *error = cJSON_AddObjectToObject(reply, "error");

        json_set_integer(error, "code", METHOD_NOT_FOUND);
        json_set_text(error, "message", "Method not found");
    }
    mcp_pipe_send(client->pipe, reply);
}

static void on_tools_changed(struct mcp_client *client)
{
    client->list_again = true;
    if (!client->on_awaited) {
        timer_start(client->deadline, client->spec.start_timeout_ms);
        list_tools(client);
    }
}

static void on_message(void *context, const cJSON *message)
{
    struct mcp_client *client = context;
    const char *method = json_text(message, "method");
    const int64_t id = json_integer(message, "id", -1);
    struct mcp_call *call = map_find(&client->calls, &id, sizeof id);

    if (method && json_get(message, "id"))
        answer_request(client, message);
    else if (text_equal(method, "notifications/tools/list_changed"))
        on_tools_changed(client);
    else if (client->on_awaited && id == client->awaited_id)
        TAKE(client->on_awaited)(client, message);
    else if (call && !call->failure)
        call_finish(call, message);
}

struct mcp_client *mcp_client_open(uv_loop_t *loop, const struct mcp_client_spec *spec)
{
    struct mcp_client *client = NEW(struct mcp_client);
    cJSON *params = cJSON_CreateObject(), *about = cJSON_AddObjectToObject(params, "clientInfo");

    *client = (struct mcp_client){
        .loop = loop,
        .spec = *spec,
        .name = text_copy(spec->name),
        .pipe = mcp_pipe_open(loop, spec->to_server, spec->from_server,
                              &(struct mcp_pipe_handlers){on_message, give_up, client}),
        .deadline = timer_new(loop, on_list_deadline, client),
        .tools = cJSON_CreateArray(),
    };
    client->spec.start_timeout_ms = spec->start_timeout_ms ? spec->start_timeout_ms : START_TIMEOUT_MS;
    client->spec.call_timeout_ms = spec->call_timeout_ms ? spec->call_timeout_ms : CALL_TIMEOUT_MS;
    timer_start(client->deadline, client->spec.start_timeout_ms);
    json_set_text(params, "protocolVersion", HANDSHAKE_VERSION);
    cJSON_AddObjectToObject(params, "capabilities");
    json_set_text(about, "name", "postern");
    json_set_text(about, "version", POSTERN_VERSION);
    await(client, "initialize", params, on_initialized);
    return client;
}

const cJSON *mcp_client_tools(const struct mcp_client *client)
{
    return client->tools;
}

size_t mcp_client_tools_size(const struct mcp_client *client)
{
    return client->tools_bytes;
}

bool mcp_client_has_tool(const struct mcp_client *client, const char *name)
{
    return map_get(&client->names.for_server, name);
}

void mcp_client_close(struct mcp_client *client)
{
    if (!client)
        return;
    mcp_pipe_close(client->pipe);
    map_free(&client->calls, call_free);
    timer_close(client->deadline);
    tool_names_free(&client->names);
    cJSON_Delete(client->tools);
    cJSON_Delete(client->arriving_tools);
    map_free(&client->arriving_names, NULL);
    free(client->handshake_fault);
    free(client->failure);
    free(client->name);
    free(client);
}
