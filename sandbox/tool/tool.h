/* sandbox/tool/tool.h: the file tools, which postern-tool runs.
 *
 * Runs in: a sandbox, with no more rights than a shell command, so a link leads nowhere new.
 * The arguments arrive as JSON on stdin, already held to the tool's schema. The result goes to stdout, the
 * diff of an edit to stderr, and the exit status is 1 for a failure. An image is a NUL and then its JSON
 * (common/image.h).
 */
#pragma once

#include "common/json.h"

typedef int tool_function(const cJSON *arguments, struct error *err);

int tool_run(tool_function *tool); /* Returns the exit status. NULL stands for a name that is no tool's. */

tool_function tool_read_file, tool_read_whole_file, tool_write_file, tool_edit_file, tool_apply_patch;
tool_function tool_search; /* It becomes rg or grep, whose status is 1 if nothing matches. */
/* These two are the front end's own, and print JSON. */
tool_function tool_instructions, tool_paths;
