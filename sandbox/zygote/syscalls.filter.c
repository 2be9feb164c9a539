/* sandbox/zygote/syscalls.filter.c: the system calls that a command may make. Run at build time.
 *
 * An init loads the allow-list while it waits for its call. A system call that no row names fails with
 * ENOSYS, as on an older kernel, and so does every call of a foreign ABI.
 * The refusals come last. They take away some arguments, and the calls that the init needed for building.
 * They come in one form for each set of things that a call's listener may watch.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/filter_export.h"
#include "common/memory.h"
#include "sandbox/zygote/filters.h"
#include "sandbox/zygote/number_filter.h"

#define ALLOW SCMP_ACT_ALLOW
#define REFUSE SCMP_ACT_ERRNO(EPERM)
#define ABSENT SCMP_ACT_ERRNO(ENOSYS)
#define BROKER SCMP_ACT_NOTIFY
#define UNSUPPORTED SCMP_ACT_ERRNO(EOPNOTSUPP)
#define NO_FAMILY SCMP_ACT_ERRNO(EAFNOSUPPORT)

#define HAS(argument, bits) \
    { \
        argument, SCMP_CMP_MASKED_EQ, bits, bits \
    }
#define IS(argument, value) \
    { \
        argument, SCMP_CMP_MASKED_EQ, 0xffffffff, value \
    } /* The kernel reads 32 bits. */
#define IS_NOT(argument, value) \
    { \
        argument, SCMP_CMP_NE, value \
    }
#define ABOVE(argument, value) \
    { \
        argument, SCMP_CMP_GT, value \
    }

#define BUILDING_CALLS "open_tree move_mount mount_setattr fsopen fsconfig fsmount pivot_root umount2"
#define TMPFILE_BIT (O_TMPFILE & ~O_DIRECTORY)

struct rule {
    uint32_t action;
    const char *why;
    const char *calls;
    struct scmp_arg_cmp when[2];
};

static const struct rule allow_list[] = {
    {ALLOW, "use descriptors that it has",
     "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup dup2 "
     "dup3 fcntl flock ioctl pipe pipe2 sendfile splice tee vmsplice copy_file_range"},
    {ALLOW, "find and open files; the view and Landlock say which",
     "open openat creat access faccessat faccessat2 stat lstat fstat newfstatat statx statfs fstatfs getdents "
     "getdents64 readlink readlinkat getcwd chdir fchdir"},
    {ALLOW, "change files where the view is writable",
     "mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat mknod mknodat "
     "truncate ftruncate fallocate chmod fchmod fchmodat chown fchown lchown fchownat umask utime utimes "
     "futimesat utimensat"},
    {ALLOW, "archivers copy extended attributes",
     "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr "
     "lremovexattr fremovexattr"},
    {ALLOW, "databases flush, advise and queue their writes",
     "sync syncfs fsync fdatasync sync_file_range fadvise64 readahead io_setup io_destroy io_submit io_cancel "
     "io_getevents io_pgetevents"},
    {ALLOW, "build tools watch files", "inotify_init inotify_init1 inotify_add_watch inotify_rm_watch"},
    {ALLOW, "wait for events",
     "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 "
     "eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime"},
    {ALLOW, "manage its own memory",
     "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall "
     "memfd_create membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy mbind "
     "map_shadow_stack mseal"},
    {ALLOW, "start and end processes, within its PID namespace",
     "fork vfork clone unshare execve execveat exit exit_group wait4 waitid pidfd_open getpid getppid gettid "
     "getpgid getpgrp setpgid getsid setsid"},
    {ALLOW, "threads and their locks",
     "futex futex_waitv futex_wait futex_wake futex_requeue set_robust_list get_robust_list set_tid_address rseq "
     "arch_prctl riscv_flush_icache riscv_hwprobe"},
    {ALLOW, "signals, which can't leave the PID namespace",
     "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend "
     "rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack sigreturn pause restart_syscall"},
    {ALLOW, "read clocks, and sleep",
     "time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm getitimer setitimer "
     "timer_create timer_settime timer_gettime timer_getoverrun timer_delete"},
    {ALLOW, "ids; only one is mapped, and there is no capability to gain",
     "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid setresuid "
     "setresgid setfsuid setfsgid setgroups capget capset"},
    {ALLOW, "scheduling and limits, which it can only lower",
     "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getscheduler "
     "sched_setscheduler sched_getattr sched_setattr sched_get_priority_min sched_get_priority_max "
     "sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set getrlimit setrlimit prlimit64 getrusage"},
    {ALLOW, "learn about the machine", "uname sysinfo getcpu getrandom"},
    {ALLOW, "sockets, in a namespace that has only loopback",
     "socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
     "send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg"},
    {ALLOW, "System V and POSIX IPC, in a namespace of its own",
     "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink "
     "mq_timedsend mq_timedreceive mq_notify mq_getsetattr"},
    {ALLOW, "debuggers and sanitizers, within one call",
     "ptrace process_vm_readv process_vm_writev personality prctl"},
    {ALLOW, "confine itself further",
     "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self"},

    {ALLOW, "the init builds the view; refused below", BUILDING_CALLS " setns openat2"},

    {ABSENT, "a filter can't read its flags; callers fall back on clone", "clone3"},
    {ABSENT, "too new for a rule on its mode; callers fall back on fchmodat", "fchmodat2"},
    {REFUSE, "the view is fixed", "chroot mount fspick"},
    {REFUSE, "a handle opens a file without its path", "name_to_handle_at open_by_handle_at"},
    {REFUSE, "runs programs in the kernel", "bpf"},
    {REFUSE, "keyrings are shared with the host", "add_key request_key keyctl"},
    {REFUSE, "its operations pass no filter", "io_uring_setup io_uring_enter io_uring_register"},
    {REFUSE, "lets an exploit pause the kernel", "userfaultfd"},
    {REFUSE, "watches the kernel and other processes", "perf_event_open fanotify_init syslog"},
    {REFUSE, "loads code into the kernel",
     "init_module finit_module delete_module kexec_load kexec_file_load"},
    {REFUSE, "administers the machine",
     "reboot swapon swapoff acct quotactl settimeofday clock_settime clock_adjtime adjtimex sethostname "
     "setdomainname iopl ioperm vhangup"},
};

