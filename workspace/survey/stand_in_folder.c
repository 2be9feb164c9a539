#include "workspace/survey/stand_in_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "common/tree.h"
#include "common/workspace_view.h"
#include "workspace/store/folders.h"

static int remove_all_but_git(const char *folder, struct error *err)
{
    scoped_strings names = {0};
    const int listed = folder_list(AT_FDCWD, folder, &names);

    if (listed < 0)
        return error_set(err, -listed, "list %s", folder);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text path = path_join(folder, names.items[i]);

        if (!text_equal(names.items[i], STAND_INS_GIT) && tree_remove(AT_FDCWD, path, err) < 0)
            return error_result(err);
    }
    return 0;
}

int stand_in_folder_empty(const char *path, struct error *err)
{
    scoped_text git_files = path_join(path, STAND_INS_GIT);

    return remove_all_but_git(path, err) < 0 ? error_result(err) : remove_all_but_git(git_files, err);
}

static char *numbered_path(const char *state, int number)
{
    return text_format("%s/" FOLDER_STAND_INS "/%d", state, number);
}

/* The lock is a file beside the folder, since NFS gives an exclusive lock only to a writer. */
static int try_lock(const char *folder, int flags)
{
    scoped_text path = text_format("%s.lock", folder);
    scoped_fd lock = open(path, O_RDWR | O_CLOEXEC | flags, 0600);

    return lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0 ? -errno : fd_take(&lock);
}

static int empty_unused(const char *state, int first, struct error *err)
{
    for (int number = first;; number++) {
        scoped_text path = numbered_path(state, number);
        scoped_fd lock = try_lock(path, 0);

        if (lock == -EWOULDBLOCK)
            continue;
        if (lock < 0)
            return 0;
        if (stand_in_folder_empty(path, err) < 0)
            return error_result(err);
    }
}

int stand_in_folder_claim(const char *state, struct stand_in_folder *ret, struct error *err)
{
    for (int number = 0;; number++) {
        scoped_text path = numbered_path(state, number);
        scoped_text git_files = path_join(path, STAND_INS_GIT);

        if (folder_make(AT_FDCWD, git_files, 0755, err) < 0)
            return error_result(err);

        scoped_fd lock = try_lock(path, O_CREAT);

        if (lock == -EWOULDBLOCK)
            continue;
        if (lock < 0)
            return error_set(err, -lock, "lock %s.lock", path);
        if (stand_in_folder_empty(path, err) < 0)
            return error_result(err);
        *ret = (struct stand_in_folder){number, fd_take(&lock), TAKE(path)};
        return empty_unused(state, number + 1, err);
    }
}
