/* agent/turn/lookup.h: the tools that hand the model what is too long to list in every request. */
#pragma once

#include "agent/turn/tool_call.h"

int lookup_read_skill(struct tool_call *call, struct error *err);
int lookup_find_tools(struct tool_call *call, struct error *err);
