#include "common/helper.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"

enum {
    ARGUMENTS_MAX = 4
};

static pid_t *released;
static size_t released_count;

void helper_release(pid_t pid)
{
    if (pid > 0)
        *ARRAY_APPEND(released, released_count) = pid;
    for (size_t i = released_count; i-- > 0;)
        if (waitpid(released[i], NULL, WNOHANG) != 0)
            released[i] = released[--released_count];
}

static bool is_kept(const char *variable, const char *const *starts)
{
#ifdef __SANITIZE_ADDRESS__
    if (strstr(variable, "SAN_OPTIONS="))
        return true;
#endif
    while (starts && *starts && !text_starts_with(variable, *starts))
        starts++;
    return starts && *starts;
}

static int spawn(const char *program, const struct helper_spec *spec, int socket, pid_t *ret)
{
    scoped_strings variables = {0};
    const char *argv[ARGUMENTS_MAX + 1] = {program};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;

    for (size_t i = 1; i < ARGUMENTS_MAX && spec->argv[i]; i++)
        argv[i] = spec->argv[i];
    for (char **variable = environ; *variable; variable++)
        if (is_kept(*variable, spec->variables))
            strings_add(&variables, *variable);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, HELPER_CHANNEL_FD);
    for (int fd = 0; fd <= STDERR_FILENO && !spec->in_foreground; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK |
                                 (spec->in_foreground ? 0 : POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF));
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    memset(&signals, 0xff, sizeof signals); /* sigfillset leaves out the two that glibc keeps for threads. */
    posix_spawnattr_setsigdefault(&attributes, &signals);

    const int failure = posix_spawn(ret, program, &actions, &attributes, (char *const *)argv,
                                    variables.items ? variables.items : (char *[]){NULL});

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

int helper_start(const struct helper_spec *spec, pid_t *ret_pid, struct error *err)
{
    scoped_text program = libexec_path(spec->argv[0]);
    pid_t pid = 0;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel to %s", spec->argv[0]);

    scoped_fd ours = pair[0];
    scoped_fd theirs = pair[1];
    const int failure = spawn(program, spec, theirs, &pid);

    if (failure)
        return error_set(err, failure, "start %s", program);
    if (ret_pid)
        *ret_pid = pid;
    helper_release(ret_pid ? 0 : pid);
    return fd_take(&ours);
}
