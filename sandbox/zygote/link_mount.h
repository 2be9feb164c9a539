/* sandbox/zygote/link_mount.h: one mount that has both a root and the undo store, for the broker.
 *
 * A file can be linked or moved only within one mount. That mount holds the user's other files too, so every
 * folder above the two is masked: ".." leads the broker nowhere. Where any of this fails, the broker copies.
 */
#pragma once

#include "sandbox/zygote/identity.h"

struct link_mount {
    int tree;          /* Negative if the two lie on different mounts. */
    char *root, *undo; /* Below the tree's top. */
};

/* In the zygote's mount namespace. */
struct link_mount link_mount_clone(struct identity *identity, const char *root, const char *undo);
/* In the call's. Frees the rest, and sets both descriptors or neither. */
void link_mount_open(struct link_mount *link, int *ret_root, int *ret_undo);
