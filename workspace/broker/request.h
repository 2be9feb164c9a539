/* workspace/broker/request.h: a system call that would change a file, copied out of its process.
 *
 * Distrusts: every argument. The calls are those that sandbox/zygote/syscalls.filter.c hands over.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "workspace/broker/target.h"

enum operation {
    OP_CONTINUE, /* It changes no file that Landlock would not guard. */
    OP_UMASK,
    OP_OPEN,
    OP_MKDIR,
    OP_MKNOD,
    OP_SYMLINK,
    OP_BIND,
    OP_UNLINK,
    OP_RMDIR,
    OP_RENAME,
    OP_LINK,
    /* Landlock does not guard the rest on every kernel, so they are never left to the kernel. */
    OP_TRUNCATE,
    OP_CHMOD,
    OP_CHOWN,
    OP_UTIMES,
    OP_SETXATTR,
    OP_REMOVEXATTR,
};

struct path_argument {
    int dir;
    bool follows;
    char text[PATH_MAX]; /* Empty for the descriptor itself. */
};

struct request {
    enum operation operation;
    pid_t target;
    struct path_argument path;
    struct path_argument other; /* A rename's or link's new name, or a symlink's or attribute's text. */
    int flags, socket;
    mode_t mode;
    uint64_t number; /* A length, a device, or the size of `value`. */
    uint32_t owner, group;
    struct timespec times[2];
    char *value;
};

/* Returns 0, or the negative errno that the call fails with. The caller frees `value`. */
int request_read(const struct seccomp_notif *notification, struct request *ret);
