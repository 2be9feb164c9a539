/* cli/changes/environments.h: the state folders that a session's environments left. */
#pragma once

#include "common/text.h"

void environment_folders(const char *session, struct strings *ret);
char *environment_workspace(const char *session, const char *folder); /* NULL if it is not known. */
/* As session_find, but --last passes over the sessions that only hold the record of a review. */
int session_find_for_review(const char *name, bool last, char **ret, struct error *err);
/* The paths of a folder's entries, sorted. None if it can't be listed. */
void folder_paths(const char *folder, struct strings *ret);
