/* state/grant_store.h: saved grants, in STATE/grants/: one file for each workspace, one for everywhere.
 *
 * Promises: after a crash a file is the old one or the new one, and concurrent writers lose nothing.
 * Live sessions notice a change by themselves, within a second.
 */
#pragma once

#include "policy/grants.h"

/* The file for `workspace`, or with NULL for everywhere. The caller owns the path. */
char *grant_store_path(const char *workspace);

/* Adds the grants that hold in `workspace` to `into`. */
int grant_store_list(const char *workspace, struct grants *into, struct error *err);
/* Saves a grant, in place of earlier ones of the same scope for the very same subject. */
int grant_store_add(const struct grant *grant, struct error *err);
int grant_store_lock(struct error *err); /* Keeps other writers out until the descriptor is closed. */

/* One file of grants, with no lock. An absent file holds none, and those that have expired are left out. */
int grant_file_read(const char *path, struct grants *into, struct error *err);
int grant_file_write(const char *path, const struct grants *grants, struct error *err);
cJSON *grant_file_content(const struct grants *grants, bool only_of_session); /* The caller owns it. */
