/* cli/commands.h: the commands. Each gets the words from its own name on, and returns the exit status. */
#pragma once

int command_exec(int argc, char **argv);
int command_sessions(int argc, char **argv);
int command_approvals(int argc, char **argv);
int command_policy(int argc, char **argv);
int command_audit(int argc, char **argv);
int command_changes(int argc, char **argv);
int command_undo(int argc, char **argv);
int command_redo(int argc, char **argv);
int command_clean(int argc, char **argv);

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
};

/* Runs the row that argv[1] names. `commands` ends with a zeroed row; `path` is the words so far, such as
 * "postern audit". Prints `help` for --help, and refuses any other word with EXIT_USAGE. */
int command_dispatch(const struct command *commands, const char *path, const char *help, int argc,
                     char **argv);
