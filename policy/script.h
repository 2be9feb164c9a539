/* policy/script.h: splitting a shell script into its simple commands.
 *
 * Distrusts: the script. It follows substitutions, `sh -c` and `eval`, and says when it can't be sure.
 */
#pragma once

#include "policy/command.h"

void script_split(const char *text, struct script *ret);
