/* frontend/acp/own/input.h: what the editor gives, in the shapes that Postern takes. Pure: no I/O. */
#pragma once

#include "common/json.h"

/* From a prompt's blocks to {text, attachments?}, for `turn/submit`. */
int input_from_prompt(const cJSON *blocks, cJSON **ret, struct error *err);
/* From `mcpServers` to a policy's `agent.mcp_servers`. *ret is NULL if there are none. */
int input_from_mcp_servers(const cJSON *servers, cJSON **ret, struct error *err);
