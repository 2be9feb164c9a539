/* state/audit_redact.h: replacing secrets in what is logged, sent to a hook or put in a report.
 *
 * Distrusts: every text. It is scanned once, and what a shell would run stays: a value ends where a command
 *            could begin.
 */
#pragma once

#include "common/json.h"

#define REDACTED "[redacted]"

/* Adds a value to replace wherever it stands. Those of variables with secret-like names are known already.
 * Accepts NULL. */
void audit_know_secret(const char *value);
/* Takes NAME=VALUE, and adds the value if the name is like a secret's. */
void audit_know_variable(const char *setting);
/* Changes every text in `value`. An array's texts are read as the words of one command. Accepts NULL. */
void audit_redact(cJSON *value);
