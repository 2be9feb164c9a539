#include "sandbox/zygote/filters.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "common/filter.h"
#include "common/landlock.h"
#include "sandbox/zygote/say.h"
#include "sandbox/zygote/syscalls.filter.h"

#define FILTER(array) \
    { \
        array, ARRAY_COUNT(array) \
    }

static const struct filter {
    const struct sock_filter *program;
    size_t length;
} with_listener[] = {
    [0] = FILTER(programs_filter),
    [WATCH_WRITES] = FILTER(writes_filter),
    [WATCH_SOCKETS] = FILTER(sockets_filter),
    [WATCH_WRITES | WATCH_SOCKETS] = FILTER(writes_and_sockets_filter),
};

int filters_load_allow_list(struct error *err)
{
    return filter_load(allow_list_filter, ARRAY_COUNT(allow_list_filter), err);
}

/* A filter compares an argument in two halves. */
static void fill_in(struct sock_filter *program, size_t length, uint64_t placeholder, uint64_t value)
{
    for (size_t i = 0; i < length; i++)
        if (program[i].k == (uint32_t)placeholder)
            program[i].k = (uint32_t)value;
        else if (program[i].k == placeholder >> 32)
            program[i].k = value >> 32;
}

int filters_load_last(unsigned watched, uint64_t landlock_rights, char **variables, struct error *err)
{
    if (!watched)
        return filter_load(refusals_filter, ARRAY_COUNT(refusals_filter), err);
    if (watched & WATCH_WRITES && !landlock_guards_truncation(landlock_rights) &&
        filter_load(no_openat2_filter, ARRAY_COUNT(no_openat2_filter), err) < 0)
        return error_result(err);
    if (getrandom(&say_key, sizeof say_key, 0) != sizeof say_key)
        return error_set(err, errno, "draw a random number");

    const struct filter *filter = &with_listener[watched & ~WATCH_PROGRAMS];
    SCOPED(pointer_drop) struct sock_filter *program = must_allocate(filter->length, sizeof *program);

    memcpy(program, filter->program, filter->length * sizeof *program);
    fill_in(program, filter->length, PLACEHOLDER_EXEC_KEY, (uintptr_t)variables);
    fill_in(program, filter->length, PLACEHOLDER_MESSAGE_KEY, say_key);
    return filter_load_with_listener(program, filter->length, err);
}
