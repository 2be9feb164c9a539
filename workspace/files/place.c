#include "workspace/files/place.h"

#include <limits.h>
#include <string.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"

struct root *roots_add(struct roots *roots, const char *path, int host, int link_root, int link_undo)
{
    struct root *root = NEW(struct root);
    struct stamp stamp;

    stamp_take(host, "", &stamp);
    *root = (struct root){text_copy(path), host, link_root, link_undo, stamp.mount};
    *ARRAY_APPEND(roots->items, roots->count) = root; /* NOLINT(bugprone-sizeof-expression) */
    return root;
}

const struct root *roots_find(const struct roots *roots, const char *path)
{
    const struct root *found = NULL;

    for (size_t i = 0; i < roots->count; i++)
        if (path_is_within(path, roots->items[i]->path) &&
            (!found || strlen(roots->items[i]->path) > strlen(found->path)))
            found = roots->items[i];
    return found;
}

void roots_free(struct roots *roots)
{
    for (size_t i = 0; i < roots->count; i++) {
        fd_drop(&roots->items[i]->host);
        fd_drop(&roots->items[i]->link_root);
        fd_drop(&roots->items[i]->link_undo);
        free(roots->items[i]->path);
        free(roots->items[i]);
    }
    free(roots->items);
    *roots = (struct roots){0};
}

int place_find(const struct roots *roots, const char *path, struct place *ret)
{
    *ret =
        (struct place){.root = roots_find(roots, path), .path = text_copy(path), .dir = -EPERM, .name = ""};
    if (!ret->root)
        return ret->dir;

    const char *below = path_below(ret->path, ret->root->path);

    ret->name = path_name(below);
    if (text_equal(ret->name, "..") || text_equal(ret->name, "."))
        return ret->dir;

    scoped_text parent = text_copy_part(below, (size_t)(ret->name - below));

    ret->dir = *parent ? open_beneath(ret->root->host, parent, O_PATH | O_DIRECTORY, 0)
                       : handle_open(ret->root->host, "");
    if (ret->dir == -ENOENT || ret->dir == -ENOTDIR || ret->dir == -ELOOP)
        return 0;
    return place_refresh(ret);
}

int place_refresh(struct place *place)
{
    return place->dir < 0 ? place->dir : stamp_take(place->dir, place->name, &place->stamp);
}

int place_handle(const struct place *place)
{
    return place->dir < 0 ? place->dir : handle_open(place->dir, place->name);
}

void place_free(struct place *place)
{
    fd_drop(&place->dir);
    pointer_drop(&place->path);
}

int roots_open(const struct roots *roots, const char *path)
{
    const struct root *root = roots_find(roots, path);
    const char *below = root ? path_below(path, root->path) : NULL;

    if (!below)
        return -EPERM;
    return *below ? open_beneath(root->host, below, O_PATH | O_NOFOLLOW, 0) : handle_open(root->host, "");
}

int roots_read(const struct roots *roots, const char *path, size_t limit, struct buffer *into)
{
    scoped_fd handle = roots_open(roots, path);
    scoped_fd fd = content_open(handle);

    return fd < 0 ? fd : fd_read_all(fd, limit, into);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by the length of a path. */
int walk_folder(int dir, const char *name, const char *prefix, walk_visitor *visit, void *context)
{
    scoped_fd folder =
        strlen(prefix) >= PATH_MAX ? -ENAMETOOLONG : open_beneath(dir, name, O_PATH | O_DIRECTORY, 0);
    scoped_strings names = {0};
    int result = folder < 0 ? folder : folder_list(folder, ".", &names);

    for (size_t i = 0; i < names.count && result >= 0; i++) {
        scoped_text path = path_join(prefix, names.items[i]);
        struct stamp stamp;

        result = stamp_take(folder, names.items[i], &stamp);
        if (result == 0 && stamp.mode)
            result = visit(context, folder, path, &stamp);
        if (result == 0 && S_ISDIR(stamp.mode))
            result = walk_folder(folder, names.items[i], path, visit, context);
    }
    return result < 0 ? result : 0;
}
