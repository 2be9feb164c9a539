/* common/mcp_query.h: the query of an MCP server's URL often holds a key, and the URL is recorded and is an
 * argument. So the policy keeps the query among the server's headers, under this name. */
#pragma once

#define MCP_QUERY_NAME "POSTERN_MCP_QUERY"
