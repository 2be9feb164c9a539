/* state/launch.h: the options that a session was started with, and which of them a resume takes over: its
 * workspace, its model's endpoint, and those that restrict. One that widens the sandbox must be given again.
 */
#pragma once

#include "common/json.h"
#include "state/options.h"

/* The caller owns both results. */
char *launch_path(const char *session);
cJSON *launch_content(const struct options *options, const char *workspace);
/* Fills in what `options` leaves open. The texts that it then points to are added to `keep`. */
int launch_restore(const char *session, struct options *options, struct strings *keep, struct error *err);
char *launch_workspace(const char *session); /* The caller owns it; NULL if it is not known. */

bool session_is_resumable(const char *session);
/* As session_find, but --last passes over sessions that can't be resumed. Fails with -EINVAL. */
int session_find_resumable(const char *name, bool last, char **ret, struct error *err);
