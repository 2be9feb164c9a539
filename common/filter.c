#include "common/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WAIT_KILLABLE_RECV = 1 << 5 /* Linux 5.19 has it, and older headers don't. */
};

static int load(const struct sock_filter *program, size_t length, unsigned flags, struct error *err)
{
    const struct sock_fprog filter = {.len = (unsigned short)length, .filter = (struct sock_filter *)program};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_set(err, errno, "forbid new privileges");

    const long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);

    return result < 0 ? error_set(err, errno, "load the system call filter") : (int)result;
}

int filter_load(const struct sock_filter *program, size_t length, struct error *err)
{
    return load(program, length, SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH, err);
}

int filter_load_with_listener(const struct sock_filter *program, size_t length, struct error *err)
{
    return load(program, length, SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_RECV, err);
}
