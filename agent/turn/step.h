/* agent/turn/step.h: the immutable snapshot behind one model request and all that the request causes. */
#pragma once

#include "agent/runtime/runtime.h"

struct step {
    cJSON *record; /* As journalled; the members up to `unlisted` point into it. */
    const char *id;
    const char *model;
    bool plan;
    const cJSON *environments; /* Names, the default one first. */
    const cJSON *rights;
    const cJSON *unlisted; /* The MCP servers whose tools the model has to find. */
    cJSON *tools;          /* [{name, description, parameters}...] */
    char *system;          /* The system prompt. */
    size_t references;
};

enum step_purpose {
    STEP_SAMPLE,
    STEP_COMPACT,
};

/* Captures and journals what the agent has now, for `model`. A child has only what it has inherited. */
int step_capture(struct runtime *runtime, const struct agent *agent, enum step_purpose purpose,
                 const char *model, const struct step **ret, struct error *err);
/* The agent's last step, from the journal: for calls that an earlier process left open. */
const struct step *step_restore(const struct runtime *runtime, const struct agent *agent);

const struct step *step_ref(const struct step *step);
void step_unref(const struct step *step); /* Accepts NULL. */

bool step_has_tool(const struct step *step, const char *name);
/* Whether an ancestor holds the agent in plan mode, whatever its own settings say. */
bool agent_inherits_plan(const struct agent *agent);
