/* agent/mcp/client.h: the client of one MCP server on stdio.
 *
 * Runs in:   postern-agent. The supervisor starts the server in a sandbox and passes its pipes.
 * Distrusts: the server, which may die, stall or talk nonsense. Each of those ends in a handler.
 * Handlers run from the loop, and may cancel calls or close the client. SIGPIPE must be ignored.
 */
#pragma once

#include <uv.h>

#include "common/json.h"

struct mcp_client;
struct mcp_call;

struct mcp_client_spec {
    const char *name; /* The server's name in the policy. Copied. */
    int to_server;    /* Its stdin and its stdout. The client takes both. */
    int from_server;
    uint64_t start_timeout_ms; /* For the handshake and the tool list; 0 for 30 seconds. */
    uint64_t call_timeout_ms;  /* 0 for 10 minutes. */
    /* The tool list has arrived or changed (`failure` is NULL); or it is late, or the server is gone for
     * good and its list is empty. Runs at least once within start_timeout_ms. */
    void (*on_change)(void *context, const char *failure);
    void *context;
};

struct mcp_client *mcp_client_open(uv_loop_t *loop, const struct mcp_client_spec *spec);
/* Closes the pipes. No handler runs afterwards, and its calls are gone. Accepts NULL. */
void mcp_client_close(struct mcp_client *client);

/* [{"name", "description", "parameters"}...], borrowed until the next on_change. Never NULL.
 * Names are mcp__SERVER__TOOL, made to fit every model API. */
const cJSON *mcp_client_tools(const struct mcp_client *client);
size_t mcp_client_tools_size(const struct mcp_client *client); /* In bytes, as the server sent them. */
/* Whether this server has ever offered a tool of that name. */
bool mcp_client_has_tool(const struct mcp_client *client, const char *name);

/* `text` is valid UTF-8 of at most about 32 KiB, and `images` a list or NULL; both are borrowed. The
 * call is gone: don't cancel it. */
typedef void mcp_result_handler(void *context, const char *text, const cJSON *images, bool failed);

/* on_result runs exactly once, unless the call is cancelled first; also when the server is already gone. */
struct mcp_call *mcp_call_start(struct mcp_client *client, const char *name, const cJSON *arguments,
                                mcp_result_handler *on_result, void *context);
/* Tells the server to stop. Accepts NULL. */
void mcp_call_cancel(struct mcp_call *call);
