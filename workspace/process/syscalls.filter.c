/* The system calls left to postern-workspace. Any other fails with ENOSYS. Run at build time. */
#include <errno.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "common/filter_export.h"

static const struct filter_rule rules[] = {
    {"open openat openat2 close read pread64 write pwrite64 writev lseek sendfile fcntl flock dup getdents64 "
     "stat lstat fstat newfstatat statx fstatfs access faccessat faccessat2 readlink readlinkat fchdir getcwd "
     "memfd_create listxattr flistxattr getxattr fgetxattr name_to_handle_at",
     "read and copy files"},
    {"mkdirat mknodat symlinkat linkat unlink unlinkat rename renameat renameat2 ftruncate fallocate "
     "chmod fchmod fchmodat fchownat utimensat setxattr fsetxattr removexattr umask fsync syncfs",
     "change them"},
    {"ioctl", "seccomp notifications", 1, {{1, SCMP_CMP_MASKED_EQ, 0xff00, '!' << 8}}},
    {"ioctl", "reflinks", 1, {EQUAL(1, FICLONE)}},
    {"ioctl", "whether output is a terminal", 1, {EQUAL(1, TCGETS)}},
    {"inotify_init1 inotify_add_watch inotify_rm_watch", "hear of new secrets"},
    {"poll ppoll sendto sendmsg recvfrom recvmsg", "talk on the descriptors that it was given"},
    {"brk mmap mprotect mremap munmap madvise futex", "memory, and loading libgit2"},
    {"clock_gettime getrandom getpid gettid getuid geteuid getgid getegid sysinfo rt_sigaction "
     "rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit_group",
     "the C library"},
    {0},
};

static const struct filter_rule helper_rules[] = {
    {"landlock_create_ruleset landlock_add_rule landlock_restrict_self",
     "give up the paths that it won't need"},
    {"prctl", "the same", 1, {EQUAL(0, PR_SET_NO_NEW_PRIVS)}},
    {"clone", "threads, to search many folders", 1, {ONLY_A_THREAD}},
    {"set_robust_list rseq sched_getaffinity sched_yield exit", "the same"},
    {0},
};

static const struct filter_rule broker_rules[] = {
    {"process_vm_readv process_vm_writev pidfd_open pidfd_getfd", "reach a command's arguments"},
    {"sched_getaffinity sched_setaffinity getcpu", "hand a descriptor over on one processor"},
    {"bind connect getsockopt", "use a command's socket; the broker can make none"},
    {0},
};

static int print_filter(const char *name, const struct filter_rule *more)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

    return seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0 || filter_allow(filter, rules) ||
           filter_allow(filter, more) || filter_export(filter, name);
}

int main(void)
{
    return print_filter("workspace_filter", helper_rules) || print_filter("broker_filter", broker_rules);
}
