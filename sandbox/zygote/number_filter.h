/* sandbox/zygote/number_filter.h: compiles a filter that goes by a system call's number alone, at build time.
 *
 * libseccomp compares each number by itself. Comparing runs of numbers makes the program a quarter as long,
 * and the kernel's time to load one grows with its length.
 */
#pragma once

#include <errno.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/filter_export.h"

enum {
    NUMBER_COUNT = 1024, /* The last one stands for all that follow, and stays absent. */
    RUNS_MAX = 250,      /* A jump goes at most 255 instructions. */
};

enum verdict {
    VERDICT_ABSENT,
    VERDICT_REFUSE,
    VERDICT_ALLOW,
    VERDICT_COUNT,
};

static const uint32_t verdict_actions[] = {SCMP_ACT_ERRNO(ENOSYS), SCMP_ACT_ERRNO(EPERM), SCMP_ACT_ALLOW};

/* `calls` has spaces between the names. One that this machine or this libseccomp lacks stays absent. */
static inline bool verdicts_set(enum verdict verdicts[NUMBER_COUNT], const char *calls, uint32_t action)
{
    enum verdict verdict = VERDICT_ABSENT;

    while (verdict < VERDICT_COUNT && verdict_actions[verdict] != action)
        verdict++;
    for (struct named_call call = {calls}; named_call_next(&call);) {
        if (verdict == VERDICT_COUNT || call.number >= NUMBER_COUNT - 1)
            return false;
        if (call.number >= 0)
            verdicts[call.number] = verdict;
    }
    return true;
}

struct run {
    unsigned start;
    enum verdict verdict;
};

/* Prints a binary search of `count` runs, which is count - 1 comparisons. The verdicts come `after`
 * instructions past its end. */
static inline void print_search(const struct run *runs, unsigned count, unsigned after)
{
    const unsigned low = count / 2, high = count - low;

    if (count == 1)
        return;

    const unsigned to_verdicts = count - 2 + after;

    filter_print((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, runs[low].start,
                                              high > 1 ? low - 1 : to_verdicts + runs[low].verdict,
                                              low > 1 ? 0 : to_verdicts + runs[0].verdict));
    print_search(runs, low, high - 1 + after);
    print_search(runs + low, high, after);
}

/* As filter_export does. Every call of a foreign ABI is absent. */
static inline int verdicts_export(const enum verdict verdicts[NUMBER_COUNT], const char *name)
{
    struct run runs[NUMBER_COUNT];
    unsigned count = 0;

    for (unsigned number = 0; number < NUMBER_COUNT; number++)
        if (number == 0 || verdicts[number] != verdicts[number - 1])
            runs[count++] = (struct run){number, verdicts[number]};
    if (count < 2 || count > RUNS_MAX)
        return 1;
    filter_print_start(name);
    filter_print((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)));
    filter_print((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 0, count));
    filter_print((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
    print_search(runs, count, 0);
    for (enum verdict verdict = VERDICT_ABSENT; verdict < VERDICT_COUNT; verdict++)
        filter_print((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict_actions[verdict]));
    return filter_print_end();
}
