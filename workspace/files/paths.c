#include "workspace/files/paths.h"

#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"

int path_open(const char *path, int flags)
{
    const struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};

    return or_errno(syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how));
}

bool path_exists(const char *path)
{
    scoped_fd fd = path_open(path, O_PATH | O_NOFOLLOW);

    return fd >= 0;
}

char *link_target(int dir, const char *name)
{
    char target[PATH_MAX];
    const ssize_t length = readlinkat(dir, name, target, sizeof target);

    return length < 0 ? NULL : text_copy_part(target, (size_t)length);
}

char *path_join(const char *folder, const char *name)
{
    const bool needs_slash = *folder && *name && !text_equal(folder, "/");
    char *path = must_allocate(strlen(folder) + strlen(name) + 2, 1);

    stpcpy(stpcpy(stpcpy(path, folder), needs_slash ? "/" : ""), name);
    return path;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *path_below(const char *path, const char *folder)
{
    if (!path_is_within(path, folder))
        return NULL;
    path += strlen(folder);
    return *path == '/' ? path + 1 : path;
}

bool path_climb(char *path)
{
    char *slash = strrchr(path, '/');

    if (!slash || slash == path)
        return false;
    *slash = '\0';
    return true;
}

void set_add(struct map *set, const char *key)
{
    map_put(set, key, "");
}

void set_free(struct map *set)
{
    map_free(set, NULL);
}
