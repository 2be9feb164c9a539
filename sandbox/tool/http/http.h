/* sandbox/tool/http/http.h: what postern-http runs. It is apart from postern-tool because loading libcurl
 * takes longer than most file tools do.
 *
 * Runs in:   a sandbox, where each connection goes through the call's proxy like any other program's.
 * Distrusts: the server.
 */
#pragma once

#include <curl/curl.h>

#include "common/json.h"

CURL *http_open(const char *url); /* For HTTP and HTTPS only, with the sandbox's authorities. */

int tool_fetch(const cJSON *arguments, struct error *err); /* As the tools of sandbox/tool/tool.h. */
/* Passes messages between MCP's stdio transport, on 0 and 1, and its streamable HTTP transport. Each header
 * in the list, which ends in NULL, has its value in the variable of the same name. */
int mcp_bridge_run(const char *url, char **header_names, struct error *err);
