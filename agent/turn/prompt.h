/* agent/turn/prompt.h: what the model and the guardian are told. The caller owns what is returned.
 *
 * Distrusts: AGENTS.md files, which are quoted as the repository's words.
 */
#pragma once

#include "agent/journal/state.h"
#include "agent/runtime/catalogue.h"

/* The system prompt for a step's record. It stays the same between like steps, so prompt caches hold. */
char *prompt_build(const struct catalogue *catalogue, const struct agent *agent, const cJSON *step);
/* What goes with a call for the guardian: bounded, whatever the history's size. */
cJSON *prompt_evidence(const struct state *state, const struct agent *agent, const cJSON *environments);
