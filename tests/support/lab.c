#include "tests/support/lab.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/fd.h"
#include "common/file.h"

enum {
    SCRATCH_UID = 4242,
    SCRIPT_MS = 120000
};

#define FORMATTED(format) \
    __extension__({ \
        va_list arguments; \
        va_start(arguments, format); \
        char *text = text_vformat(format, arguments); \
        va_end(arguments); \
        text; \
    })

struct lab lab;

static struct process *anchor; /* Holds the namespaces; its child is the lab's PID 1. */
static struct strings variables;

void __lsan_disable(void) __attribute__((weak));

static int open_namespace(const char *name)
{
    const int fd = open(text_format("/proc/%d/ns/%s", anchor->pid, name), O_RDONLY | O_CLOEXEC);

    cr_assert_geq(fd, 0, "the lab is gone");
    return fd;
}

/* Forks into the lab's PID namespace, and the child joins the other two. */
static pid_t fork_inside(void)
{
    scoped_fd own = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    scoped_fd processes = open_namespace("pid_for_children");
    scoped_fd network = open_namespace("net");
    scoped_fd mounts = open_namespace("mnt");

    cr_assert_eq(setns(processes, 0), 0, "enter the lab: %s", strerror(errno));

    const pid_t pid = fork();

    if (pid == 0 && (setns(network, 0) < 0 || setns(mounts, 0) < 0 || chdir(lab.workspace) < 0))
        _exit(99);
    if (pid != 0)
        cr_assert_eq(setns(own, 0), 0);
    return pid;
}

static _Noreturn void become_script(const char *script, uid_t uid, int pipes[3][2])
{
    sigset_t none;

    for (int fd = 0; fd < 3; fd++)
        if (fchown(pipes[fd][0], uid, uid) < 0 || dup2(pipes[fd][fd > 0], fd) < 0)
            _exit(99);
    closefrom(3);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(022);
    if (setsid() > 0 && setgroups(0, NULL) == 0 && setgid(uid) == 0 && setuid(uid) == 0)
        execle("/bin/sh", "sh", "-c", script, NULL, variables.items);
    _exit(99);
}

static struct process *start(const char *script, uid_t uid, pid_t (*fork_function)(void))
{
    struct process *process = NEW(struct process);
    int pipes[3][2];

    for (int fd = 0; fd < 3; fd++)
        cr_assert_eq(pipe2(pipes[fd], O_CLOEXEC), 0);
    process->pid = fork_function();
    if (process->pid == 0)
        become_script(script, uid, pipes);
    cr_assert_gt(process->pid, 0, "fork: %s", strerror(errno));
    for (int fd = 0; fd < 3; fd++) {
        process->fds[fd] = pipes[fd][fd == 0];
        close(pipes[fd][fd > 0]);
    }
    return process;
}

/* Reads what is there, waiting until the deadline for something. Returns false once both streams have ended.
 */
static bool collect(struct process *process, uint64_t deadline)
{
    struct pollfd streams[] = {{process->fds[1], POLLIN}, {process->fds[2], POLLIN}};
    struct buffer *buffers[] = {&process->out, &process->err};
    const uint64_t now = clock_steady_ms();

    if (process->fds[1] < 0 && process->fds[2] < 0)
        return false;
    cr_assert(now < deadline && poll(streams, 2, (int)(deadline - now)) != 0,
              "a script hangs\nstdout: %s\nstderr: %s", buffer_text(&process->out),
              buffer_text(&process->err));
    for (int i = 0; i < 2; i++) {
        const ssize_t got =
            streams[i].revents ? read(streams[i].fd, buffer_reserve(buffers[i], 65536), 65536) : -1;

        if (got > 0)
            buffer_commit(buffers[i], (size_t)got);
        else if (got == 0)
            fd_drop(&process->fds[i + 1]);
    }
    return true;
}

const char *process_line(struct process *process)
{
    const uint64_t deadline = clock_steady_ms() + SCRIPT_MS;

    do {
        const char *line = buffer_text(&process->out) + process->out_taken, *end = strchr(line, '\n');

        if (end) {
            process->out_taken += (size_t)(end - line) + 1;
            return text_copy_part(line, (size_t)(end - line));
        }
    } while (process->fds[1] >= 0 && collect(process, deadline));
    return NULL;
}

void process_send(struct process *process, const char *format, ...)
{
    const char *text = FORMATTED(format);

    cr_assert_eq(fd_write_all(process->fds[0], text, strlen(text)), 0, "the script has closed its input");
}

struct outcome process_finish(struct process *process)
{
    const uint64_t deadline = clock_steady_ms() + SCRIPT_MS;
    int status = 0;

    fd_drop(&process->fds[0]);
    while (collect(process, deadline))
        continue;
    cr_assert_eq(waitpid(process->pid, &status, 0), process->pid);
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                            buffer_text(&process->out), buffer_text(&process->err)};
}

