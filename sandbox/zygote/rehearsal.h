/* sandbox/zygote/rehearsal.h: inits that build a call's walls before the call is ordered. Runs in the zygote.
 *
 * Most calls of a session differ only in their command and their masks. So when one ends, a new init builds
 * the same walls again, and waits behind them.
 *
 * Promises: such an init gets only a call whose plan asks for the very same walls, and only if its mounts
 * still showed what the host had after that call was launched.
 */
#pragma once

#include "sandbox/zygote/zygote.h"

/* Takes the plan of a call that has ended. Fails only if the zygote can't go on. */
int rehearsal_start(struct zygote *zygote, struct zygote_call *ended, struct error *err);
/* Serves the supervisor's "expect", so that the check runs beside the survey. */
int rehearsals_check(struct zygote *zygote, struct message *message, struct error *err);
/* Sets *ret to an init that has the plan's walls and masks, or to NULL. Fails only if the zygote can't go on.
 */
int rehearsal_take(struct zygote *zygote, const struct call_plan *plan, struct zygote_call **ret,
                   struct error *err);
