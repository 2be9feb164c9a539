#include "cli/confined.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/fd.h"
#include "common/flags.h"
#include "common/status.h"
#include "state/places.h"

enum {
    MEANWHILE_MS = 250
};

void become_reader_of(const char *folder, int *kept)
{
    scoped_strings readable = {0};
    struct error err;

    if (*kept >= 0)
        *kept = dup2(*kept, STDERR_FILENO + 1);
    closefrom(STDERR_FILENO + 1 + (*kept >= 0));
    tzset();
    strings_add(&readable, folder);
    if (confine_to_reading(&readable, &err) < 0)
        exit(command_fail(EXIT_NO, &err));
}

void become_reader(void)
{
    become_reader_of(place_state(), &(int){-1});
}

bool fork_reader(void (*meanwhile)(void), int *ret_status)
{
    fflush(stdout);

    const pid_t child = fork();
    int status = 0;

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return true;
    }

    scoped_fd exited = (int)syscall(SYS_pidfd_open, child, 0);

    while (meanwhile && exited >= 0 && poll(&(struct pollfd){exited, POLLIN}, 1, MEANWHILE_MS) == 0)
        meanwhile();
    *ret_status =
        child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_NO;
    return false;
}
