#include "common/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/listing.h"
#include "common/random.h"

enum {
    DEPTH_MAX = 128,
};

static char *spare_name(void)
{
    char suffix[17];

    random_hex(suffix, sizeof suffix);
    return text_format(".postern-moving-%s", suffix);
}

/* A sandbox may have taken the owner's permissions away. */
static int open_folder_unlocked(int dir, const char *name)
{
    const int folder = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (folder < 0)
        return -errno;
    if (fchmodat(dir, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
        errno = 0; /* It may be open enough as it is. */
    return folder;
}

/* A folder at the depth limit is lifted into `top`, for a later pass. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX. */
static int remove_entries(int top, int dir, int depth, bool *lifted)
{
    scoped_strings names = {0};
    int result = folder_list(dir, ".", &names);

    for (size_t i = 0; i < names.count && result == 0; i++) {
        if (unlinkat(dir, names.items[i], 0) == 0 || errno == ENOENT)
            continue;
        if (errno != EISDIR)
            return -errno;
        if (unlinkat(dir, names.items[i], AT_REMOVEDIR) == 0)
            continue;

        scoped_fd folder = open_folder_unlocked(dir, names.items[i]);

        if (depth == DEPTH_MAX) {
            scoped_text name = spare_name();

            *lifted = true;
            result = renameat(dir, names.items[i], top, name) < 0 ? -errno : 0;
            continue;
        }
        result = folder < 0 ? folder : remove_entries(top, folder, depth + 1, lifted);
        if (result == 0 && unlinkat(dir, names.items[i], AT_REMOVEDIR) < 0)
            result = -errno;
    }
    return result;
}

int tree_remove(int dir, const char *name, struct error *err)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return error_set(err, errno, "remove %s", name);

    scoped_fd top = open_folder_unlocked(dir, name);
    int result = top < 0 ? top : 0;

    for (bool lifted = true; lifted && result == 0;) {
        lifted = false;
        result = remove_entries(top, top, 0, &lifted);
    }
    if (result == 0 && unlinkat(dir, name, AT_REMOVEDIR) < 0)
        result = -errno;
    return result < 0 ? error_set(err, -result, "remove %s", name) : 0;
}
