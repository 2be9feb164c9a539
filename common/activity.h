/* common/activity.h: the programs that a call has started, and the walls that it ran into.
 *
 * The record is memory that the zygote, the call's init and its broker share. Whichever of the last two has
 * the seccomp listener writes it, so it outlasts a call that is killed.
 *
 * Distrusts: the commands' memory, and the record itself, which a broker can write. It is a record and no
 *            wall: a command can swap a path after it was read.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    ACTIVITY_PROGRAMS_MAX = 1024,
    ACTIVITY_PATH_SIZE = 248,
};

struct activity {
    uint32_t has_started, is_reported; /* What the init has told the supervisor. */
    uint32_t is_partial;               /* There is no listener, so only the first program is known. */
    uint32_t program_count;
    uint64_t unlisted;                /* Starts that found the list full, or could not be read. */
    char nesting[ACTIVITY_PATH_SIZE]; /* The last program that was refused a namespace. */
    char foreign[ACTIVITY_PATH_SIZE]; /* The last 32-bit program. */
    struct activity_program {
        uint64_t count;
        char path[ACTIVITY_PATH_SIZE];
    } programs[ACTIVITY_PROGRAMS_MAX];
};

/* Returns NULL on failure. */
struct activity *activity_map(int fd);

/* Counts a start of this file under its real path, unless nobody can run it. `proc` is the path of a /proc
 * that shows this process. */
bool activity_count_program(struct activity *activity, const char *proc, const char *path);

enum activity_answer {
    ACTIVITY_OTHER_CALL,
    ACTIVITY_UNREADABLE, /* It starts a program, but this process may not read which. */
    ACTIVITY_CONTINUE,
    ACTIVITY_REFUSE, /* It asks for a namespace, and gets EPERM. */
};

enum activity_answer activity_note(struct activity *activity, const char *proc,
                                   const struct seccomp_notif *notification);
