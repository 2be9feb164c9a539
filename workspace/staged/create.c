/* Making a layer: noting what the host has, and copying what the overlay could not copy itself. */
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/tree.h"
#include "common/workspace_view.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/files/place.h"
#include "workspace/staged/layer.h"

enum {
    COPIED_MB_MAX = 1024
};

struct creation {
    struct layer *layer;
    const struct map *hidden;
    uid_t user;
    gid_t group;
    uint64_t copied;
    struct error *err;
};

/* The owner keeps every permission, or nothing could be put into the folder. */
static int seed_folder(struct layer *layer, const char *below)
{
    scoped_text real = path_join(layer->root, below);
    struct stamp stamp;

    if (mkdirat(layer->upper, below, S_IRWXU) < 0)
        return errno == EEXIST ? 0 : -errno;
    stamp_take(AT_FDCWD, real, &stamp);
    if (fchmodat(layer->upper, below, S_ISDIR(stamp.mode) ? (stamp.mode & ACCESSPERMS) | S_IRWXU : 0755, 0) <
        0)
        return -errno;
    stamp_take(layer->upper, below, &stamp);
    layer_note_upper(layer, below, &stamp);
    return 0;
}

int layer_seed(struct layer *layer, const char *below, int source)
{
    int result = 0;

    for (const char *slash = below; result == 0 && (slash = strchr(slash + 1, '/'));) {
        scoped_text folder = text_copy_part(below, (size_t)(slash - below));

        result = seed_folder(layer, folder);
    }
    if (result < 0 || source < 0)
        return result < 0 ? result : seed_folder(layer, below);

    scoped_text parent = path_parent(below);
    scoped_fd dir = open_beneath(layer->upper, parent, O_PATH | O_DIRECTORY, 0);
    struct stamp stamp;

    unlinkat(dir, path_name(below), 0);
    if ((result = dir < 0 ? dir : content_copy(source, dir, path_name(below), 0)) < 0)
        return result;
    stamp_take(dir, path_name(below), &stamp);
    layer_note_upper(layer, below, &stamp);
    return 0;
}

/* A sandbox knows one user and one group, and the overlay fails with EOVERFLOW on a file of any other. */
static int seed_if_foreign(struct creation *creation, int dir, const char *below, const struct stamp *stamp)
{
    const char *name = path_name(below);
    const bool is_folder = S_ISDIR(stamp->mode);

    if ((stamp->user == creation->user && stamp->group == creation->group) ||
        (!is_folder && !S_ISLNK(stamp->mode) &&
         (!S_ISREG(stamp->mode) || faccessat(dir, name, R_OK, AT_EACCESS) < 0)))
        return 0;
    if ((creation->copied += stamp->size) >> 20 >= COPIED_MB_MAX)
        return error_say(
            creation->err, EFBIG,
            "more than %d MiB of files there belong to another user or group, and would have to be copied",
            COPIED_MB_MAX);

    scoped_fd source = is_folder ? -1 : handle_open(dir, name);
    const int result = is_folder || source >= 0 ? layer_seed(creation->layer, below, source) : 0;

    return result < 0 ? error_set(creation->err, -result, "copy %s", below) : 0;
}

static int visit(void *context, int dir, const char *below, const struct stamp *stamp)
{
    struct creation *creation = context;
    scoped_text path = creation->hidden->count ? path_join(creation->layer->root, below) : NULL;
    const char *name = path_name(below);

    if (stamp->is_mount_point)
        return error_say(creation->err, EXDEV, "%s is a mount, which an overlay can't show", below);
    layer_add_line(creation->layer, 'H', below, stamp, layer_fingerprint(dir, name, stamp));
    if ((path && map_get(creation->hidden, path)) ||
        (S_ISDIR(stamp->mode) && faccessat(dir, name, R_OK | X_OK, AT_EACCESS) < 0))
        return WALK_SKIP;
    return seed_if_foreign(creation, dir, below, stamp);
}

/* The overlay shows the upper folder's own mode as the root's. */
static int make_upper(struct layer *layer, int root, const struct stamp *stamp)
{
    scoped_fd folder = handle_open(AT_FDCWD, layer->folder);
    struct stamp copy;
    int result = or_errno(mkdirat(folder, LAYER_WORK, S_IRWXU));

    if (result == 0 && !S_ISDIR(stamp->mode))
        result = content_copy(root, folder, LAYER_UPPER, 0);
    else if (result == 0 && (result = or_errno(mkdirat(folder, LAYER_UPPER, S_IRWXU))) == 0)
        result = or_errno(fchmodat(folder, LAYER_UPPER, (stamp->mode & ACCESSPERMS) | S_IRWXU, 0));
    layer->upper = handle_open(folder, LAYER_UPPER);
    stamp_take(layer->upper, "", &copy);
    layer_add_line(layer, 'H', "", stamp, 0);
    layer_note_upper(layer, "", &copy);
    return result;
}

int layer_create(struct layer *layer, const char *folder, const char *root, const struct map *hidden,
                 bool copies_all, struct error *err)
{
    scoped_fd top = path_open(root, O_PATH);
    struct stamp stamp = {0};

    *layer = (struct layer){text_copy(folder), text_copy(root), .upper = -1};
    if (tree_remove(AT_FDCWD, folder, err) < 0 || folder_make(AT_FDCWD, folder, 0700, err) < 0)
        return error_result(err);

    int result = top < 0 ? top : stamp_take(top, "", &stamp);
    /* Under root, the sandbox's user stands for the owner of the folder. */
    struct creation creation = {layer, hidden, geteuid() ? geteuid() : stamp.user,
                                geteuid() ? getegid() : stamp.group, .err = err};

    if (copies_all)
        creation.user = (uid_t)-1;
    err->code = 0;
    if (result == 0 && (result = make_upper(layer, top, &stamp)) == 0 && S_ISDIR(stamp.mode))
        result = walk_folder(top, ".", "", visit, &creation);
    if (result >= 0)
        return 0;
    return err->code ? error_wrap(err, "stage the writes to %s", root)
                     : error_set(err, -result, "stage the writes to %s", root);
}
