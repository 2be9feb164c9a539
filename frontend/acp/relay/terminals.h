/* frontend/acp/relay/terminals.h: an agent's terminals. Each is a call of `shell`, under the command rules.
 */
#pragma once

#include "frontend/acp/editor/updates.h"

struct terminals;

struct terminals *terminals_open(const struct editor_link *editor);
/* terminal/create, output, wait_for_exit, kill or release. */
void terminals_serve(struct terminals *terminals, struct rpc_request *request, const cJSON *params);
/* The editor knows none of these terminals. Where a tool call's content names one, this puts its output
 * there, and sends the editor an update whenever there is more. */
void terminals_embed(struct terminals *terminals, const char *session, cJSON *tool_call);
void terminals_close(struct terminals *terminals); /* Ends them. Accepts NULL. */
