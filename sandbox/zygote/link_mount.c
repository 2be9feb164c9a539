#include "sandbox/zygote/link_mount.h"

#include <string.h>
#include <sys/stat.h>

#include "common/fd.h"
#include "common/file.h"
#include "sandbox/zygote/mounts.h"
#include "sandbox/zygote/view.h"

struct link_mount link_mount_clone(struct identity *identity, const char *root, const char *undo)
{
    const unsigned wanted = STATX_MNT_ID | STATX_UID | STATX_GID;
    struct statx first, second;
    size_t shared = 0;

    if (statx(AT_FDCWD, root, 0, wanted, &first) < 0 || statx(AT_FDCWD, undo, 0, wanted, &second) < 0 ||
        first.stx_mnt_id != second.stx_mnt_id)
        return (struct link_mount){-1};
    for (size_t i = 0; root[i] && root[i] == undo[i]; i++)
        shared = root[i] == '/' ? i + 1 : shared;

    scoped_text top = text_copy_part(root, shared);
    scoped_fd place = place_open(AT_FDCWD, top);
    scoped_fd tree = place < 0 ? place : tree_clone(place);

    /* Only the top mount is mapped, since those below it may be of kinds that can't be. */
    if (tree < 0 || (identity->kind == IDENTITY_SPARE &&
                     tree_map(identity, tree, first.stx_uid, first.stx_gid, false) < 0))
        return (struct link_mount){-1};
    return (struct link_mount){fd_take(&tree), text_copy(root + shared), text_copy(undo + shared)};
}

static bool mask(int place)
{
    scoped_fd empty = place_open(AT_FDCWD, VIEW_EMPTY_FOLDER);
    scoped_fd laid = place < 0 ? place : tree_lay(empty, place, true);

    return laid >= 0;
}

/* Deepest first, as a masked folder can't be passed through. */
static bool mask_folders_above(int tree, char *path)
{
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';

        scoped_fd folder = place_open(tree, path);

        if (!mask(folder))
            return false;
    }
    return true;
}

void link_mount_open(struct link_mount *link, int *ret_root, int *ret_undo)
{
    scoped_fd tree = link->tree;
    scoped_text root_path = link->root;
    scoped_text undo_path = link->undo;
    scoped_fd place = tree < 0 ? tree : place_open(AT_FDCWD, VIEW_LINKS);

    if (place < 0 || tree_attach(tree, place) < 0)
        return;

    scoped_fd root = place_open(tree, root_path);
    scoped_fd undo = place_open(tree, undo_path);

    if (root >= 0 && undo >= 0 && mask_folders_above(tree, root_path) &&
        mask_folders_above(tree, undo_path) && mask(tree)) {
        *ret_root = fd_take(&root);
        *ret_undo = fd_take(&undo);
    }
}
