/* cli/layers/compare.h: what a reload changes. */
#pragma once

#include "policy/policy.h"
#include "state/policy_job.h"

/* Fills in the result's `changes`. */
void policy_compare(const struct policy *before, struct policy_result *result);
