/* usage: try_syscall
 * Makes each system call that a sandbox refuses, and prints "NAME ERRNO", or "NAME ok", a line for each.
 * Those that could change the machine get arguments that the kernel rejects, so this is safe outside, even as
 * root.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOWHERE ((long)"/no/such/path")
#define HIGH_BITS (1L << 32)

static long call_as_i386(void)
{
    long result = -ENOSYS;

#ifdef __x86_64__
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(20) : "r8", "r9", "r10", "r11", "memory"); /* getpid */
#endif
    errno = (int)-result;
    return result < 0 ? -1 : result;
}

int main(void)
{
    const struct {
        const char *name;
        long number, arguments[5];
    } attempts[] = {
        {"unshare-user", SYS_unshare, {CLONE_NEWUSER}},
        {"unshare-mount", SYS_unshare, {CLONE_NEWNS}},
        {"unshare-network", SYS_unshare, {CLONE_NEWNET}},
        {"clone-user", SYS_clone, {CLONE_NEWUSER | CLONE_FS}},
        {"clone3", SYS_clone3, {0}},
        {"setns", SYS_setns, {-1}},
        {"chroot", SYS_chroot, {NOWHERE}},
        {"mount", SYS_mount, {0, NOWHERE}},
        {"umount", SYS_umount2, {NOWHERE}},
        {"open_tree", SYS_open_tree, {AT_FDCWD, NOWHERE}},
        {"fsopen", SYS_fsopen, {0}},
        {"file-handle", SYS_name_to_handle_at, {AT_FDCWD, NOWHERE}},
        {"bpf", SYS_bpf, {-1}},
        {"keyctl", SYS_keyctl, {-1}},
        {"add_key", SYS_add_key, {0}},
        {"io_uring", SYS_io_uring_setup, {0}},
        {"userfaultfd", SYS_userfaultfd, {-1}},
        {"perf", SYS_perf_event_open, {0, 0, 0, 0, -1}},
        {"module", SYS_finit_module, {-1}},
        {"kexec", SYS_kexec_load, {0, 0, 0, -1}},
        {"clock", SYS_clock_settime, {1000}},
        {"terminal-input", SYS_ioctl, {-1, TIOCSTI}},
        {"terminal-input-high-bits", SYS_ioctl, {-1, TIOCSTI | HIGH_BITS}},
        {"console-paste", SYS_ioctl, {-1, TIOCLINUX}},
        {"setuid-create", SYS_openat, {AT_FDCWD, NOWHERE, O_CREAT, S_ISUID}},
        {"setuid-tmpfile", SYS_openat, {AT_FDCWD, NOWHERE, O_TMPFILE | O_RDWR, S_ISUID}},
        {"setuid-mknod", SYS_mknodat, {AT_FDCWD, NOWHERE, S_IFREG | S_ISUID}},
        {"packet-socket", SYS_socket, {AF_PACKET, -1}},
        {"vsock", SYS_socket, {AF_VSOCK, -1}},
        {"vsock-high-bits", SYS_socket, {AF_VSOCK | HIGH_BITS, -1}},
        {"crypto-socket", SYS_socket, {AF_ALG, -1}},
        {"early-family", SYS_socket, {AF_X25, -1}},
        {"netfilter-socket", SYS_socket, {AF_NETLINK, -1, NETLINK_NETFILTER}},
        {"starve-init", SYS_prlimit64, {1, -1, 1}},
        {"unlisted", SYS_pidfd_getfd, {-1}},
        {"i386", -1, {0}},
        {"unix-socket", SYS_socket, {AF_UNIX, SOCK_STREAM}},
        {"inet-socket", SYS_socket, {AF_INET, SOCK_STREAM}},
        {"route-socket", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}},
        {"unshare-files", SYS_unshare, {CLONE_FILES}},
    };

    for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++) {
        const long *with = attempts[i].arguments;
        int status = 0;

        if (fork() == 0) {
            const long result = attempts[i].number < 0 ? call_as_i386()
                                                       : syscall(attempts[i].number, with[0], with[1],
                                                                 with[2], with[3], with[4]);

            _exit(result < 0 ? errno : 0);
        }
        wait(&status);
        printf("%s %s\n", attempts[i].name,
               WIFSIGNALED(status) ? "killed"
               : status            ? strerrorname_np(WEXITSTATUS(status))
                                   : "ok");
    }
    return 0;
}
