/* The lock file holds the workspace's path, and its time is that of the last use. */
#include "workspace/store/home.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/store/folders.h"

char *private_home_path(const char *workspace_state)
{
    return path_join(workspace_state, FOLDER_HOME);
}

int private_home_hold(const char *workspace_state, const char *workspace, struct error *err)
{
    if (folder_make(AT_FDCWD, workspace_state, 0700, err) < 0)
        return error_result(err);

    scoped_text path = path_join(workspace_state, FILE_HOME_LOCK);
    scoped_fd lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    /* `postern clean` has the lock only while it renames the home. */
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, workspace ? LOCK_SH : LOCK_EX | LOCK_NB)) < 0 ||
        (workspace && pwrite(lock, workspace, strlen(workspace), 0) < 0))
        return error_set(err, errno == EWOULDBLOCK ? EBUSY : errno, "lock %s", workspace_state);
    return fd_take(&lock);
}
