/* workspace/survey/survey.h: the process that finds secrets and reads git's files, one for each environment.
 *
 * Runs in:   postern-workspace, as the user. It can read files, write only Postern's state for this workspace
 *            and session, and has no network.
 * Distrusts: every name, link and byte in the writable folders.
 *
 *   to it     open {workspace, home, state, shared, session_state, session, hide?}
 *                                       once, first. With `hide`, the first call's search begins at once
 *             survey {write, hide, unhide, protect, unprotect, policies, git_ignore?, git_attributes?,
 *                     has_calls, staged?, pending?}
 *             sync                      answered by synced
 *   from it   view {covers, rules, borrowed, outside_git?, layered, layers, warnings,
 *                   needs_broker}
 *             failed {code, text}       in place of a view, or as its last message
 *             update {covers, rules}    the host has changed something that running calls must follow
 *             opened {path}             a command has opened the stand-in of a hidden file
 *             paused                    the writes to a pending layer have stopped for a moment
 *
 * `covers` lists masks. Each is {path, kind, stand_in?}, and its kind "hide", "read_only" or "pin". Paths are
 * as json_set_bytes writes them. `rules` is for workspace/table/table.h and workspace/write/writer.h.
 */
#pragma once

#include "common/json.h"

int survey_main(void);

/* The `rules` for a request, found in this process. */
int survey_once(const char *workspace, const char *home, const char *state, const cJSON *request, cJSON **ret,
                struct error *err);