static const struct rule refusals[] = {
    {REFUSE, "the view is fixed from now on", BUILDING_CALLS},

    {REFUSE, "no other namespace", "setns"},

    {REFUSE, "types into a terminal", "ioctl", {IS(1, TIOCSTI)}},
    {REFUSE, "pastes into a console", "ioctl", {IS(1, TIOCLINUX)}},
    {REFUSE,
     "the init watches the call's limits, and must not be starved",
     "prlimit64",
     {IS(0, 1), IS_NOT(2, 0)}},

    {NO_FAMILY, "packet, vsock, crypto and the other late families", "socket", {ABOVE(0, AF_NETLINK)}},
    {NO_FAMILY,
     "netlink is for listing addresses and routes",
     "socket",
     {IS(0, AF_NETLINK), IS_NOT(2, NETLINK_ROUTE)}},
    {NO_FAMILY, "only Unix sockets need to come in pairs", "socketpair", {IS_NOT(0, AF_UNIX)}},
};

/* With a listener these go there instead, so that the refusal can be explained. */
static const struct rule namespaces[] = {
    {REFUSE, "a user namespace brings capabilities", "clone unshare", {HAS(0, CLONE_NEWUSER)}},
    {REFUSE, "no new mount namespace", "clone unshare", {HAS(0, CLONE_NEWNS)}},
    {REFUSE, "no new network namespace", "clone unshare", {HAS(0, CLONE_NEWNET)}},
    {REFUSE, "no new PID namespace", "clone unshare", {HAS(0, CLONE_NEWPID)}},
    {REFUSE, "no new IPC namespace", "clone unshare", {HAS(0, CLONE_NEWIPC)}},
    {REFUSE, "no new UTS namespace", "clone unshare", {HAS(0, CLONE_NEWUTS)}},
    {REFUSE, "no new cgroup namespace", "clone unshare", {HAS(0, CLONE_NEWCGROUP)}},
    {REFUSE, "no new time namespace", "unshare", {HAS(0, CLONE_NEWTIME)}},
};

/* common/activity.c reads these calls. */
static const struct rule programs[] = {
    {BROKER, "counting programs", "execve", {IS_NOT(2, PLACEHOLDER_EXEC_KEY)}},
    {BROKER, "counting programs", "execveat"},
    {SCMP_ACT_ERRNO(EBUSY),
     "a listener of its own would answer in a dead broker's place",
     "seccomp",
     {HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)}},
};

