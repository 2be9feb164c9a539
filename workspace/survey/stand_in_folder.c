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

int stand_in_folder_claim(const char *state, struct stand_in_folder *ret, struct error *err)
{
    *ret = (struct stand_in_folder){.lock = -1};
    for (int number = 0;; number++) {
        scoped_text path = text_format("%s/" FOLDER_STAND_INS "/%d", state, number);
        scoped_text git_files = path_join(path, STAND_INS_GIT);

        if (!ret->path && folder_make(AT_FDCWD, git_files, 0755, err) < 0)
            return error_result(err);

        /* NFS gives an exclusive lock only to a writer, which a folder can't have. */
        scoped_text lock_path = text_format("%s.lock", path);
        scoped_fd lock = open(lock_path, O_RDWR | O_CLOEXEC | (ret->path ? 0 : O_CREAT), 0600);

        if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0) {
            if (errno != EWOULDBLOCK)
                return ret->path ? 0 : error_set(err, errno, "lock %s", lock_path);
        } else if (stand_in_folder_empty(path, err) < 0) {
            return error_result(err);
        } else if (!ret->path) {
            *ret = (struct stand_in_folder){number, fd_take(&lock), TAKE(path)};
        }
    }
}
