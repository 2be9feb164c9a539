/* supervisor/approvals/hooks.h: having postern-hook run the policy's review hooks. */
#pragma once

#include "supervisor/approvals/state.h"

/* Takes the secrets out of `object`, and gives it to every hook. Each review comes from the loop. Without an
 * `ask`, nothing waits for them and their answers are ignored. */
void hooks_run(struct approvals *approvals, const char *ask, cJSON *object);
void hooks_cancel(struct approvals *approvals, const char *ask);
/* Ends the reviews. The other runs carry on by themselves, within their time limits. */
void hooks_close(struct approvals *approvals);