/* workspace/broker/sockets.c reads these calls. */
static const struct rule sockets[] = {
    {BROKER, "these can name a Unix socket", "connect sendmmsg"},
    {BROKER, "so can this, with an address", "sendto", {IS_NOT(4, 0)}},
    {BROKER, "its address lies where no filter can read it", "sendmsg", {IS_NOT(3, PLACEHOLDER_MESSAGE_KEY)}},
    {BROKER,
     "another process could then swap a descriptor",
     "clone",
     {{0, SCMP_CMP_MASKED_EQ, CLONE_FILES | CLONE_THREAD, CLONE_FILES}}},
};

static const struct rule no_openat2[] = {
    {ABSENT, "a filter can't read its flags and mode; callers fall back on openat", "openat2"},
};

static const struct rule without_broker[] = {
    {REFUSE, "a setuid file would outlive the sandbox", "chmod fchmod creat mknod", {HAS(1, S_ISUID)}},
    {REFUSE, "so would a setgid one", "chmod fchmod creat mknod", {HAS(1, S_ISGID)}},
    {REFUSE, "setuid, relative to a folder", "fchmodat mknodat", {HAS(2, S_ISUID)}},
    {REFUSE, "setgid, relative to a folder", "fchmodat mknodat", {HAS(2, S_ISGID)}},
    {REFUSE, "setuid from birth", "open", {HAS(1, O_CREAT), HAS(2, S_ISUID)}},
    {REFUSE, "setgid from birth", "open", {HAS(1, O_CREAT), HAS(2, S_ISGID)}},
    {REFUSE, "setuid, to be linked later", "open", {HAS(1, TMPFILE_BIT), HAS(2, S_ISUID)}},
    {REFUSE, "setgid, to be linked later", "open", {HAS(1, TMPFILE_BIT), HAS(2, S_ISGID)}},
    {REFUSE, "setuid from birth", "openat", {HAS(2, O_CREAT), HAS(3, S_ISUID)}},
    {REFUSE, "setgid from birth", "openat", {HAS(2, O_CREAT), HAS(3, S_ISGID)}},
    {REFUSE, "setuid, to be linked later", "openat", {HAS(2, TMPFILE_BIT), HAS(3, S_ISUID)}},
    {REFUSE, "setgid, to be linked later", "openat", {HAS(2, TMPFILE_BIT), HAS(3, S_ISGID)}},
};

/* workspace/broker/request.c reads these calls. */
static const struct rule with_broker[] = {
    {BROKER, "opening to write", "open", {HAS(1, O_WRONLY)}},
    {BROKER, "opening to write", "open", {HAS(1, O_RDWR)}},
    {BROKER, "opening to write", "open", {HAS(1, O_CREAT)}},
    {BROKER, "opening to write", "open", {HAS(1, O_TRUNC)}},
    {BROKER, "opening to write", "openat", {HAS(2, O_WRONLY)}},
    {BROKER, "opening to write", "openat", {HAS(2, O_RDWR)}},
    {BROKER, "opening to write", "openat", {HAS(2, O_CREAT)}},
    {BROKER, "opening to write", "openat", {HAS(2, O_TRUNC)}},
    {BROKER, "making and removing names",
     "openat2 creat mkdir mkdirat mknod mknodat symlink symlinkat bind unlink unlinkat rmdir rename renameat "
     "renameat2 link linkat umask"},
    {BROKER, "what Landlock does not guard",
     "truncate chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat setxattr "
     "lsetxattr fsetxattr removexattr lremovexattr fremovexattr"},

    /* These change a file through a descriptor that is open only for reading. */
    {UNSUPPORTED, "file flags", "ioctl", {IS(1, FS_IOC_SETFLAGS)}},
    {UNSUPPORTED, "file flags", "ioctl", {IS(1, FS_IOC_FSSETXATTR)}},
    {UNSUPPORTED, "sealing a file", "ioctl", {IS(1, FS_IOC_ENABLE_VERITY)}},
    {UNSUPPORTED, "encrypting a folder", "ioctl", {IS(1, FS_IOC_SET_ENCRYPTION_POLICY)}},
    {UNSUPPORTED, "subvolumes", "ioctl", {IS(1, BTRFS_IOC_SUBVOL_CREATE)}},
    {UNSUPPORTED, "subvolumes", "ioctl", {IS(1, BTRFS_IOC_SUBVOL_CREATE_V2)}},
    {UNSUPPORTED, "subvolumes", "ioctl", {IS(1, BTRFS_IOC_SUBVOL_SETFLAGS)}},
    {UNSUPPORTED, "snapshots", "ioctl", {IS(1, BTRFS_IOC_SNAP_CREATE)}},
    {UNSUPPORTED, "snapshots", "ioctl", {IS(1, BTRFS_IOC_SNAP_CREATE_V2)}},
    {UNSUPPORTED, "snapshots", "ioctl", {IS(1, BTRFS_IOC_SNAP_DESTROY)}},
    {UNSUPPORTED, "snapshots", "ioctl", {IS(1, BTRFS_IOC_SNAP_DESTROY_V2)}},
};

