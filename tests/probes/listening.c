/* usage: listening [--kill N] COMMAND [ARG...]
 * Runs a command under a seccomp listener, as WSL 2 and LXD do. It hears the calls that change files, and
 * lets them continue. With --kill, the process that makes the Nth is killed first, and the status is then
 * 137. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define HEAR(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

static struct sock_filter program[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    HEAR(write),
    HEAR(writev),
    HEAR(pwrite64),
    HEAR(copy_file_range),
    HEAR(ftruncate),
    HEAR(renameat),
    HEAR(renameat2),
    HEAR(unlinkat),
    HEAR(linkat),
    HEAR(symlinkat),
    HEAR(mkdirat),
    HEAR(fchmodat),
    HEAR(utimensat),
#ifdef SYS_rename
    HEAR(rename),
    HEAR(chmod),
#endif
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static int listener = -1;
static pid_t child;

/* A filter binds only the thread that installs it, so the other one can answer. */
static void *start(void *argv)
{
    const struct sock_fprog filter = {sizeof program / sizeof *program, program};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        listener =
            (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    if (listener >= 0 && (child = fork()) == 0) {
        execvp(*(char **)argv, argv);
        _exit(99);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const int kills = argc > 3 && strcmp(argv[1], "--kill") == 0;
    long left = kills ? strtol(argv[2], NULL, 10) : -1;
    pthread_t thread;
    int status = 0;

    if (argc < 2 || pthread_create(&thread, NULL, start, argv + (kills ? 3 : 1)) != 0 ||
        pthread_join(thread, NULL) != 0 || child <= 0) {
        (void)fputs("listening: the command did not start\n", stderr);
        return 99;
    }

    /* Older kernels end the listener only once the command has been reaped. */
    struct pollfd waits[] = {{listener, POLLIN}, {(int)syscall(SYS_pidfd_open, child, 0), POLLIN}};

    while ((waits[0].fd >= 0 || waits[1].fd >= 0) && poll(waits, 2, -1) > 0) {
        struct seccomp_notif call = {0};

        if (waits[1].revents && waitpid(child, &status, 0) == child)
            waits[1].fd = -1;
        if (waits[0].revents & POLLHUP)
            waits[0].fd = -1;
        if (!(waits[0].revents & POLLIN) || ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
            continue;
        if (--left == 0)
            kill((pid_t)call.pid, SIGKILL);
        else
            ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
                  &(struct seccomp_notif_resp){.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
    if (kills && left <= 0)
        return 128 + SIGKILL;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
