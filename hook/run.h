/* hook/run.h: one run of one review hook, from its path to its verdict.
 *
 * Distrusts: the hook's output, and every folder that a sandbox can write.
 */
#pragma once

#include "policy/approval/answer.h"
#include "policy/policy.h"

enum {
    HOOK_OUTPUT_MAX = 64 * 1024
};

struct hook_verdict {
    enum review_verdict verdict;
    enum ask_scope scope;
    char reason[ASK_REASON_SIZE];
};

/* Runs nothing from the `writable` folders. Gives up when `lifeline`, unless it is -1,
 * is hung up. Whatever goes wrong, the verdict is REVIEW_UNAVAILABLE. */
struct hook_verdict hook_run(const struct policy_hook *hook, const char *input,
                             const struct strings *writable, int lifeline);

/* Reads what a hook printed. Fails with -EINVAL. */
int hook_verdict_parse(const char *text, size_t length, struct hook_verdict *ret, struct error *err);
