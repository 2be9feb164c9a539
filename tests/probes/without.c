/* usage: without FEATURE COMMAND [ARG...]
 * Runs a command as if the kernel lacked or withheld a feature. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct feature {
    const char *name;
    unsigned call, error;
    unsigned argument, mask, value;
} features[] = {
    {"landlock", SYS_landlock_create_ruleset, ENOSYS},
    {"killable_wait", SYS_seccomp, EINVAL, 1, 1 << 5, 1 << 5}, /* As before Linux 5.19. */
    {"nftables", SYS_socket, EPROTONOSUPPORT, 2, ~0U, NETLINK_NETFILTER},
    {"namespaces", SYS_unshare, EPERM},
    {"mounts", SYS_mount, EPERM},
    {"mount_setattr", SYS_mount_setattr, ENOSYS},
};

static int withhold(const struct feature *feature)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature->call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * feature->argument),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, feature->mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature->value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | feature->error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof program / sizeof *program, program};

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -1
                                                      : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 2 && i < sizeof features / sizeof *features; i++)
        if (strcmp(features[i].name, argv[1]) == 0 && withhold(&features[i]) == 0)
            execvp(argv[2], argv + 2);
    perror("without");
    return 99;
}
