/* sandbox/zygote/ends.h: the pipes, terminal and listeners between a call and the supervisor.
 *
 * The init makes them, inside the view and under the command's ids, so none leads to a file of the host's and
 * the command can open its own /dev/stdout.
 */
#pragma once

#include "sandbox/plan.h"

struct ends {
    int outer[END_COUNT]; /* The supervisor's; -1 where there is none. */
    int inner[4];         /* The command's descriptors 0 to 3. */
    int terminal;         /* The command's side of it. */
};

/* Also adds the proxy variables to the plan. Nothing needs closing after a failure: the init ends. */
int ends_open(struct call_plan *plan, struct ends *ret, struct error *err);
