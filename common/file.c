#include "common/file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/random.h"
#include "common/text.h"

int file_read(int dir, const char *path, size_t limit, struct buffer *into, struct error *err)
{
    /* Opened without blocking, so that a FIFO nobody writes reads as empty instead of hanging. */
    scoped_fd fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0)
        return error_set(err, errno, "open %s", path);

    const int result = fd_read_all(fd, limit, into);

    if (result == -EFBIG)
        return error_say(err, EFBIG, "%s is larger than the limit of %zu bytes", path, limit);
    return result < 0 ? error_set(err, -result, "read %s", path) : 0;
}

int file_replace(int dir, const char *path, const void *bytes, size_t length, mode_t mode, struct error *err)
{
    char suffix[9];

    random_hex(suffix, sizeof suffix);

    scoped_text parent = path_parent(path);
    scoped_text draft = text_format("%s/.postern-%s", parent, suffix);
    scoped_fd fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (fd < 0)
        return error_set(err, errno, "write %s", path);

    int result = fd_write_all(fd, bytes, length);

    if (result == 0 && (fsync(fd) < 0 || renameat(dir, draft, dir, path) < 0))
        result = -errno;
    if (result < 0) {
        unlinkat(dir, draft, 0);
        return error_set(err, -result, "write %s", path);
    }

    scoped_fd folder = openat(dir, parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return folder < 0 || fsync(folder) < 0 ? error_set(err, errno, "sync %s", parent) : 0;
}

int folder_make(int dir, const char *path, mode_t mode, struct error *err)
{
    if (mkdirat(dir, path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT)
        return error_set(err, errno, "make %s", path);

    scoped_text parent = path_parent(path);

    if (text_equal(parent, path))
        return error_set(err, ENOENT, "make %s", path);
    if (folder_make(dir, parent, mode, err) < 0)
        return error_result(err);
    return mkdirat(dir, path, mode) == 0 || errno == EEXIST ? 0 : error_set(err, errno, "make %s", path);
}

int open_beneath(int root, const char *path, int flags, mode_t mode)
{
    const struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC,
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    const long fd = syscall(SYS_openat2, root, *path ? path : ".", &how, sizeof how);

    return fd < 0 ? -errno : (int)fd;
}

bool path_is_within(const char *path, const char *folder)
{
    const size_t length = text_equal(folder, "/") ? 0 : strlen(folder);

    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

char *path_parent(const char *path)
{
    scoped_text copy = text_copy(path);

    return text_copy(dirname(copy));
}

char *path_real(const char *path)
{
    char *real = realpath(path, NULL);
    scoped_text parent = path_parent(path);

    if (real || text_equal(parent, path))
        return real ? real : text_copy(path);

    scoped_text real_parent = path_real(parent);
    scoped_text copy = text_copy(path);
    const char *name = basename(copy);

    if (text_equal(name, ".."))
        return path_parent(real_parent);
    if (text_equal(name, "."))
        return TAKE(real_parent);
    return text_format("%s/%s", text_equal(real_parent, "/") ? "" : real_parent, name);
}

const char *path_holder(const char *path, const struct strings *folders)
{
    for (size_t i = 0; i < folders->count; i++)
        if (path_is_within(path, folders->items[i]))
            return folders->items[i];
    return NULL;
}

const char *program_path(void)
{
    static char path[PATH_MAX];

    return *path || readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? path : "/usr/bin/postern";
}

char *libexec_path(const char *name)
{
    scoped_text bin = path_parent(program_path());
    scoped_text prefix = path_parent(bin);

    if (text_ends_with(bin, "/libexec/postern"))
        return text_format("%s/%s", bin, name);
    return text_format("%s/libexec/postern/%s", text_equal(prefix, "/") ? "" : prefix, name);
}

char *path_join(const char *folder, const char *name)
{
    const bool needs_slash = *folder && *name && !text_equal(folder, "/");
    char *path = must_allocate(strlen(folder) + strlen(name) + 2, 1);

    stpcpy(stpcpy(stpcpy(path, folder), needs_slash ? "/" : ""), name);
    return path;
}

const char *path_below(const char *path, const char *folder)
{
    if (!path_is_within(path, folder))
        return NULL;
    path += strlen(folder);
    return *path == '/' ? path + 1 : path;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}
