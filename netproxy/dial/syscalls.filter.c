/* The system calls left to postern-dial, and to the name services that the C library loads into it. Any other
 * fails with ENOSYS. */
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/ioctl.h>

#include "common/filter_export.h"

static const struct filter_rule rules[] = {
    {"socket socketpair connect bind shutdown getsockname getpeername getsockopt setsockopt", "dial"},
    {"read readv pread64 write writev lseek close sendto sendmsg sendmmsg recvfrom recvmsg", "talk"},
    {"poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd2 pipe2 "
     "timerfd_create timerfd_settime nanosleep clock_nanosleep",
     "wait"},
    {"openat", "open a file, but only to read it", 1, {WITHOUT(2, O_ACCMODE | O_CREAT | O_TRUNC)}},
    {"fstat newfstatat statx fstatfs access faccessat faccessat2 getdents64 readlink readlinkat",
     "look at files"},
    {"fcntl", "read a descriptor's flags", 1, {EQUAL(1, F_GETFL)}},
    {"fcntl", "the same", 1, {EQUAL(1, F_GETFD)}},
    {"fcntl", "set them", 1, {EQUAL(1, F_SETFD)}},
    {"fcntl", "the same, but not for signals", 2, {EQUAL(1, F_SETFL), WITHOUT(2, O_ASYNC)}},
    {"fcntl", "copy a descriptor", 1, {EQUAL(1, F_DUPFD_CLOEXEC)}},
    {"ioctl", "libuv makes a socket non-blocking", 1, {EQUAL(1, FIONBIO)}},
    {"ioctl", "the size of a name server's answer", 1, {EQUAL(1, FIONREAD)}},
    {"ioctl", "the interface that a name server's address names", 1, {EQUAL(1, SIOCGIFINDEX)}},
    {"clone", "a thread for each look-up", 1, {ONLY_A_THREAD}},
    {"brk mmap mprotect mremap munmap madvise", "memory, and a name service's code"},
    {"futex rseq set_robust_list sched_yield sched_getaffinity exit exit_group restart_syscall rt_sigaction "
     "rt_sigprocmask rt_sigreturn sigaltstack clock_gettime clock_getres getrandom getpid gettid getuid geteuid "
     "getgid getegid uname sysinfo",
     "the C library"},
    {0},
};

int main(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

    return filter_allow(filter, rules) || filter_export(filter, "dial_filter");
}
