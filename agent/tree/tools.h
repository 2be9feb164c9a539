/* agent/tree/tools.h: the tools with which agents start, talk to, wait for and close each other. */
#pragma once

#include "agent/turn/tool_call.h"

/* [{name, description, parameters}...], which the caller owns. */
cJSON *tree_tools_describe(void);
extern const struct tool_kind tree_tools[]; /* Ends with a zeroed row. */
