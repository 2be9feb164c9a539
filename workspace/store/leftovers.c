/* What `postern clean` and `postern changes` need to know of what sessions left behind. */
#include "workspace/store/leftovers.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/listing.h"
#include "common/workspace_view.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/store/folders.h"
#include "workspace/store/home.h"
#include "workspace/store/quarantine.h"

static int open_store(const char *workspace_state)
{
    scoped_text path = path_join(workspace_state, FOLDER_STORE);

    return or_errno(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

bool workspace_has_store(const char *workspace_state)
{
    scoped_fd store = open_store(workspace_state);

    return store != -ENOENT;
}

void workspace_sessions_in_quarantine(const char *workspace_state, struct strings *into)
{
    scoped_fd store = open_store(workspace_state);
    scoped_privates versions = {0};

    if (store >= 0)
        quarantine_list(store, &versions, &(struct error){0});
    for (size_t i = 0; i < versions.count; i++)
        if (versions.items[i].reason && !strings_contain(into, versions.items[i].session))
            strings_add(into, versions.items[i].session);
}

int workspace_store_open_abandoned(const char *workspace_state, struct workspace_store *ret)
{
    scoped_text link = path_join(workspace_state, LINK_WORKSPACE);
    scoped_text workspace = link_target(AT_FDCWD, link);
    scoped_fd store = open_store(workspace_state);
    struct stat status;

    if (!workspace || access(workspace, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR))
        return -EEXIST;

    scoped_fd lock = openat(store, FILE_SESSIONS, O_RDWR | O_CLOEXEC);

    if (lock < 0 || fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 ||
        fstatat(store, BROKER_UNDO, &status, 0) < 0)
        return -errno;
    *ret = (struct workspace_store){fd_take(&lock), TAKE(workspace), status.st_mtime};
    return 0;
}

void workspace_store_close(struct workspace_store *store)
{
    fd_drop(&store->lock);
    pointer_drop(&store->workspace);
}

char *workspace_of_environment(const char *session_state)
{
    scoped_text link = path_join(session_state, LINK_WORKSPACE);

    scoped_text origin_path = path_join(session_state, FOLDER_STAGED "/origin.json");
    scoped_json origin = NULL;
    char *workspace = link_target(AT_FDCWD, link);

    /* Version 1 made no link. */
    if (!workspace && store_read_versions(AT_FDCWD, origin_path, INT32_MAX, RECORD_BYTES_MAX, &origin,
                                          &(struct error){0}) == 0)
        workspace = json_bytes(json_get(origin, "rules"), "workspace");
    return workspace;
}

bool workspace_has_staged_writes(const char *session_state)
{
    scoped_text upper = path_join(session_state, FOLDER_STAGED "/" LAYER_UPPER);
    scoped_text pending = path_join(session_state, FOLDER_PENDING);
    scoped_strings names = {0};

    folder_list(AT_FDCWD, pending, &names);
    return folder_list(AT_FDCWD, upper, &names) == -EACCES || names.count > 0;
}

int private_home_open(const char *workspace_state, struct private_home *ret, struct error *err)
{
    scoped_text folder = private_home_path(workspace_state);
    scoped_buffer workspace = {0};
    struct stat status;

    if (lstat(folder, &status) < 0)
        return error_set(err, errno, "open %s", folder);

    scoped_fd lock = private_home_hold(workspace_state, NULL, err);

    if (lock < 0)
        return lock;
    if (fstat(lock, &status) < 0)
        return error_set(err, errno, "lock %s", workspace_state);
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
