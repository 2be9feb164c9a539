/* workspace/broker/target.h: the process whose system call is being served, and the paths that it means.
 *
 * Distrusts: its memory, which other threads can change at any moment. Each argument is copied out once, and
 *            only the copy is used.
 * Paths are resolved in the broker's own root, which is the call's view. The working folder is a /proc that
 * shows the target. Functions return 0 or the negative errno that the target is to get.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "workspace/files/place.h"

int target_read(pid_t target, uint64_t address, void *into, size_t length);
int target_write(pid_t target, uint64_t address, const void *bytes, size_t length);
int target_read_text(pid_t target, uint64_t address, char *into, size_t size);
int target_status(pid_t target, const char *label, int base, long *ret); /* A number from its status file. */
int target_take_descriptor(pid_t target, int fd);                        /* Returns a duplicate. */

struct target_threads {
    pid_t leader;
    unsigned count;
    bool own_signals,
        shared_signals; /* Some that the target does not block wait for it, or for its process. */
};

int target_read_threads(pid_t target, struct target_threads *ret);

/* Where a path leads. */
struct resolved {
    struct place place; /* Its root is not set. */
    int unnamed; /* A handle, where the path leads through /proc to a file that no path in the view names. */
    bool wants_folder; /* It ended in a slash. */
    char dots;         /* How many dots its last name was, if that was "." or "..". */
    bool is_direct;    /* It passed through no link and no "..". */
};

#define NOTHING_RESOLVED \
    { \
        NO_PLACE, -1 \
    }

/* An empty path stands for the descriptor itself. */
int target_resolve(pid_t target, int dir, const char *path, bool follows, struct resolved *ret);
/* For openat2: applies its `resolve` flags, and rewrites the path as one that needs none. */
int target_apply_resolve_flags(pid_t target, int dir, char path[PATH_MAX], bool follows, uint64_t resolve);
void resolved_free(struct resolved *resolved);
