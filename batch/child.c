#include "batch/child.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/status.h"

enum {
    GRACE_MS = 3000, /* From SIGTERM to SIGKILL. */
    HELPERS_WAIT_S = 2,
};

enum slot {
    OUTPUT,
    ERRORS,
    STOP,
    ENDED,
    SLOT_COUNT,
};

static void stop_signals(sigset_t *ret)
{
    struct sigaction hangup;

    sigemptyset(ret);
    sigaddset(ret, SIGINT);
    sigaddset(ret, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* As under nohup. */
        sigaddset(ret, SIGHUP);
}

void signals_block(sigset_t *ret)
{
    signal(SIGCHLD, SIG_DFL);
    stop_signals(ret);
    sigaddset(ret, SIGCHLD);
    sigprocmask(SIG_BLOCK, ret, NULL);
}

static bool stop_is_pending(void)
{
    sigset_t stops, pending;

    stop_signals(&stops);
    sigpending(&pending);
    sigandset(&pending, &pending, &stops);
    return !sigisemptyset(&pending);
}

static _Noreturn void become_postern(const struct strings *arguments, const int streams[3], pid_t parent)
{
    scoped_text beside_helpers = libexec_path("../../bin/postern");
    scoped_strings argv = {0};
    sigset_t none;

    strings_add(&argv, "postern");
    strings_add_all(&argv, arguments);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(streams[fd], fd);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        execv(beside_helpers, argv.items);
    tell_user("start %s: %s", beside_helpers, strerror(errno));
    _exit(EXIT_NOTHING_RAN);
}

/* Fills the slots of the two pipes. */
static pid_t start(const struct child *child, struct pollfd *slots, struct error *err)
{
    const char *text = child->input ? child->input : "";
    scoped_fd input = memfd_create("input", MFD_CLOEXEC);
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    const bool is_ready = input >= 0 && pwrite(input, text, strlen(text), 0) == (ssize_t)strlen(text) &&
                          pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
                          prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    const pid_t parent = getpid(), pid = is_ready ? fork() : -1;

    if (pid == 0)
        become_postern(child->arguments, (int[]){input, output[1], errors[1]}, parent);
    fd_drop(&output[1]);
    fd_drop(&errors[1]);
    slots[OUTPUT].fd = output[0];
    slots[ERRORS].fd = errors[0];
    return pid < 0 ? error_set(err, errno, "start postern") : pid;
}

static void drain(struct pollfd *slot, struct sink *sink)
{
    char bytes[64 * 1024];

    if (!slot->revents)
        return;

    const ssize_t length = read(slot->fd, bytes, sizeof bytes);

    if (length <= 0) {
        fd_drop(&slot->fd);
    } else if (sink && !sink->failure) {
        const size_t kept = (size_t)length < sink->room ? (size_t)length : sink->room;

        sink->room -= kept;
        sink->was_cut |= kept < (size_t)length;
        sink->failure = -fd_write_all(sink->fd, bytes, kept);
    }
}

/* The stop signal is never read, so that it stays pending for whatever would run next. */
static int follow(const struct child *child, pid_t pid, struct pollfd *slots)
{
    uint64_t kill_at = 0;
    int status = 0;

    while (slots[OUTPUT].fd >= 0 || slots[ERRORS].fd >= 0 || slots[ENDED].fd >= 0) {
        const int ready = poll(slots, SLOT_COUNT, slots[ENDED].fd < 0 ? 0 : kill_at ? GRACE_MS / 10 : -1);

        if (ready == 0 && slots[ENDED].fd < 0)
            break;
        if (ready < 0)
            continue;
        drain(&slots[OUTPUT], child->output);
        drain(&slots[ERRORS], child->errors);
        if (slots[ENDED].revents)
            fd_drop(&slots[ENDED].fd);
        if (slots[STOP].revents) {
            fd_drop(&slots[STOP].fd);
            kill(pid, SIGTERM);
            kill_at = clock_steady_ms() + GRACE_MS;
        }
        if (kill_at && clock_steady_ms() > kill_at)
            kill(pid, SIGKILL);
    }
    waitpid(pid, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int run(const struct child *child, bool can_be_stopped, struct error *err)
{
    struct pollfd slots[SLOT_COUNT] = {{-1, POLLIN}, {-1, POLLIN}, {-1, POLLIN}, {-1, POLLIN}};
    sigset_t stops;

    stop_signals(&stops);

    const pid_t pid = start(child, slots, err);
    int result = pid;

    if (pid > 0 && ((slots[ENDED].fd = (int)syscall(SYS_pidfd_open, pid, 0)) < 0 ||
                    (can_be_stopped && (slots[STOP].fd = signalfd(-1, &stops, SFD_CLOEXEC)) < 0))) {
        result = error_set(err, errno, "watch postern");
        kill(pid, SIGKILL);
    } else if (pid > 0) {
        result = follow(child, pid, slots);
    }
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        fd_drop(&slots[slot].fd);
    return result;
}

int child_run(const struct child *child, struct error *err)
{
    const int status = stop_is_pending() ? 0 : run(child, true, err);

    return stop_is_pending() ? error_say(err, EINTR, "interrupted") : status;
}

int child_run_quietly(const char *const *arguments, struct error *err)
{
    scoped_strings words = {0};

    while (*arguments)
        strings_add(&words, *arguments++);
    return run(&(struct child){&words}, false, err);
}

/* The wait is bounded, because a hook may have left a daemon. */
void child_await_helpers(void)
{
    sigset_t ended;
    pid_t reaped;

    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0)
        if (reaped == 0 && sigtimedwait(&ended, NULL, &(struct timespec){HELPERS_WAIT_S}) < 0)
            return;
}
