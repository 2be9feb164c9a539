/* common/outside.h: running one of the user's own programs, with the user's rights.
 *
 * Distrusts: every folder in `writable`, which a sandbox can write. No program or script is taken from there.
 * These calls move the process to /, and take those folders out of its variables. They are for helpers.
 */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "common/json.h"

/* The path of the command's program, which the caller owns, if it may be run. */
int outside_find(const struct strings *command, const struct strings *writable, char **ret,
                 struct error *err);
/* Returns the id of the process, which leads a session of its own and so has no terminal. */
pid_t outside_start(const struct strings *command, const struct strings *writable, const int stdio[3],
                    struct error *err);
/* Runs it to its end with no input, and appends what it prints. Any status but 0 is a failure. */
int outside_read(const struct strings *command, const struct strings *writable, struct buffer *into,
                 struct error *err);
/* The user's system and global git settings as they apply to `workspace`, and none of the repository's own.
 * Fills an empty list with each KEY or KEY\nVALUE in order, spelled as `git config --list` does. */
void outside_list_git_settings(const char *workspace, const struct strings *writable, struct strings *into);
/* The last value of each of those keys. The caller owns the object. */
cJSON *outside_git_settings(const char *workspace, const struct strings *writable);
