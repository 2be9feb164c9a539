/* common/confine.h: the walls that a program puts around itself before it reads what it can't trust.
 *
 * Behind each of them it can make no socket, and start or signal no process.
 */
#pragma once

#include "common/text.h"

/* Leaves it the descriptors that it has, and no way to name a file. */
int confine_to_descriptors(struct error *err);
/* Also lets it read files: those in `folders` where the kernel has Landlock, and otherwise any. */
int confine_to_reading(const struct strings *folders, struct error *err);
/* Landlock alone. Paths that don't exist are left out. */
int confine_files(const struct strings *readable, const struct strings *writable, struct error *err);
/* The same with nothing to write, but the Unix sockets in those places can be reached. */
int confine_files_with_sockets(const struct strings *readable, struct error *err);
