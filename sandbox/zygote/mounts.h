/* sandbox/zygote/mounts.h: making mounts by descriptor, so that no path is looked up twice.
 *
 * Distrusts: every path below a writable folder. None is followed through a symbolic link.
 * A "tree" is a mount that is not attached yet. The caller owns each descriptor that is returned.
 */
#pragma once

#include <linux/mount.h>

#include "sandbox/zygote/identity.h"

/* Older C libraries' <sys/mount.h> clashes with the kernel's header. */
enum {
    UNMOUNT_DETACH = 2,
    UNMOUNT_NOFOLLOW = 8,
};

/* These return a negative errno on failure. */
int place_open(int dir, const char *path); /* A link at the very end is opened as itself. */
int tree_clone(int place);
int tree_restrict(int tree, uint64_t attributes, bool recursive);
int tree_attach(int tree, int place);
int tree_lay(int source, int place, bool read_only); /* Mounts a copy of source, and returns that mount. */
/* Shows this owner's files as the commands' own. */
int tree_map(struct identity *identity, int tree, uid_t owner, gid_t group, bool recursive);

/* A new file system. `options` is keys and values in turn, and then NULL. An empty value makes a flag. */
int tree_new(const char *type, const char *const *options, uint64_t attributes, struct error *err);
/* A copy of the mounts at `source`, as `flags` (enum mount_flag) ask. */
int tree_from_host(struct identity *identity, const char *source, uint64_t flags, struct error *err);
/* In the zygote: whether commands can stand in for the owner of this folder of the user's. */
bool tree_can_be_written(struct identity *identity, const char *source);
/* In the zygote: makes the id mapping that tree_from_host will want in an init. */
void tree_prepare(struct identity *identity, const char *source, uint64_t flags);

bool is_folder(int place);
/* Makes a file that must not exist yet. Returns 0 or a negative errno. */
int file_create(int dir, const char *path, const char *text, mode_t mode);
