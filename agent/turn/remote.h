/* agent/turn/remote.h: asking the supervisor to run a sandboxed tool. */
#pragma once

#include "agent/turn/tool_call.h"

struct remote_request {
    const char *id, *tool;
    const cJSON *arguments;
    bool whole_file;
    /* For the tool of an MCP server: the server's name, and what calls it once the supervisor agrees. */
    const char *server;
    void (*on_begun)(struct tool_call *call);
};

/* Sends the request with the environments and rights of the call's step, and sets call->handle. */
int remote_call_start(struct tool_call *call, const struct remote_request *request, remote_handler *on_result,
                      struct error *err);
/* Tells the supervisor what an MCP server has answered. The handler runs with its version of that. */
void remote_call_report(struct tool_call *call, const char *text, bool failed);
/* Both ask the supervisor to stop the tool. Only after the first does the handler still run. */
void remote_call_stop(struct tool_call *call, enum stop_reason why);
void remote_call_drop(struct tool_call *call, enum stop_reason why);

void remote_call_begin(struct runtime *runtime, const struct message *begun);
void remote_call_deliver(struct runtime *runtime, struct message *result);
