/* policy/script.h: splitting a shell script into its simple commands, and finding the rule that they meet.
 *
 * Distrusts: the script. It follows substitutions, `sh -c` and `eval`, and says when it can't be sure.
 */
#pragma once

#include "common/json.h"

struct simple_command {
    struct strings words; /* Unquoted, without leading assignments, reserved words or redirections. */
    size_t certain;       /* How many leading words the shell will not expand. */
};

/* A zeroed script is empty. */
struct script {
    struct simple_command *commands;
    size_t count;
    bool opaque; /* It could not be split for certain, so it may run more than these. */
};

void script_split(const char *text, struct script *ret);
void script_free(struct script *script);
/* Whether the command's later words may be another command, as after `env` or `timeout`. */
bool command_is_wrapper(const struct simple_command *command);
const char *program_name(const char *word); /* What follows the last slash. */

struct script_match {
    int64_t rule;    /* Its place among the rules, or -1. */
    bool is_unclear; /* The script may or may not run what the rule names, so it is asked about. */
};

/* The strictest of `rules`, which come from command_rules_to_json. A script that can't be split is matched by
 * no allow rule, and is unclear if it holds the words of another. */
struct script_match script_match(const cJSON *rules, const char *text);
