/* agent/journal/records.h: changes to the tree of agents, which only a journal record may cause. */
#pragma once

#include "agent/journal/state.h"

struct agent *state_add_agent(struct state *state, struct agent *parent, const char *name);
/* Frees the agent, which is not the root, and all below it. */
void state_remove_agent(struct state *state, struct agent *agent);
