/* The allow-list is compiled without libseccomp. This runs it beside what libseccomp makes of the same rows.
 */
#include <criterion/criterion.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdint.h>

#include "common/memory.h"
#include "sandbox/zygote/syscalls.filter.h"

enum {
    NUMBERS = 2048,
    X32_BIT = 0x40000000,
};

struct program {
    const struct sock_filter *code;
    size_t length;
};

static const struct program ours = {allow_list_filter, ARRAY_COUNT(allow_list_filter)};
static const struct program reference = {allow_list_by_libseccomp, ARRAY_COUNT(allow_list_by_libseccomp)};

/* Any instruction but a load of one of the two, a comparison with a constant or a return fails the test. */
static uint32_t run(const struct program *program, uint32_t arch, uint32_t number)
{
    uint32_t value = 0;

    for (size_t at = 0; at < program->length; at++) {
        const struct sock_filter step = program->code[at];

        if (step.code == (BPF_RET | BPF_K))
            return step.k;
        if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k <= offsetof(struct seccomp_data, arch))
            value = step.k == offsetof(struct seccomp_data, nr) ? number : arch;
        else if (step.code == (BPF_JMP | BPF_JA))
            at += step.k;
        else if (step.code == (BPF_JMP | BPF_JEQ | BPF_K))
            at += value == step.k ? step.jt : step.jf;
        else if (step.code == (BPF_JMP | BPF_JGE | BPF_K))
            at += value >= step.k ? step.jt : step.jf;
        else if (step.code == (BPF_JMP | BPF_JGT | BPF_K))
            at += value > step.k ? step.jt : step.jf;
        else
            break;
    }
    cr_assert_fail("the filter gave no verdict for the call %#x", number);
    return 0;
}

/* Returns whether the call is allowed. */
static bool compare(uint32_t arch, uint32_t number)
{
    const uint32_t got = run(&ours, arch, number), wanted = run(&reference, arch, number);

    if (got != wanted)
        cr_assert_fail("the call %#x of the ABI %#x gets %#x, not %#x", number, arch, got, wanted);
    return got == SECCOMP_RET_ALLOW;
}

/* A verdict can change only at a constant, so these stand for every other number. */
static void compare_around_constants(const struct program *program, uint32_t arch)
{
    for (size_t at = 0; at < program->length; at++)
        for (uint32_t step = 0; step < 3; step++)
            compare(arch, program->code[at].k - 1 + step);
}

Test(allow_list, agrees_with_libseccomp_on_every_number_of_every_abi)
{
    static const uint32_t arches[] = {AUDIT_ARCH_X86_64, AUDIT_ARCH_I386,    AUDIT_ARCH_AARCH64,
                                      AUDIT_ARCH_ARM,    AUDIT_ARCH_RISCV64, AUDIT_ARCH_RISCV32};
    unsigned open_abis = 0;

    for (size_t i = 0; i < ARRAY_COUNT(arches); i++) {
        unsigned allowed = 0, allowed_as_x32 = 0;

        for (uint32_t number = 0; number < NUMBERS; number++) {
            allowed += compare(arches[i], number);
            allowed_as_x32 += compare(arches[i], number | X32_BIT);
        }
        compare_around_constants(&ours, arches[i]);
        compare_around_constants(&reference, arches[i]);
        cr_assert_eq(allowed_as_x32, 0);
        open_abis += allowed > 0;
    }
    cr_assert_eq(open_abis, 1);
}
