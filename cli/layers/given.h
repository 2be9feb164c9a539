/* cli/layers/given.h: what a policy gives a sandbox, as the `given` of a session.start record. */
#pragma once

#include "policy/policy.h"

char *policy_given(const struct policy *policy); /* As JSON. The caller owns it. */
