/* policy/command.h: deciding a shell script, from the command rule that it meets and the grants.
 *
 * Command rules are a guard rail and not a wall: the front end finds the rule (policy/script.h), and the
 * sandbox holds whatever it says.
 */
#pragma once

#include "policy/decide.h"
#include "policy/script.h"

cJSON *command_rules_to_json(const struct policy *policy); /* For script_match. The caller owns it. */

/* A deny rule or grant, then an allow grant for this very script, then any other rule. Unmatched scripts are
 * allowed BY_DEFAULT. `rule` is the rule's prefix. `grants` may be NULL. */
struct decision decide_command(const struct policy *policy, const struct grants *grants, const char *text,
                               struct script_match match);
