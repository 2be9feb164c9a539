/* policy/command.h: command rules, applied to each simple command of a shell script.
 *
 * Distrusts: the script. Command rules are a guard rail and not a wall: the sandbox holds whatever they say.
 */
#pragma once

#include "policy/decide.h"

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

void script_free(struct script *script);
/* Whether the command's later words may be another command, as after `env` or `timeout`. */
bool command_is_wrapper(const struct simple_command *command);
const char *program_name(const char *word); /* What follows the last slash. */

/* A deny rule or grant, then an allow grant for this very script, then the strictest other rule. Unmatched
 * commands are allowed BY_DEFAULT. A script that can't be split is matched by no allow rule, and is asked
 * about if it holds the words of an ask or deny rule. `rule` is the rule's prefix. `grants` may be NULL. */
struct decision decide_command(const struct policy *policy, const struct grants *grants, const char *text,
                               const struct script *script);
