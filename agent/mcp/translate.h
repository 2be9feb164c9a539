/* agent/mcp/translate.h: a server's tools and results, in the form that a model takes. Pure. */
#pragma once

#include "common/json.h"
#include "common/map.h"

/* A zeroed one is empty. A tool keeps its name for as long as this lasts, whatever later lists hold. */
struct tool_names {
    struct map for_model;  /* From the server's name. */
    struct map for_server; /* And back. */
};

void tool_names_free(struct tool_names *names);

/* A tool of `tools/list`, which has a name. The caller owns the result. */
cJSON *translate_tool(struct tool_names *names, const char *server, const cJSON *tool);
/* The text of a `tools/call` result, which the caller owns. Its images are appended to `images`. */
char *translate_result(const cJSON *result, cJSON *images, bool *ret_failed);
