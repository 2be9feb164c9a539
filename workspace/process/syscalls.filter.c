/* The system calls left to postern-workspace. Any other fails with ENOSYS. Run at build time. */
#include <errno.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/filter_export.h"

static const struct rule {
    const char *why;
    const char *calls;
} rules[] = {
    {"read and copy files",
     "open openat openat2 close read pread64 write pwrite64 writev lseek sendfile fcntl flock dup getdents64 "
     "stat lstat fstat newfstatat statx fstatfs access faccessat faccessat2 readlink readlinkat fchdir getcwd "
     "memfd_create flistxattr fgetxattr"},
    {"change them",
     "mkdirat mknodat symlinkat linkat unlink unlinkat rename renameat renameat2 ftruncate fallocate "
     "chmod fchmod fchmodat fchownat utimensat setxattr fsetxattr removexattr umask syncfs"},
    {"notifications, reflinks, and whether output is a terminal", "ioctl"},
    {"read a command's arguments, and bind its socket", "process_vm_readv pidfd_open pidfd_getfd bind"},
    {"hear of new secrets", "inotify_init1 inotify_add_watch inotify_rm_watch"},
    {"talk on the descriptors that it was given", "poll ppoll sendto sendmsg recvfrom recvmsg"},
    {"memory, and loading libgit2", "brk mmap mprotect mremap munmap madvise futex"},
    {"the C library",
     "clock_gettime getrandom getpid gettid getuid geteuid getgid getegid sysinfo rt_sigaction "
     "rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit_group"},
};

int main(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int failed = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0;

    for (const struct rule *rule = rules; rule < rules + sizeof rules / sizeof *rules && !failed; rule++) {
        char *calls = strdup(rule->calls), *rest = NULL;

        for (char *name = strtok_r(calls, " ", &rest); name && !failed; name = strtok_r(NULL, " ", &rest)) {
            const int number = seccomp_syscall_resolve_name(name);
            const struct scmp_arg_cmp types[] = {{1, SCMP_CMP_MASKED_EQ, 0xff00, '!' << 8},
                                                 {1, SCMP_CMP_EQ, FICLONE},
                                                 {1, SCMP_CMP_EQ, TCGETS}};

            if (strcmp(name, "ioctl") != 0)
                failed = number >= 0 && seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0) < 0;
            for (size_t i = 0; strcmp(name, "ioctl") == 0 && i < sizeof types / sizeof *types; i++)
                failed |= seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, 1, &types[i]) < 0;
        }
        if (failed)
            fprintf(stderr, "could not allow the calls that %s\n", rule->why);
        free(calls);
    }
    failed = failed || filter_export(filter, "workspace_filter");
    seccomp_release(filter);
    return failed;
}
