#include "sandbox/zygote/command.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct start_failure {
    int code;
    bool in_exec;
};

static bool take_ends(const struct ends *ends)
{
    if (setpgid(0, 0) < 0 || (ends->terminal >= 0 && tcsetpgrp(ends->terminal, getpid()) < 0))
        return false;
    for (int fd = 0; fd < (int)ARRAY_COUNT(ends->inner); fd++)
        if (ends->inner[fd] >= 0 && dup2(ends->inner[fd], fd) < 0)
            return false;
    return true;
}

/* Runs in the init's memory, which is how a failure gets back. */
static _Noreturn void become_command(const char *program, const struct call_plan *plan,
                                     const struct ends *ends, volatile struct start_failure *failure)
{
    sigset_t none;

    sigemptyset(&none);
    if (take_ends(ends) && sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
        failure->in_exec = true;
        execvp(program, plan->argv.items);
    }
    failure->code = errno;
    _exit(EXIT_NOTHING_RAN);
}

/* The listener hears of every program but this one. Where none is found, execvp will say why. */
static char *find_and_count(const char *name, struct activity *activity)
{
    const char *folders = getenv("PATH");

    if (strchr(name, '/'))
        activity_count_program(activity, "/proc", name);
    for (const char *folder = strchr(name, '/') ? NULL : folders; folder;) {
        const int length = (int)strcspn(folder, ":");
        scoped_text path = length ? text_format("%.*s/%s", length, folder, name) : text_format("./%s", name);

        if (access(path, X_OK) == 0 && activity_count_program(activity, "/proc", path))
            return TAKE(path);
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    return text_copy(name);
}

static int explain_exec(const char *name, int code, bool is_32_bit, int *ret_status, struct error *err)
{
    *ret_status = EXIT_NOT_EXECUTABLE;
    if (is_32_bit)
        return error_say(err, code, "%s is a 32-bit program, which can't run in the sandbox", name);
    *ret_status = code == ENOENT || code == ENOTDIR ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    if (*ret_status == EXIT_NOT_FOUND)
        return error_say(err, code, "%s: command not found in the sandbox", name);
    return error_set(err, code, "%s can't be run", name);
}

pid_t command_start(const struct call_plan *plan, const struct ends *ends, struct activity *activity,
                    int *ret_status, struct error *err)
{
    volatile struct start_failure failure = {0};

    if (chdir(plan->workdir) < 0)
        return error_set(err, errno, "enter %s in the sandbox", plan->workdir);
    environ = plan->variables.items;

    scoped_text program = find_and_count(plan->argv.items[0], activity);

    /* posix_spawn would neither run a script without a #! line nor tell exec's failure from others, and fork
     * costs half a millisecond. The init has one thread and no signal handler. */
    const pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

    if (pid == 0)
        become_command(program, plan, ends, &failure); /* NOLINT(clang-analyzer-unix.Vfork) */
    if (pid < 0)
        return error_set(err, errno, "start the command");
    if (failure.code && failure.in_exec)
        return explain_exec(plan->argv.items[0], failure.code, *activity->foreign, ret_status, err);
    return failure.code ? error_set(err, failure.code, "give the command its descriptors") : pid;
}
