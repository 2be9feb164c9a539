/* The system calls left to the front ends and readers. Any other fails with ENOSYS. Run at build time. */
#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "common/filter_export.h"

#define WRITES (O_ACCMODE | O_CREAT | O_TRUNC)

static const struct filter_rule descriptors[] = {
    {"read write writev lseek close poll ppoll recvmsg sendmsg", "use the descriptors that it has"},
    {"memfd_create", "hand a file's bytes to the agent"},
    {"fcntl", "copy a descriptor", 1, {EQUAL(1, F_DUPFD_CLOEXEC)}},
    {"fcntl", "read its flags", 1, {EQUAL(1, F_GETFL)}},
    {"fcntl",
     "make it non-blocking, but not a source of signals",
     2,
     {EQUAL(1, F_SETFL), WITHOUT(2, O_ASYNC)}},
    {"ioctl", "libuv makes it non-blocking", 1, {EQUAL(1, FIONBIO)}},
    {"ioctl", "the terminal's size", 1, {EQUAL(1, TIOCGWINSZ)}},
    {"ioctl", "the terminal's mode", 1, {EQUAL(1, TCGETS)}},
    {"ioctl", "the same, in newer C libraries", 1, {EQUAL(1, TCGETS2)}},
    {"ioctl", "raw mode", 1, {EQUAL(1, TCSETS)}},
    {"ioctl", "the same, in newer C libraries", 1, {EQUAL(1, TCSETS2)}},
    {"ioctl", "libedit sets the mode of a terminal of its own", 1, {EQUAL(1, TCSETSW)}},
    {"ioctl", "the same, in newer C libraries", 1, {EQUAL(1, TCSETSW2)}},
    {"epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2 pipe2", "the event loop"},
    {"brk mremap munmap madvise", "memory"},
    {"mmap mprotect", "memory, but no new code", 1, {WITHOUT(2, PROT_EXEC)}},
    {"clock_gettime clock_getres getrandom getpid gettid sysinfo futex rt_sigaction rt_sigprocmask rt_sigreturn "
     "sigaltstack restart_syscall exit exit_group",
     "the C library"},
    {0},
};

/* The flags of openat2 lie in memory, where a filter can't see them, so it stays out. */
static const struct filter_rule reading[] = {
    {"openat", "open a file, but only to read it", 1, {WITHOUT(2, WRITES)}},
    {"fstat newfstatat statx access faccessat faccessat2 getdents64 pread64 readlink readlinkat getcwd",
     "look at files"},
    {"fcntl", "whether a log has a writer", 1, {EQUAL(1, F_OFD_GETLK)}},
    {"fcntl", "list a folder", 1, {EQUAL(1, F_SETFD)}},
    {0},
};

int main(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

    return filter_allow(filter, descriptors) || filter_export(filter, "descriptors_filter") ||
           filter_allow(filter, reading) || filter_export(filter, "reading_filter");
}
