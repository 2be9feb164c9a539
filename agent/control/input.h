/* agent/control/input.h: whether input starts a turn, steers the running one or is refused.
 *
 * Distrusts: every parameter; they come from a JSON-RPC client as they were sent.
 * Promises:  input is accepted by one record, so a refusal or a failure leaves nothing changed.
 */
#pragma once

#include "agent/runtime/runtime.h"

/* These fill in `result`, also for a refusal. Bad parameters fail with -EINVAL. */
int input_submit(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err);
int input_compact(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err);

int input_check_settings(const cJSON *settings, struct error *err); /* They may be NULL. */
