#include "workspace/broker/request.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/memory.h"
#include "common/text.h"

/* Each letter of a row's `arguments` says what that argument is:
 *
 *   d D    the folder of the path, and of the other path
 *   p P    the path, and the other path
 *   f      the file's descriptor
 *   t      a symlink's text
 *   n v    an attribute's name; its value, then that value's size
 *   m l    a mode; a length or a device
 *   o a    the call's own flags; AT_ flags
 *   u g    the owner and the group
 *   h      a struct open_how, then its size
 *   s      a socket, then its address and that address's size
 *   1 2 3  times in seconds, microseconds and nanoseconds
 *   -      read along with an earlier argument
 */
static const struct call {
    long number;
    enum operation operation;
    const char *arguments;
    bool follows;
    int flags;
} CALLS[] = {
    {SYS_openat, OP_OPEN, "dpom", true},
    {SYS_utimensat, OP_UTIMES, "dp3a", true},
    {SYS_unlinkat, OP_UNLINK, "dpa"},
    {SYS_openat2, OP_OPEN, "dph-", true},
    {SYS_mkdirat, OP_MKDIR, "dpm"},
    {SYS_mknodat, OP_MKNOD, "dpml"},
    {SYS_symlinkat, OP_SYMLINK, "tdp"},
    {SYS_renameat2, OP_RENAME, "dpDPo"},
    {SYS_linkat, OP_LINK, "dpDPa"},
    {SYS_bind, OP_BIND, "s--"},
    {SYS_umask, OP_UMASK, ""},
    {SYS_truncate, OP_TRUNCATE, "pl", true},
    {SYS_fchmod, OP_CHMOD, "fm"},
    {SYS_fchmodat, OP_CHMOD, "dpm", true},
    {SYS_fchown, OP_CHOWN, "fug"},
    {SYS_fchownat, OP_CHOWN, "dpuga", true},
    {SYS_setxattr, OP_SETXATTR, "pnv-o", true},
    {SYS_lsetxattr, OP_SETXATTR, "pnv-o"},
    {SYS_fsetxattr, OP_SETXATTR, "fnv-o"},
    {SYS_removexattr, OP_REMOVEXATTR, "pn", true},
    {SYS_lremovexattr, OP_REMOVEXATTR, "pn"},
    {SYS_fremovexattr, OP_REMOVEXATTR, "fn"},
#ifdef SYS_renameat
    {SYS_renameat, OP_RENAME, "dpDP"},
#endif
#ifdef SYS_open
    {SYS_open, OP_OPEN, "pom", true},
    {SYS_creat, OP_OPEN, "pm", true, O_CREAT | O_WRONLY | O_TRUNC},
    {SYS_mkdir, OP_MKDIR, "pm"},
    {SYS_mknod, OP_MKNOD, "pml"},
    {SYS_symlink, OP_SYMLINK, "tp"},
    {SYS_unlink, OP_UNLINK, "p"},
    {SYS_rmdir, OP_RMDIR, "p"},
    {SYS_rename, OP_RENAME, "pP"},
    {SYS_link, OP_LINK, "pP"},
    {SYS_chmod, OP_CHMOD, "pm", true},
    {SYS_chown, OP_CHOWN, "pug", true},
    {SYS_lchown, OP_CHOWN, "pug"},
    {SYS_utime, OP_UTIMES, "p1", true},
    {SYS_utimes, OP_UTIMES, "p2", true},
    {SYS_futimesat, OP_UTIMES, "dp2", true},
#endif
};

struct reading {
    struct request *request;
    bool allows_empty_path;
    uint64_t resolve;
};

static int read_times(struct request *request, char unit, uint64_t address)
{
    long numbers[4];

    request->times[0] = request->times[1] = (struct timespec){.tv_nsec = UTIME_NOW};
    if (!address)
        return 0;
    if (target_read(request->target, address, numbers, sizeof numbers / (unit == '1' ? 2 : 1)) < 0)
        return -EFAULT;
    for (size_t i = 0; i < 2; i++) {
        if (unit == '2' && (numbers[2 * i + 1] < 0 || numbers[2 * i + 1] >= 1000000))
            return -EINVAL;
        request->times[i] =
            unit == '1' ? (struct timespec){numbers[i]}
                        : (struct timespec){numbers[2 * i], numbers[2 * i + 1] * (unit == '2' ? 1000 : 1)};
    }
    return 0;
}

static int read_at_flags(struct reading *reading, int flags)
{
    struct request *request = reading->request;
    const int known = request->operation == OP_UNLINK ? AT_REMOVEDIR
                      : request->operation == OP_LINK ? AT_SYMLINK_FOLLOW | AT_EMPTY_PATH
                                                      : AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;

    if (flags & ~known)
        return -EINVAL;
    if (flags & AT_REMOVEDIR)
        request->operation = OP_RMDIR;
    if (flags & (AT_SYMLINK_FOLLOW | AT_SYMLINK_NOFOLLOW))
        request->path.follows = flags & AT_SYMLINK_FOLLOW;
    reading->allows_empty_path |= flags & AT_EMPTY_PATH;
    return 0;
}

