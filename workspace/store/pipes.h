/* workspace/store/pipes.h: the named pipes that a sandbox made, which lead to no program of the user's.
 *
 * Each has a marker: a link in the store whose name tells that pipe from any later one with its inode, and
 * whose text is the path at which it was last seen. A path in the store itself is relative to that.
 */
#pragma once

#include "workspace/store/store.h"

/* `path` is where the pipe, now `name` in `dir`, is to be found. The second marks only a copy of a marked
 * one. */
void pipe_mark(const struct store *store, int dir, const char *name, const char *path);
void pipe_mark_copy(const struct store *store, int source, int dir, const char *name, const char *path);
bool pipe_is_marked(int folder, int handle); /* `folder` is the store's. */

/* Removes the markers of pipes that have gone from the roots and from what undo keeps. It needs no lock. */
void pipes_sweep(const struct store *store);
