/* frontend/mcp/elicit.h: puts asks to the person behind an MCP client. */
#pragma once

#include <stdbool.h>

#include "common/json.h"

struct rpc;

struct elicitor;

bool client_can_elicit(const cJSON *capabilities);
struct elicitor *elicitor_open(struct rpc *rpc);
void elicitor_close(struct elicitor *elicitor); /* Accepts NULL. */
