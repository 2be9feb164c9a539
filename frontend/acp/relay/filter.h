/* frontend/acp/relay/filter.h: what of an agent's messages may reach the editor. Pure: no I/O.
 *
 * Distrusts: the agent. An editor runs outside the sandbox, and some fields make it run a program.
 * Promises:  no entry of the agent's has the id of one of Postern's, and each of its questions has a title
 *            that begins with AGENT_TITLE_PREFIX.
 */
#pragma once

#include "common/json.h"
#include "common/map.h"

#define AGENT_TITLE_PREFIX "Agent: "

/* What is remembered of the agent's latest tool calls. A zeroed one is ready. */
struct filter {
    struct map tool_calls; /* By id. */
};

void filter_free(struct filter *filter);

/* Each returns what to send instead, which the caller owns. */
cJSON *filter_initialize_params(const cJSON *params); /* The editor's. */
cJSON *filter_initialize_result(const cJSON *result);
cJSON *filter_result(const cJSON *result);
cJSON *filter_error(const cJSON *error);

/* Code in the sandbox could read the keys of the editor's MCP servers. This takes out each server that has a
 * header, a variable that is not `given`, or a key in its arguments or address, and adds a sentence for the
 * user. */
void filter_mcp_servers(cJSON *params, const struct strings *given, struct strings *notes);

/* These return NULL for parameters that may not pass. */
cJSON *filter_update(struct filter *filter, const cJSON *params);
cJSON *filter_permission_request(struct filter *filter, const cJSON *params);
cJSON *filter_elicitation(const cJSON *params);
/* The question that filter_permission_request let through for that tool call has ended. */
void filter_end_question(struct filter *filter, const char *tool_call);
