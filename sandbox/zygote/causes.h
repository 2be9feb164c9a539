/* sandbox/zygote/causes.h: what the edges of a call's view may have done to its command.
 *
 * Runs in: the init, after the command. It sees only the view, so it gives away nothing of the host's files.
 */
#pragma once

#include <time.h>

#include "common/activity.h"
#include "sandbox/plan.h"

/* Appends a sentence, with its cure, for each. `began` is by CLOCK_REALTIME_COARSE, as files' times are. */
void causes_find(const struct call_plan *plan, int status, const struct timespec *began,
                 const struct activity *activity, struct strings *notes);
