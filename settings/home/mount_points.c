/* A mount in the private home needs an empty file or folder to lie on, which would later pass for the real
 * one. Removing it would take the mount from a call that still runs, so every environment holds a shared lock
 * on the home, and the one that is alone clears up for all. */
#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "settings/settings.h"

#define LIST ".postern-mount-points"

enum {
    LIST_BYTES_MAX = 1024 * 1024
};

static int open_list(int home, int flags)
{
    scoped_fd list = open_beneath(home, LIST, flags | O_NONBLOCK, flags & O_CREAT ? 0600 : 0);
    struct stat status;

    return list >= 0 && fstat(list, &status) == 0 && S_ISREG(status.st_mode) ? fd_take(&list) : -1;
}

void private_home_note_mount_point(int home, const char *path)
{
    scoped_text missing = text_copy(path);
    scoped_buffer paths = {0};
    struct stat status;

    /* The folders that will be made on the way follow it, innermost first. */
    for (char *end = strchr(missing, '\0'); end; end = strrchr(missing, '/')) {
        *end = '\0';
        if (fstatat(home, missing, &status, AT_SYMLINK_NOFOLLOW) == 0)
            break;
        buffer_append(&paths, missing, strlen(missing) + 1);
    }

    scoped_fd list = paths.length ? open_list(home, O_WRONLY | O_APPEND | O_CREAT) : -1;

    if (list >= 0)
        (void)fd_write_all(list, paths.data, paths.length);
}

static void remove_if_empty(int home, const char *path)
{
    scoped_text parent = path_parent(path);
    scoped_fd folder = open_beneath(home, parent, O_PATH | O_DIRECTORY, 0);
    struct stat status;

    if (folder >= 0 && fstatat(folder, path_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (!S_ISREG(status.st_mode) || status.st_size == 0))
        unlinkat(folder, path_name(path), S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}

void private_home_remove_mount_points(int home)
{
    scoped_fd list = flock(home, LOCK_EX | LOCK_NB) == 0 ? open_list(home, O_RDONLY) : -1;
    scoped_buffer paths = {0};

    if (list >= 0) {
        (void)fd_read_all(list, LIST_BYTES_MAX, &paths);
        for (size_t at = 0; at < paths.length; at += strlen(paths.data + at) + 1)
            remove_if_empty(home, paths.data + at);
        unlinkat(home, LIST, 0);
    }
    /* Another environment is done clearing up in moments. A command that holds the lock can't hold us up. */
    for (int tries = 0; tries < 100 && flock(home, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK; tries++)
        usleep(1000);
}
