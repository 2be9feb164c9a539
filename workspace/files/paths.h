/* workspace/files/paths.h: paths, and looking at files that a sandbox may be changing.
 *
 * Paths here are absolute and real. They are opened through no symlink, so a link that appears on the way is
 * an error and never a detour. Functions return 0, a descriptor, or a negative errno.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

#include "common/file.h"
#include "common/map.h"
#include "common/text.h"

static inline int or_errno(long result)
{
    return result < 0 ? -errno : (int)result;
}

int path_open(const char *path, int flags);
bool path_exists(const char *path);
char *link_target(int dir, const char *name); /* NULL if it is no link. */

bool path_climb(char *path); /* Cuts off the last name; false if none is left. */

/* A map that is used as a set of strings. */
void set_add(struct map *set, const char *key);
void set_free(struct map *set);
#define scoped_set SCOPED(set_free) struct map
