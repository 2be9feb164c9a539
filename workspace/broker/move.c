#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/listing.h"
#include "workspace/broker/serve.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"

static int refuse_mounts(UNUSED void *context, UNUSED int dir, UNUSED const char *path,
                         const struct stamp *stamp)
{
    return stamp->is_mount_point ? -EBUSY : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the walk before it has bounded the depth. */
static int move(int from_dir, const char *from, int to_dir, const char *to)
{
    scoped_strings names = {0};
    struct stamp stamp;

    if (renameat(from_dir, from, to_dir, to) == 0)
        return 0;
    if (errno != EXDEV || stamp_take(from_dir, from, &stamp) < 0 || !S_ISDIR(stamp.mode))
        return -errno;
    if ((unlinkat(to_dir, to, AT_REMOVEDIR) < 0 && errno != ENOENT) || mkdirat(to_dir, to, S_IRWXU) < 0)
        return -errno;

    scoped_fd source = handle_open(from_dir, from);
    scoped_fd target = handle_open(to_dir, to);
    int result = or_errno(chmod(handle_path(source).text, stamp.mode | S_IRWXU));

    if (result == 0)
        result = folder_list(source, ".", &names);
    for (size_t i = 0; i < names.count && result == 0; i++)
        result = move(source, names.items[i], target, names.items[i]);
    if (result < 0)
        return result;
    chmod(handle_path(target).text, stamp.mode & ALLPERMS);
    stamp_apply_time(&stamp, target, "");
    return or_errno(unlinkat(from_dir, from, AT_REMOVEDIR));
}

int move_folder_by_parts(const struct place *from, const struct place *to)
{
    const int result = from->stamp.is_mount_point
                           ? -EBUSY
                           : walk_folder(from->dir, from->name, from->path, refuse_mounts, NULL);

    return result < 0 ? result : move(from->dir, from->name, to->dir, to->name);
}
