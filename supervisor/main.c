#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/flags.h"
#include "common/status.h"
#include "state/places.h"
#include "supervisor/sandbox/sandbox.h"
#include "supervisor/session/commands.h"
#include "supervisor/workspace/workspace.h"

/* postern: the supervisor, which is the one process that decides, asks, records and dials. */

/* Were one of 0 to 2 closed, the audit log could take its number and receive a command's output. */
static bool fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    const bool runs = argc > 1 && (text_equal(argv[1], "run") || text_equal(argv[1], "shell"));
    const int unable = runs ? EXIT_NOTHING_RAN : EXIT_NO;
    struct error err;

    if (!fill_standard_descriptors())
        return unable;
    /* A closed pipe or a file size limit is an error to handle, not a reason to die with asks open. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    if (runs) {
        sandbox_start_early();
        workspace_start_early();
    }
    if (runs || (argc > 2 && text_starts_with(argv[2], "--drive=")))
        return places_init(&err) < 0 ? command_fail(unable, &err)
                                     : (runs ? command_run : command_drive)(argc - 1, argv + 1);

    scoped_text other =
        libexec_path(argc > 1 && text_equal(argv[1], "doctor") ? "postern-doctor" : "postern-cli");

    execv(other, argv);
    tell_user("start %s: %s", other, strerror(errno));
    return EXIT_NO;
}
