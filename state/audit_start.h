/* state/audit_start.h: what a session.start record says of who began a session, and what its sandbox was
 * given. */
#pragma once

#include "common/json.h"
#include "policy/policy.h"

/* The caller owns both results. */
char *audit_user_name(void);
cJSON *audit_describe_start(const char *mode);
/* Adds `given` and how the log is protected. The secrets that the policy names are redacted from then on. */
void audit_describe_policy(cJSON *start, const struct policy *policy);
