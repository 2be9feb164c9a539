/* frontend/driver/agents.h: the names of agents, and which of them are in plan mode.
 *
 * Distrusts: what the agent says of its own mode. `modes` is {PATH: {plan?, plan_changes?}}, which the
 *            supervisor stores.
 */
#pragma once

#include <stdbool.h>

#include "common/json.h"

/* Whether a text is one part of an agent's path, or an environment's name; and whether it is a whole path. */
bool agent_name_is_valid(const char *name);
bool agent_path_is_valid(const char *path);

void plan_set(cJSON *modes, const char *agent, bool plan);
void plan_set_for_next_turn(cJSON *modes, const char *agent, bool plan);
void plan_begin_turn(cJSON *modes, const char *agent);
bool plan_holds(const cJSON *modes, const char *agent); /* For the agent or for an ancestor. */
