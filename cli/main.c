/* postern-cli: the commands that open no session. `postern` hands over to it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/frontend/frontend.h"
#include "cli/recover.h"
#include "cli/wrap/wrap.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/results.h"
#include "common/status.h"
#include "common/tree.h"
#include "state/places.h"

static const char help[] =
    "Usage: postern COMMAND [OPTIONS]\n"
    "\n"
    "Runs a coding agent, or any command, on a repository that you don't trust: in a sandbox,\n"
    "with each host decided by policy or by you, and with every decision on record.\n"
    "\n"
    "Work\n"
    "  run        one command in the sandbox\n"
    "  shell      your shell in the sandbox\n"
    "  exec       one more command in a live session's sandbox\n"
    "  wrap       another coding agent in the sandbox: claude, codex, gemini or opencode\n"
    "  agent      the coding agent, on one task or in a conversation\n"
    "  resume     carry on an agent session\n"
    "  batch      a command or the agent on many repositories, here or on Kubernetes\n"
    "  sessions   list sessions\n"
    "  changes    list or diff what a session changed; apply staged writes; restore quarantined files\n"
    "  undo       put back what a session changed\n"
    "  redo       reverse an undo\n"
    "Decide and look back\n"
    "  approvals  answer open asks; list and revoke grants\n"
    "  policy     write, check and explain policy\n"
    "  audit      show, verify and export the audit log\n"
    "Connect other programs\n"
    "  acp        Postern's agent, or another one confined, for an editor\n"
    "  mcp        the sandboxed tools, as an MCP server on stdio\n"
    "  serve      the agent, as JSON-RPC on stdio\n"
    "Maintain\n"
    "  doctor     try each wall on this machine\n"
    "  clean      remove the caches in private homes\n"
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

/* For the supervisor, which reads no log. */
static int command_recover(UNUSED int argc, UNUSED char **argv)
{
    audit_recover();
    return 0;
}

/* For the supervisor, when a session fails to start. One that has a record is never removed this way. */
static int command_forget(int argc, char **argv)
{
    if (argc != 2 || !*argv[1] || strpbrk(argv[1], "./"))
        return EXIT_USAGE;

    scoped_text folder = place_session(argv[1]);
    scoped_text log = place_audit_log(argv[1]);
    struct stat status;

    if (stat(log, &status) == 0 ? status.st_size > 0 : errno != ENOENT)
        return EXIT_NO;
    return tree_remove(AT_FDCWD, folder, &(struct error){0}) < 0 ? EXIT_NO : 0;
}

static int command_batch(UNUSED int argc, char **argv)
{
    scoped_text program = libexec_path("postern-batch");

    execv(program, argv);
    tell_user("start %s: %s", program, strerror(errno));
    return EXIT_NO;
}

static const struct command commands[] = {
    {"agent", command_start_agent},
    {"resume", command_start_resume},
    {"serve", command_start_serve},
    {"mcp", command_start_mcp},
    {"exec", command_exec},
    {"wrap", command_wrap},
    {"--wrap-summary", command_wrap_summary},
    {"sessions", command_sessions},
    {"changes", command_changes},
    {"approvals", command_approvals},
    {"policy", command_policy},
    {"audit", command_audit},
    {"clean", command_clean},
    {"undo", command_undo},
    {"redo", command_redo},
    {"acp", command_acp},
    {"--frontend", command_for_frontend},
    {"batch", command_batch},
    {"--version", command_version},
    {"--recover", command_recover},
    {"--forget", command_forget},
    {0},
};

int main(int argc, char **argv)
{
    struct error err;

    if (places_init(&err) < 0)
        return command_fail(EXIT_NO, &err);
    return command_flush(command_dispatch(commands, "postern", help, argc, argv));
}
