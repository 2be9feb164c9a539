/* sandbox/tool/http/mcp_headers.h: the parts of a request that MCP 2026-07-28 repeats in headers, for
 * gateways to route by. A server refuses a request without them.
 *
 * Distrusts: the server's schemas, and the model's arguments.
 */
#pragma once

#include "common/json.h"
#include "common/map.h"

/* Keeps, by the tool's name, each schema in a reply to tools/list that marks a parameter for a header. */
void mcp_headers_learn(struct map *schemas, const char *reply, size_t length);
/* Adds the lines for Mcp-Name and for each Mcp-Param of a request. */
void mcp_headers_add(const struct map *schemas, const char *tool, const char *request, struct strings *lines);
