/* supervisor/cli/commands.h: the commands. Each gets the words from its own name on, and returns the exit
 * status. */
#pragma once

enum {
    EXIT_NO = 1,
    EXIT_USAGE = 2,
    EXIT_SUSPENDED = 3,
    EXIT_TIMED_OUT = 124,
    EXIT_NOTHING_RAN = 125,
    EXIT_CANCELLED = 130,
};

int command_run(int argc, char **argv);
int command_agent(int argc, char **argv);
int command_resume(int argc, char **argv);
int command_sessions(int argc, char **argv);
int command_approvals(int argc, char **argv);
int command_policy(int argc, char **argv);
int command_audit(int argc, char **argv);
int command_changes(int argc, char **argv);
int command_undo(int argc, char **argv);
int command_redo(int argc, char **argv);
int command_clean(int argc, char **argv);
int command_mcp(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_doctor(int argc, char **argv);

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
};

/* Runs the row that argv[1] names. `commands` ends with a zeroed row; `path` is the words so far, such as
 * "postern audit". Prints `help` for --help, and refuses any other word with EXIT_USAGE. */
int command_dispatch(const struct command *commands, const char *path, const char *help, int argc,
                     char **argv);
/* Returns `status`, or EXIT_NO in place of success if the results could not be written. */
int command_flush(int status);
