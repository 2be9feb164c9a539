/* sandbox/zygote/causes.h: what the edges of a call's view may have done to its command.
 *
 * Runs in: the init, around the command. It sees only the view, so it gives away nothing of the host's files.
 */
#pragma once

#include <time.h>

#include "common/activity.h"
#include "sandbox/plan.h"

/* Files' times move in ticks, so an earlier call's last writes can bear the time of this one's start. */
struct call_start {
    struct timespec time;
    struct strings earlier_changes;
};

void causes_begin(const struct call_plan *plan, struct call_start *ret);
/* Appends a sentence, with its cure, for each. */
void causes_find(const struct call_plan *plan, int status, const struct call_start *began,
                 const struct activity *activity, struct strings *notes);
