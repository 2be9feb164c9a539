/* cli/policy/cli.h: the `postern policy` commands, and what they share. */
#pragma once

#include "policy/describe.h"
#include "policy/file/layer.h"
#include "policy/grants.h"
#include "state/sources.h"

int policy_command_init(int argc, char **argv);
int policy_command_check(int argc, char **argv);
int policy_command_show(int argc, char **argv);
int policy_command_trust(int argc, char **argv);
int policy_command_explain(int argc, char **argv);
int policy_command_allow(int argc, char **argv);
int policy_command_deny(int argc, char **argv);
int policy_command_suggest(int argc, char **argv);

/* The policy that a session with these options would start with. */
struct loaded_policy {
    struct sources sources;
    struct draft draft;
    struct grants grants;
    bool option_is_system; /* Set beforehand: --policy takes the place of the system's file. */
};

/* Reads the files; faults in them go to draft.diagnostics. Outside any workspace, that layer is left out. */
int loaded_policy_read(struct loaded_policy *loaded, const struct options *options, struct error *err);
/* The same, but fails on a fault, and reads the saved grants too. */
int loaded_policy_open(struct loaded_policy *loaded, const struct options *options, struct error *err);
void loaded_policy_free(struct loaded_policy *loaded);
#define scoped_loaded_policy SCOPED(loaded_policy_free) struct loaded_policy

/* Parses `flags` and -C, and finds the workspace. No other words are allowed. */
int workspace_flags_parse(const char *command_help, const struct flag *flags, int argc, char **argv,
                          char **ret_workspace, struct error *err);

/* A line on stdout, with control characters escaped. */
PRINTF_LIKE(1, 2) void print_line(const char *format, ...);

/* To align rows, visit them with measure_row and then with print_row. The context starts zeroed. */
struct columns {
    int key, value;
};

policy_row_visitor measure_row, print_row;

/* Whether a person is there to answer, and their answer. Only "y" or "yes" is a yes. */
bool can_confirm(void);
bool confirm(const char *question);
/* Puts it on record first. */
int trust_pin(const char *workspace, const char *digest, struct error *err);
