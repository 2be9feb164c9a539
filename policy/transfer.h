/* policy/transfer.h: a finished policy, from the process that has read it to the one that holds to it. */
#pragma once

#include "common/carry.h"
#include "policy/policy.h"

void policy_carry(struct carrier *carrier, struct policy *policy);
