/* common/filter_export.h: for the NAME.filter.c programs, which compile seccomp filters at build time.
 *
 * Building a filter takes seven times as long as loading a ready one, so no installed program links
 * libseccomp.
 */
#pragma once

#include <linux/filter.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define EQUAL(index, value) {index, SCMP_CMP_EQ, value}
#define WITHOUT(index, bits) {index, SCMP_CMP_MASKED_EQ, bits, 0}
/* A call of clone that makes a thread, and no namespace. */
#define ONLY_A_THREAD {0, SCMP_CMP_MASKED_EQ, CLONE_THREAD | CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | \
                       CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS, CLONE_THREAD}
/* clang-format on */

struct filter_rule {
    const char *calls; /* With spaces between them. */
    const char *why;
    unsigned condition_count;
    struct scmp_arg_cmp conditions[2];
};

struct named_call {
    const char *rest; /* Start with this: the names, with spaces between them. */
    char name[32];
    int number; /* Negative if this architecture lacks it, and __NR_SCMP_ERROR if libseccomp does. */
};

static inline bool named_call_next(struct named_call *call)
{
    int length;

    if (sscanf(call->rest, "%31s%n", call->name, &length) != 1)
        return false;
    call->rest += length;
    call->number = seccomp_syscall_resolve_name(call->name);
    return true;
}

/* `rules` ends with a zeroed row. Calls that this architecture lacks are left out. Returns an exit status. */
static inline int filter_allow(scmp_filter_ctx filter, const struct filter_rule *rules)
{
    for (; rules->calls; rules++)
        for (struct named_call call = {rules->calls}; named_call_next(&call);)
            if (call.number == __NR_SCMP_ERROR ||
                (call.number >= 0 && seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call.number,
                                                            rules->condition_count, rules->conditions) < 0)) {
                fprintf(stderr, "could not allow %s (%s)\n", call.name, rules->why);
                return 1;
            }
    return 0;
}

static inline void filter_print_start(const char *name)
{
    printf("#include <linux/filter.h>\n\nstatic const struct sock_filter %s[] = {\n", name);
}

static inline void filter_print(struct sock_filter instruction)
{
    printf("    {%u, %u, %u, %uU},\n", instruction.code, instruction.jt, instruction.jf, instruction.k);
}

/* Returns an exit status. */
static inline int filter_print_end(void)
{
    return printf("};\n") < 0 || fflush(stdout) != 0;
}

/* Prints the filter as `static const struct sock_filter NAME[]`. Returns an exit status. */
static inline int filter_export(scmp_filter_ctx filter, const char *name)
{
    FILE *program = tmpfile();
    struct sock_filter instruction;

    if (!program || seccomp_export_bpf(filter, fileno(program)) < 0 || fseek(program, 0, SEEK_SET) < 0) {
        fprintf(stderr, "could not export the filter %s\n", name);
        return 1;
    }
    filter_print_start(name);
    while (fread(&instruction, sizeof instruction, 1, program) == 1)
        filter_print(instruction);
    return fclose(program) != 0 || filter_print_end();
}
