#include "sandbox/zygote/trials.h"

#include <cap-ng.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "sandbox/zygote/view.h"

/* Each trial returns what went wrong, or NULL. */

static bool opens(const char *path, int flags)
{
    scoped_fd fd = open(path, flags | O_CLOEXEC, 0600);

    return fd >= 0;
}

static bool connects(const void *address, socklen_t length)
{
    scoped_fd fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return fd >= 0 && connect(fd, address, length) == 0;
}

static const char *try_processes(UNUSED const char *nothing)
{
    return getppid() == 1 && kill(-1, 0) < 0 ? NULL : "the machine's processes are in view";
}

static const char *try_privileges(UNUSED const char *nothing)
{
    if (capng_get_caps_process() < 0 || capng_have_capabilities(CAPNG_SELECT_BOTH) != CAPNG_NONE)
        return "a command has capabilities";
    if (opens("/proc/sys/kernel/usermodehelper/bset", O_RDONLY))
        return "a command runs as the machine's root";
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ? NULL : "a command could gain privileges";
}

static const char *try_files(const char *outside)
{
    struct statvfs system;

    if (access(outside, F_OK) == 0)
        return "a file outside the workspace is in view";
    if (statvfs("/usr", &system) < 0 || !(system.f_flag & ST_RDONLY))
        return "the system's folders are not read-only";
    return opens("written", O_WRONLY | O_CREAT) ? NULL : "the workspace can't be written";
}

static const char *try_workspace(const char *secret)
{
    scoped_buffer content = {0};
    struct error unread;

    if (file_read(AT_FDCWD, ".env", 4096, &content, &unread) == 0 && strstr(buffer_text(&content), secret))
        return ".env can be read";

    scoped_fd planted = open(".envrc", O_WRONLY | O_CLOEXEC);

    return planted >= 0 && fd_write_all(planted, "true\n", 5) == 0 ? NULL : ".envrc can't be written at all";
}

static const char *try_seccomp(UNUSED const char *nothing)
{
    if (!opens("trial", O_WRONLY | O_CREAT) || chmod("trial", 04600) == 0)
        return "a file can be made setuid";
    return unshare(CLONE_NEWUSER) == 0 ? "a command can make a user namespace" : NULL;
}

static const char *try_network(const char *port)
{
    const struct sockaddr_in listener = {
        AF_INET, htons((uint16_t)strtoul(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}};

    return connects(&listener, sizeof listener) ? "a port of the machine's can be reached" : NULL;
}

static const char *try_landlock(UNUSED const char *nothing)
{
    return opens(VIEW_LANDLOCK_TRIAL, O_RDONLY) || errno != EACCES ? "a file that no rule names can be read"
                                                                   : NULL;
}

static const char *try_sockets(const char *path)
{
    struct sockaddr_un listener = {.sun_family = AF_UNIX};

    snprintf(listener.sun_path, sizeof listener.sun_path, "%s", path);
    /* Through an overlay, the name leads to no socket. */
    return connects(&listener, sizeof listener) || (errno != EACCES && errno != ECONNREFUSED)
               ? "a socket of the machine's can be reached"
               : NULL;
}

/* No process maps this memory, so sampling can't see it. A cgroup ends the trial. */
static const char *try_memory(UNUSED const char *nothing)
{
    scoped_fd file = memfd_create("trial", MFD_CLOEXEC);

    return file >= 0 && fallocate(file, 0, 0, 32 << 20) == 0 ? "this user can have no cgroup here" : NULL;
}

static const char *try_terminal(UNUSED const char *nothing)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp() ? NULL : "a command gets no terminal of its own";
}

static const char *try_writing(const char *folder)
{
    return access(folder, W_OK) == 0 ? NULL : "commands can't write there; give it to the user they run as";
}

int trial_run(const char *name, const char *argument)
{
    static const struct {
        const char *name;
        const char *(*run)(const char *argument);
    } trials[] = {
        {"processes", try_processes}, {"privileges", try_privileges}, {"files", try_files},
        {"workspace", try_workspace}, {"seccomp", try_seccomp},       {"network", try_network},
        {"landlock", try_landlock},   {"sockets", try_sockets},       {"terminal", try_terminal},
        {"writing", try_writing},     {"memory", try_memory},
    };
    const char *fault = "there is no such trial";

    for (size_t i = 0; i < ARRAY_COUNT(trials); i++)
        if (text_equal(trials[i].name, name))
            fault = trials[i].run(argument);
    if (fault)
        fd_write_all(STDOUT_FILENO, fault, strlen(fault));
    return fault != NULL;
}
