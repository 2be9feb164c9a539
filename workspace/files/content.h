/* workspace/files/content.h: reading, comparing and copying one file or link.
 *
 * A handle is any descriptor of the file, usually O_PATH. Handles are opened again through /proc, which must
 * be the process's working folder. Functions return 0, a descriptor, or a negative errno.
 */
#pragma once

#include "common/digest.h"
#include "workspace/files/stamp.h"

struct handle_path {
    char text[32];
};

int handle_open(int dir, const char *name); /* Of a link itself. `name` may be "". */
struct handle_path handle_path(int handle);
int handle_from_text(const char *bytes, size_t length, mode_t mode);

/* Opens a regular file for reading, even if its mode denies that to its owner. */
int content_open(int handle);
int content_read(int handle, size_t limit, struct buffer *into); /* A file's bytes, or a link's target. */
int content_read_at(int dir, const char *path, size_t limit, struct buffer *into); /* Through no link. */
int content_digest(int handle, char into[DIGEST_SIZE]);
bool content_has_same_attributes(int a, int b);
bool content_is_same(int a, int b);
bool content_has_writers(int handle);

/* Copies a file, link, FIFO or socket to a new name, with its mode, time and extended attributes. With
 * `limit`, a larger file is only reflinked, or fails with -EFBIG. */
int content_copy(int handle, int dir, const char *name, uint64_t limit);
/* Gives an existing file another's bytes and mode. It keeps its inode, and so the mounts on it. */
int content_overwrite(int source, int target);

/* What root puts into a user's folder should be that user's. */
void adopt_owner(int dir, const char *name);
