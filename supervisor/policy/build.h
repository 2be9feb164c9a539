/* supervisor/policy/build.h: having postern-policy make a policy from its sources. */
#pragma once

#include "state/policy_job.h"

/* Returns the channel. Only for the loop's thread. */
int policy_builder_start(struct error *err);
/* Waits for the result, so it is for a thread once a session is open. Fails with -EINVAL for a bad policy. */
int policy_build(int builder, const struct sources *sources, struct policy *before, struct policy_result *ret,
                 struct error *err);
/* For a session that is being opened. Starting postern-policy would add a fifth to a short run, so the
 * workspace keeps the last result, which serves for as long as the job and the program are the same. */
int policy_build_first(const struct sources *sources, struct policy_result *ret, struct error *err);
