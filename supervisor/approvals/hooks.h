/* supervisor/approvals/hooks.h: running the policy's review hooks, a bounded number at once. */
#pragma once

#include "policy/approval/answer.h"
#include "policy/policy.h"

enum {
    HOOKS_REVIEWING_MAX = 16,
    HOOKS_REPORTING_MAX = 4,
    HOOK_REPORTS_QUEUED_MAX = 1024,
};

struct hooks;

/* Called from the loop, once for each hook. It may start and cancel reviews. */
typedef void hook_review_handler(void *context, const char *ask, const struct review *review);

struct hooks *hooks_open(const struct policy *policy, hook_review_handler *on_review, void *context);
/* Ends the reviews. Reports carry on by themselves, within their time limits. Accepts NULL. */
void hooks_close(struct hooks *hooks);

/* From now on a sandbox can write this path too, so no hook is run from it. */
void hooks_distrust(struct hooks *hooks, const char *path);
const struct strings *hooks_distrusted(const struct hooks *hooks);

/* Gives `object` to every hook. */
void hooks_review(struct hooks *hooks, const char *ask, const cJSON *object);
void hooks_cancel(struct hooks *hooks, const char *ask);
/* The same, but nothing waits for them and their answers are ignored. */
void hooks_report(struct hooks *hooks, const cJSON *object);
