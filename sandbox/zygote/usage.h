/* sandbox/zygote/usage.h: a call's limits, and noticing which it has met. Runs in the call's init.
 *
 * The kernel enforces the limits on processes and /tmp, but does not say when it has, so the init polls.
 * Without a cgroup, polling alone bounds memory: RLIMIT_AS and RLIMIT_DATA break WebAssembly and the
 * sanitizers.
 */
#pragma once

#include "sandbox/plan.h"

struct usage {
    uint64_t processes, memory_kb;
    uint64_t first_pid, last_pid, last_free;
    bool many_started; /* As many processes have existed as may exist at once. */
    int interval_ms;
    unsigned limits_hit; /* Bits of enum sandbox_limit. */
};

int usage_start(const struct call_plan *plan, struct usage *ret, struct error *err);
void usage_read(struct usage *usage);
/* How many processes beside the init have not ended. */
unsigned usage_count_living(void);