struct process *lab_start(const char *format, ...)
{
    return start(FORMATTED(format), lab.uid, fork_inside);
}

struct process *lab_root_start(const char *format, ...)
{
    return start(FORMATTED(format), 0, fork_inside);
}

struct outcome lab_sh(const char *format, ...)
{
    return process_finish(lab_start("%s", FORMATTED(format)));
}

struct outcome lab_root_sh(const char *format, ...)
{
    return process_finish(lab_root_start("%s", FORMATTED(format)));
}

const char *lab_must(const char *format, ...)
{
    const char *script = FORMATTED(format);
    const struct outcome outcome = lab_sh("%s", script);

    cr_assert_eq(outcome.status, 0, "status %d from: %s\nstdout: %s\nstderr: %s", outcome.status, script,
                 outcome.out, outcome.err);
    return outcome.out;
}

void lab_expect(const char *out, const char *format, ...)
{
    const char *script = FORMATTED(format);
    const struct outcome outcome = lab_sh("%s", script);

    cr_assert(outcome.status == 0 && text_equal(outcome.out, out),
              "status %d from: %s\nwanted: %s\nstdout: %s\nstderr: %s", outcome.status, script, out,
              outcome.out, outcome.err);
}

void lab_setenv(const char *name, const char *value)
{
    char *setting = text_format("%s=%s", name, value);

    for (size_t i = 0; i < variables.count; i++)
        if (strncmp(variables.items[i], setting, strlen(name) + 1) == 0) {
            variables.items[i] = setting;
            return;
        }
    strings_add_owned(&variables, setting);
}

static void expect_ready(struct process *process)
{
    if (!text_equal(process_line(process), "ready"))
        cr_assert_fail("the lab did not start: %s", process_finish(process).err);
}

static void choose_folders(uid_t uid)
{
    const char *scratch = getenv("POSTERN_TEST_SCRATCH");

    cr_assert(scratch, "run the tests with `make test`");
    lab = (struct lab){.folder = mkdtemp(text_format("%s/XXXXXX", scratch)),
                       .source = getenv("POSTERN_TEST_SOURCE"),
                       .build = getenv("POSTERN_TEST_BUILD"),
                       .uid = uid};
    cr_assert(lab.folder && chmod(lab.folder, 01777) == 0);
    lab.home = text_format("%s/home", lab.folder);
    lab.workspace = text_format("%s/work", lab.home);
    lab.state = text_format("%s/.local/state/postern", lab.home);
}

static void enter(uid_t uid)
{
    if (__lsan_disable)
        __lsan_disable();
    signal(SIGPIPE, SIG_IGN);
    choose_folders(uid);
    lab_setenv("PATH", text_format("%s/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", lab.build));
    lab_setenv("HOME", lab.home);
    lab_setenv("LANG", "C.UTF-8");
    lab_setenv("TERM", "xterm");
    lab_setenv("LAB", lab.folder);
    lab_setenv("SOURCE", lab.source);
    lab_setenv("BUILD", lab.build);
    lab_setenv("PYTHONDONTWRITEBYTECODE", "1");
    lab_write("README", "A repository for one test.\n");
    lab_write(text_format("%s/.gitconfig", lab.home),
              "[user]\n\tname = lab\n\temail = lab@example.com\n[init]\n\tdefaultBranch = main\n");

    /* PID 1 waits for the end of its input, which comes when the test ends, however it ends. */
    anchor = start("exec unshare --net --mount --pid --fork --kill-child --mount-proc sh -ec '"
                   "\"$SOURCE/tests/support/lab-setup\" \"$LAB\" \"$SOURCE\"; echo ready;"
                   "exec env --ignore-signal=CHLD cat'",
                   0, fork);
    expect_ready(anchor);
    lab_must("git init -q && git add -A && git commit -qm start");
}

void lab_enter(void)
{
    enter(SCRATCH_UID);
}

void lab_enter_as_root(void)
{
    enter(0);
}

void lab_leave(void)
{
    if (!anchor)
        return;
    fd_drop(&anchor->fds[0]);
    for (pid_t ended = 0; ended != anchor->pid && (ended >= 0 || errno == EINTR);)
        ended = wait(NULL); /* The lab ends only once every script in it has been reaped. */
    process_finish(start("rm -rf \"$LAB\"", 0, fork));
    anchor = NULL;
}

void lab_start_hosts(void)
{
    expect_ready(lab_root_start("exec \"$SOURCE/tests/support/hosts.py\" \"$LAB\""));
}

void lab_join_network(void)
{
    scoped_fd network = open_namespace("net");

    cr_assert_eq(setns(network, CLONE_NEWNET), 0);
}

void need_program(const char *name)
{
    if (lab_sh("command -v %s", name).status != 0)
        cr_skip_test("%s is not installed", name);
}
