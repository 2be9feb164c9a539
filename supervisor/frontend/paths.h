/* supervisor/frontend/paths.h: where the paths of a permission request really lead, which is what a person is
 * shown. */
#pragma once

#include "common/call.h"
#include "supervisor/base/owner.h"

/* Resolves the "read" and "write" of `request`. It can wait for a disk, so it is for a thread. */
int wished_paths_resolve(const cJSON *request, const char *workspace, struct file_rights *ret,
                         struct error *err);
/* Whether the environment could be given them. */
int wished_paths_check(struct environment *environment, const struct file_rights *paths, struct error *err);
