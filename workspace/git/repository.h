/* workspace/git/repository.h: a git folder's shape, branches and pointers, as the host has them.
 *
 * Distrusts: every name and byte. Nothing outside the roots is opened.
 */
#pragma once

#include "common/text.h"
#include "workspace/files/place.h"

/* Whether git could take the folder for a repository, if it had the entry `adding` too, which may be NULL. */
bool git_folder_is_whole(const struct roots *roots, const char *folder, const char *adding);
bool git_name_completes_folder(const char *name);

/* The folder with a git folder's objects and branches. The caller owns it. */
char *git_common_folder(const struct roots *roots, const char *git_folder);
/* The git folder of the nearest checkout above a path, or NULL. The caller owns both results. */
char *git_folder_above(const struct roots *roots, const char *path, char **ret_checkout);

/* These add branch tips, in hexadecimal: from a branch's file or packed-refs, and from a whole repository. */
void git_branches_parse(const struct buffer *text, struct strings *into);
void git_branches_read(const struct roots *roots, const char *common_folder, struct strings *into);

/* Changes with anything that can refer to an object: refs, their logs, indexes and the state of a merge. */
uint64_t git_references_fingerprint(const struct roots *roots, const char *git_folder);
