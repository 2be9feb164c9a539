#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/sandbox.h"
#include "supervisor/cli/commands.h"
#include "supervisor/cli/flags.h"
#include "supervisor/session/places.h"
#include "workspace/workspace.h"

static const char help[] =
    "Usage: postern COMMAND [OPTIONS]\n"
    "\n"
    "Runs a coding agent, or any command, on a repository that you don't trust: in a sandbox,\n"
    "with each host decided by policy or by you, and with every decision on record.\n"
    "\n"
    "Work\n"
    "  run        one command in the sandbox\n"
    "  agent      the coding agent, on one task or in a conversation\n"
    "  resume     carry on an agent session\n"
    "  sessions   list sessions\n"
    "  changes    list or diff what a session changed; apply staged writes; restore quarantined files\n"
    "  undo       put back what a session changed\n"
    "  redo       reverse an undo\n"
    "Decide and look back\n"
    "  approvals  answer open asks; list and revoke grants\n"
    "  policy     write, check and explain policy\n"
    "  audit      show, verify and export the audit log\n"
    "Connect other programs\n"
    "  mcp        the sandboxed tools, as an MCP server on stdio\n"
    "  serve      the agent, as JSON-RPC on stdio\n"
    "Maintain\n"
    "  doctor     try each wall on this machine\n"
    "  clean      remove private homes and old sessions\n"
    "\n"
    "Examples\n"
    "  postern run --allow registry.example.com -- npm install\n"
    "  postern agent --model NAME \"make the tests pass\"\n"
    "  postern audit show --last\n"
    "\n"
    "`postern COMMAND --help` says more, and `postern --version` prints the version.\n";

static int command_version(UNUSED int argc, UNUSED char **argv)
{
    puts("postern " POSTERN_VERSION);
    return 0;
}

static const struct command commands[] = {
    {"run", command_run},           {"agent", command_agent},
    {"resume", command_resume},     {"sessions", command_sessions},
    {"changes", command_changes},   {"approvals", command_approvals},
    {"policy", command_policy},     {"audit", command_audit},
    {"mcp", command_mcp},           {"serve", command_serve},
    {"doctor", command_doctor},     {"clean", command_clean},
    {"undo", command_undo},         {"redo", command_redo},
    {"--version", command_version}, {0},
};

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
    const bool runs = argc > 1 && strcmp(argv[1], "run") == 0;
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
    if (places_init(&err) < 0)
        return command_fail(unable, &err);

    const int status = command_dispatch(commands, "postern", help, argc, argv);

    return command_flush(status);
}
