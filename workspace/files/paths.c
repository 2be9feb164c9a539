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
