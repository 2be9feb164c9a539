/* The lock file holds the workspace's path, and its time is that of the last use. */
#include "workspace/store/home.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/store/folders.h"

char *private_home_path(const char *workspace_state)
{
    return path_join(workspace_state, FOLDER_HOME);
}

static int open_lock(const char *workspace_state)
{
    scoped_text path = path_join(workspace_state, "home.lock");

    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

int private_home_hold(const char *workspace_state, const char *workspace, struct error *err)
{
    if (folder_make(AT_FDCWD, workspace_state, 0700, err) < 0)
        return error_result(err);

    scoped_fd lock = open_lock(workspace_state);

    /* `postern clean` has the lock only while it renames the home. */
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_SH)) < 0 ||
        pwrite(lock, workspace, strlen(workspace), 0) < 0)
        return error_set(err, errno, "lock %s", workspace_state);
    return fd_take(&lock);
}

int private_home_open(const char *workspace_state, struct private_home *ret, struct error *err)
{
    scoped_text folder = private_home_path(workspace_state);
    scoped_buffer workspace = {0};
    struct stat status;

    if (lstat(folder, &status) < 0)
        return error_set(err, errno, "open %s", folder);

    scoped_fd lock = open_lock(workspace_state);

    if (lock < 0 || fstat(lock, &status) < 0)
        return error_set(err, errno, "lock %s", workspace_state);
    if (flock(lock, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, errno == EWOULDBLOCK ? EBUSY : errno, "lock %s", workspace_state);
    (void)fd_read_all(lock, PATH_MAX, &workspace);
    *ret = (struct private_home){fd_take(&lock), TAKE(folder), text_copy(buffer_text(&workspace)),
                                 status.st_mtime};
    return 0;
}

void private_home_close(struct private_home *home)
{
    fd_drop(&home->lock);
    pointer_drop(&home->folder);
    pointer_drop(&home->workspace);
}
