/* sandbox/tool/tool.h: the file tools and fetch, which postern-tool runs.
 *
 * Runs in: a sandbox, with no more rights than a shell command, so a link leads nowhere new.
 * The arguments arrive as JSON on stdin, already held to the tool's schema. The result goes to stdout, the
 * diff of an edit to stderr, and the exit status is 1 for a failure.
 */
#pragma once

#include "common/json.h"

int tool_read_file(const cJSON *arguments, struct error *err);
int tool_read_whole_file(const cJSON *arguments, struct error *err);
int tool_write_file(const cJSON *arguments, struct error *err);
int tool_edit_file(const cJSON *arguments, struct error *err);
int tool_apply_patch(const cJSON *arguments, struct error *err);
int tool_fetch(const cJSON *arguments, struct error *err);
int tool_instructions(const cJSON *arguments, struct error *err);
