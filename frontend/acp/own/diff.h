/* frontend/acp/own/diff.h: an edit's unified diff, as the old and new texts that an editor draws. Pure.
 *
 * Distrusts: the diff, which a sandbox wrote, and which may have been cut short.
 */
#pragma once

#include "common/json.h"

/* Sets the tool call's `content` and `locations`, with an item for each hunk. Returns false, and sets
 * nothing, unless the whole diff is sound. */
bool diff_to_tool_call(const char *diff, const char *workspace, cJSON *call);
