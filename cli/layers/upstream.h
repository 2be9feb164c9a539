/* cli/layers/upstream.h: finding the company's proxy, from the policy or the usual variables. */
#pragma once

#include "policy/policy.h"

/* Fills in policy->upstream. `variables` holds NAME=VALUE. */
void upstream_settle(struct policy *policy, const struct strings *variables);
/* Fails if the policy would let a proxy variable that holds a password into a sandbox. */
int upstream_check_passed(const struct policy *policy, const struct strings *variables, struct error *err);
