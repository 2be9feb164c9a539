/* agent/control/conversation.h: the requests about the root's conversation as a whole (agent/agent.h). Each
 * fills in `result`, or fails. */
#pragma once

#include "agent/runtime/runtime.h"

int conversation_note(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err);
int conversation_clear(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err);
int conversation_status(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err);
int conversation_history(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err);