static int read_how(struct reading *reading, uint64_t address, uint64_t size)
{
    struct open_how how;

    if (size < sizeof how)
        return -EINVAL;
    if (target_read(reading->request->target, address, &how, sizeof how) < 0)
        return -EFAULT;
    if (how.flags > INT_MAX || how.mode & ~(uint64_t)ALLPERMS ||
        (how.mode && !(how.flags & (O_CREAT | O_TMPFILE))))
        return -EINVAL;
    reading->request->flags = (int)how.flags;
    reading->request->mode = (mode_t)how.mode;
    reading->resolve = how.resolve;
    return 0;
}

/* Only a Unix socket with a path makes a file. */
static int read_address(struct request *request, const __u64 *arguments)
{
    struct sockaddr_un address = {0};
    const uint32_t size = (uint32_t)arguments[2];

    request->socket = (int)arguments[0];
    if (size <= offsetof(struct sockaddr_un, sun_path) || size > sizeof address ||
        target_read(request->target, arguments[1], &address, size) < 0 || address.sun_family != AF_UNIX ||
        !address.sun_path[0])
        request->operation = OP_CONTINUE;
    snprintf(request->path.text, sizeof request->path.text, "%.*s", (int)sizeof address.sun_path,
             address.sun_path);
    return 0;
}

static int read_value(struct request *request, uint64_t address, uint64_t size)
{
    if (size > XATTR_SIZE_MAX)
        return -E2BIG;
    request->number = size;
    request->value = must_allocate(size + 1, 1);
    return size ? target_read(request->target, address, request->value, size) : 0;
}

static int read_other(struct request *request, char kind, uint64_t address)
{
    const int result = target_read_text(request->target, address, request->other.text,
                                        kind == 'n' ? XATTR_NAME_MAX + 1 : PATH_MAX);

    if (kind == 'n')
        return result == -ENAMETOOLONG ? -ERANGE : result;
    return result == 0 && !request->other.text[0] ? -ENOENT : result;
}

static int read_argument(struct reading *reading, char kind, const __u64 *argument)
{
    struct request *request = reading->request;

    switch (kind) {
    case 'f':
        reading->allows_empty_path = true;
        return (request->path.dir = (int)*argument) < 0 ? -EBADF : 0;
    case 'd':
    case 'D':
        (kind == 'd' ? &request->path : &request->other)->dir = (int)*argument;
        return 0;
    case 'p':
        /* futimens is utimensat without a path. */
        if (!*argument && request->operation == OP_UTIMES && request->path.dir != AT_FDCWD) {
            reading->allows_empty_path = true;
            return 0;
        }
        return target_read_text(request->target, *argument, request->path.text, PATH_MAX);
    case 'P':
    case 't':
    case 'n':
        return read_other(request, kind, *argument);
    case 'm':
        request->mode = (mode_t)*argument & (S_IFMT | ALLPERMS);
        return 0;
    case 'o':
        request->flags = (int)*argument;
        return 0;
    case 'l':
        request->number = *argument;
        return 0;
    case 'u':
    case 'g':
        *(kind == 'u' ? &request->owner : &request->group) = (uint32_t)*argument;
        return 0;
    case 'a':
        return read_at_flags(reading, (int)*argument);
    case 'v':
        return read_value(request, argument[0], argument[1]);
    case 'h':
        return read_how(reading, argument[0], argument[1]);
    case 's':
        return read_address(request, argument);
    case '-':
        return 0;
    default:
        return read_times(request, kind, *argument);
    }
}

static int finish_open(struct reading *reading)
{
    struct request *request = reading->request;
    const int flags = request->flags;

    if (flags & O_PATH || !(flags & (O_ACCMODE | O_CREAT | O_TRUNC))) {
        request->operation = OP_CONTINUE;
        return 0;
    }
    if ((flags & O_CREAT) && (flags & O_DIRECTORY))
        return -EINVAL;
    request->path.follows = !(flags & O_NOFOLLOW) && !((flags & O_CREAT) && (flags & O_EXCL));
    request->mode &= flags & (O_CREAT | O_TMPFILE) ? ALLPERMS : 0;
    if (!reading->resolve)
        return 0;

    const int result = target_apply_resolve_flags(
        request->target, request->path.dir, request->path.text,
        text_ends_with(request->path.text, "/") ? !(flags & O_CREAT) : request->path.follows,
        reading->resolve);

    request->path.follows = false;
    return result;
}

int request_read(const struct seccomp_notif *notification, struct request *ret)
{
    const struct call *call = CALLS;
    struct reading reading = {ret};

    ret->value = NULL;
    while (call < CALLS + ARRAY_COUNT(CALLS) && call->number != notification->data.nr)
        call++;
    if (call == CALLS + ARRAY_COUNT(CALLS))
        return -ENOSYS;
    ret->operation = call->operation;
    ret->target = (pid_t)notification->pid;
    ret->path.dir = ret->other.dir = AT_FDCWD;
    ret->path.text[0] = ret->other.text[0] = '\0';
    ret->path.follows = call->follows;
    ret->other.follows = false;
    ret->flags = call->flags;
    ret->mode = 0;
    for (size_t i = 0; call->arguments[i]; i++) {
        const int result = read_argument(&reading, call->arguments[i], &notification->data.args[i]);

        if (result < 0)
            return result;
    }
    if (ret->operation > OP_UMASK && !ret->path.text[0] && !reading.allows_empty_path)
        return -ENOENT;
    return ret->operation == OP_OPEN ? finish_open(&reading) : 0;
}
