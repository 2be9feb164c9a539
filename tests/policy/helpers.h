/* Shorthands for the tests of the pure parts. What they return lasts until the test ends. */
#pragma once

#include "policy/decide.h"
#include "policy/describe.h"
#include "policy/file/layer.h"
#include "tests/support/lab.h"

struct host host_of(const char *text);
const struct policy *policy_of(const char *text);
/* A finished draft of a trusted layer "user" and an untrusted one "repo". Either may be NULL. */
struct draft *draft_of(const char *user, const char *repo);
struct draft *draft_under(const char *system, const char *user,
                          const char *repo); /* With the system's first. */
const char *diagnostics_text(const struct draft *draft, enum diagnostic_level level); /* One a line. */
const char *add_grant(struct grants *grants, enum grant_kind kind, bool allow,
                      const char *subject); /* Its id. */

/* Such as "allow rule" or "ask default". */
const char *summary_of(struct decision decision);
const char *decide(const struct policy *policy, const struct grants *grants, const char *endpoint);

void *keep(void *allocated); /* Keeps it reachable, so that it is no leak. */