static int add_rule(scmp_filter_ctx filter, const struct rule *rule)
{
    const unsigned conditions = (rule->when[0].op != 0) + (rule->when[1].op != 0);
    int result = 0;

    for (struct named_call call = {rule->calls}; result == 0 && named_call_next(&call);)
        if (call.number >= 0) /* One that this machine or this libseccomp lacks stays ENOSYS. */
            result = seccomp_rule_add_array(filter, rule->action, call.number, conditions, rule->when);
    if (result < 0)
        fprintf(stderr, "the rule \"%s\": %s\n", rule->why, strerror(-result));
    return result;
}

static int refuse_early_families(scmp_filter_ctx filter)
{
    for (unsigned family = 0; family < AF_NETLINK; family++) {
        const struct rule rule = {NO_FAMILY, "rarely used kernel code", "socket", {IS(0, family)}};

        if (family != AF_UNIX && family != AF_INET && family != AF_INET6 && add_rule(filter, &rule) < 0)
            return -1;
    }
    return 0;
}

#define ADD(table) add_rules(filter, table, sizeof(table) / sizeof *(table))

static int add_rules(scmp_filter_ctx filter, const struct rule *rules, size_t count)
{
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result = add_rule(filter, &rules[i]);
    return result;
}

static int add_namespaces(scmp_filter_ctx filter, uint32_t action)
{
    int result = 0;

    for (size_t i = 0; i < sizeof namespaces / sizeof *namespaces && result == 0; i++) {
        struct rule rule = namespaces[i];

        rule.action = action;
        result = add_rule(filter, &rule);
    }
    return result;
}

static int add_no_openat2(scmp_filter_ctx filter, UNUSED unsigned watched)
{
    return ADD(no_openat2);
}

static int add_refusals(scmp_filter_ctx filter, unsigned watched)
{
    return ADD(refusals) || refuse_early_families(filter) ||
           add_namespaces(filter, watched ? BROKER : REFUSE) || (watched && ADD(programs)) ||
           (watched & WATCH_SOCKETS && ADD(sockets)) ||
           (watched & WATCH_WRITES ? ADD(with_broker) : ADD(no_openat2) || ADD(without_broker));
}

static int print_filter(const char *name, int (*add)(scmp_filter_ctx, unsigned), unsigned watched)
{
    scmp_filter_ctx filter = seccomp_init(ALLOW);
    const int failed = !filter || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, ABSENT) < 0 ||
                       seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0 || add(filter, watched) ||
                       filter_export(filter, name);

    seccomp_release(filter);
    return failed;
}

static int print_allow_list(void)
{
    enum verdict verdicts[NUMBER_COUNT] = {VERDICT_ABSENT};

    for (const struct rule *rule = allow_list; rule < allow_list + ARRAY_COUNT(allow_list); rule++)
        if (rule->when[0].op || !verdicts_set(verdicts, rule->calls, rule->action))
            return 1;
    return verdicts_export(verdicts, "allow_list_filter");
}

/* Nothing loads this one. A test holds the allow-list to it. */
static int print_reference(void)
{
    scmp_filter_ctx filter = seccomp_init(ABSENT);
    int failed = !filter || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, ABSENT) < 0;

    for (const struct rule *rule = allow_list; rule < allow_list + ARRAY_COUNT(allow_list); rule++)
        failed = failed || (rule->action != ABSENT && add_rule(filter, rule) < 0);
    return failed || filter_export(filter, "allow_list_by_libseccomp");
}

int main(void)
{
    seccomp_api_set(5); /* The machine that builds may be older than the one that runs. */
    return print_allow_list() || print_reference() || print_filter("no_openat2_filter", add_no_openat2, 0) ||
           print_filter("refusals_filter", add_refusals, 0) ||
           print_filter("programs_filter", add_refusals, WATCH_PROGRAMS) ||
           print_filter("writes_filter", add_refusals, WATCH_WRITES) ||
           print_filter("sockets_filter", add_refusals, WATCH_SOCKETS) ||
           print_filter("writes_and_sockets_filter", add_refusals, WATCH_WRITES | WATCH_SOCKETS);
}
