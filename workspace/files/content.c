#include "workspace/files/content.h"

#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/hash.h"
#include "workspace/files/attributes.h"
#include "workspace/files/paths.h"

enum {
    CHUNK_SIZE = 64 * 1024,
    COPY_STEP = 1 << 30,
    COPY_WHOLE_MAX = 1 << 20,
};

int handle_open(int dir, const char *name)
{
    return or_errno(*name ? openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                          : fcntl(dir, F_DUPFD_CLOEXEC, 0));
}

struct handle_path handle_path(int handle)
{
    struct handle_path path;

    snprintf(path.text, sizeof path.text, "self/fd/%d", handle);
    return path;
}

int handle_from_text(const char *bytes, size_t length, mode_t mode)
{
    scoped_fd fd = or_errno(memfd_create("text", MFD_CLOEXEC));
    const int result = fd < 0 ? fd : fd_write_all(fd, bytes, length);

    return result < 0 ? result : fchmod(fd, mode & ACCESSPERMS) < 0 ? -errno : fd_take(&fd);
}

static int reopen(int handle, int flags, mode_t needed)
{
    const struct handle_path path = handle_path(handle);
    struct stat status;

    if (handle < 0)
        return handle;
    if (fstat(handle, &status) < 0 || !S_ISREG(status.st_mode))
        return -EINVAL;

    int fd = or_errno(open(path.text, flags | O_CLOEXEC));

    if (fd == -EACCES && chmod(path.text, (status.st_mode & ALLPERMS) | needed) == 0) {
        fd = or_errno(open(path.text, flags | O_CLOEXEC));
        chmod(path.text, status.st_mode & ALLPERMS);
    }
    return fd;
}

int content_open(int handle)
{
    return reopen(handle, O_RDONLY, S_IRUSR);
}

int content_read(int handle, size_t limit, struct buffer *into)
{
    scoped_fd fd = content_open(handle);
    scoped_text target = fd == -EINVAL ? link_target(handle, "") : NULL;

    if (target)
        buffer_add(into, target);
    return target ? 0 : fd < 0 ? fd : fd_read_all(fd, limit, into);
}

int content_read_at(int dir, const char *path, size_t limit, struct buffer *into)
{
    scoped_fd handle = *path == '/' ? path_open(path, O_PATH) : open_beneath(dir, path, O_PATH, 0);

    return content_read(handle, limit, into);
}

int content_digest(int handle, char into[DIGEST_SIZE])
{
    scoped_text target = link_target(handle, "");
    scoped_fd fd = target ? -1 : content_open(handle);
    scoped_text chunk = must_allocate(1, CHUNK_SIZE);
    ssize_t length = 0;
    struct hash hash;

    if (!target && fd < 0)
        return fd;
    hash_start(&hash, &nettle_sha256);
    if (target)
        hash_add(&hash, target, strlen(target) + 1);
    while (!target && (length = read(fd, chunk, CHUNK_SIZE)) > 0)
        hash_add(&hash, chunk, (size_t)length);
    hash_end_hex(&hash, into);
    return length < 0 ? -errno : 0;
}

bool content_is_same(int a, int b)
{
    struct stamp first, second;

    if (stamp_take(a, "", &first) < 0 || stamp_take(b, "", &second) < 0 || first.size != second.size ||
        (first.mode ^ second.mode) & S_IFMT)
        return false;
    if (S_ISLNK(first.mode)) {
        scoped_text one = link_target(a, "");
        scoped_text other = link_target(b, "");

        return text_equal(one, other);
    }

    scoped_fd one = content_open(a);
    scoped_fd other = content_open(b);
    scoped_text chunks = must_allocate(2, CHUNK_SIZE);

    for (;;) {
        const ssize_t length = read(one, chunks, CHUNK_SIZE);

        if (length < 0 || read(other, chunks + CHUNK_SIZE, CHUNK_SIZE) != length ||
            memcmp(chunks, chunks + CHUNK_SIZE, (size_t)length) != 0)
            return false;
        if (length == 0)
            return true;
    }
}

/* The kernel gives a read lease only on a file that nobody has open for writing. One that can't be read
 * may have writers. */
bool content_has_writers(int handle)
{
    scoped_fd fd = or_errno(open(handle_path(handle).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC));

    return fd < 0 ? fd == -EACCES : fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

static int copy_bytes(int from, int to)
{
    ssize_t copied = 1;

    while (copied > 0)
        copied = sendfile(to, from, NULL, COPY_STEP);
    return or_errno(copied);
}

/* Disk images and databases can be mostly holes. */
static int copy_with_holes(int from, int to)
{
    off_t at = 0;

    while ((at = lseek(from, at, SEEK_DATA)) >= 0) {
        const off_t end = lseek(from, at, SEEK_HOLE);
        ssize_t copied = end < 0 || lseek(to, at, SEEK_SET) < 0 ? -1 : 1;

        while (at < end && copied > 0)
            copied = sendfile(to, from, &at, (size_t)(end - at));
        if (copied <= 0)
            return or_errno(copied);
    }
    return errno == ENXIO ? or_errno(ftruncate(to, lseek(from, 0, SEEK_END))) : -errno;
}

static bool has_attributes_of(int file, int other)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX], others_value[XATTR_SIZE_MAX];
    const ssize_t length = flistxattr(other, names, sizeof names);

    for (const char *name = names; length > 0 && name < names + length; name += strlen(name) + 1) {
        if (!attribute_is_portable(name))
            continue;

        const ssize_t size = fgetxattr(file, name, value, sizeof value);

        if (size < 0 || fgetxattr(other, name, others_value, sizeof others_value) != size ||
            memcmp(value, others_value, (size_t)size) != 0)
            return false;
    }
    return true;
}

bool content_has_same_attributes(int a, int b)
{
    scoped_fd one = content_open(a);
    scoped_fd other = content_open(b);

    return has_attributes_of(one, other) && has_attributes_of(other, one);
}

/* The overlay's own attributes mean nothing in the workspace. The rest are copied where that is allowed. */
static void copy_attributes(int from, mode_t mode, int to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    const ssize_t length = flistxattr(from, names, sizeof names);
    const bool unlocks = length > 0 && !(mode & S_IRUSR) && fchmod(from, mode | S_IRUSR) == 0;

    for (const char *name = names; length > 0 && name < names + length; name += strlen(name) + 1) {
        const ssize_t size = strstr(name, ".overlay.") ? -1 : fgetxattr(from, name, value, sizeof value);

        if (size >= 0)
            fsetxattr(to, name, value, (size_t)size, 0);
    }
    if (unlocks)
        fchmod(from, mode);
}

static int copy_file(int handle, const struct stamp *stamp, int dir, const char *name, uint64_t limit)
{
    scoped_fd from = content_open(handle);
    scoped_fd to =
        from < 0 ? from : or_errno(openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    int result = 0;

    if (to < 0)
        return to;
    if (ioctl(to, FICLONE, from) < 0)
        result = limit && stamp->size > limit   ? -EFBIG
                 : stamp->size > COPY_WHOLE_MAX ? copy_with_holes(from, to)
                                                : copy_bytes(from, to);
    if (result < 0) {
        unlinkat(dir, name, 0);
        return result;
    }
    copy_attributes(from, stamp->mode & ALLPERMS, to);
    fchmod(to, stamp->mode & ACCESSPERMS); /* Some file systems have no modes. */
    return 0;
}

int content_copy(int handle, int dir, const char *name, uint64_t limit)
{
    struct stamp stamp;
    int result = handle < 0 ? handle : stamp_take(handle, "", &stamp);

    if (result < 0)
        return result;
    if (S_ISREG(stamp.mode)) {
        result = copy_file(handle, &stamp, dir, name, limit);
    } else if (S_ISLNK(stamp.mode)) {
        scoped_text target = link_target(handle, "");

        result = target ? or_errno(symlinkat(target, dir, name)) : -EIO;
    } else {
        result = or_errno(mknodat(dir, name, stamp.mode & (S_IFMT | ACCESSPERMS), 0));
    }
    if (result < 0)
        return result;
    adopt_owner(dir, name);
    stamp_apply_time(&stamp, dir, name);
    return 0;
}

int content_overwrite(int source, int target)
{
    scoped_fd from = content_open(source);
    scoped_fd to = from < 0 ? from : reopen(target, O_WRONLY, S_IWUSR);
    struct stamp stamp;

    if (to < 0 || stamp_take(from, "", &stamp) < 0)
        return to < 0 ? to : -EIO;
    /* Taking the space first means that a full disk leaves the old bytes whole. */
    if (stamp.size && fallocate(to, FALLOC_FL_KEEP_SIZE, 0, (off_t)stamp.size) < 0 && errno != EOPNOTSUPP)
        return -errno;

    const int result = copy_bytes(from, to);

    if (result < 0)
        return result;
    fchmod(to, stamp.mode & ACCESSPERMS);
    return or_errno(ftruncate(to, lseek(to, 0, SEEK_CUR)));
}

void adopt_owner(int dir, const char *name)
{
    struct stat folder;

    /* Where that fails, as in a container with one user, root's is the only owner there is. */
    if (geteuid() == 0 && fstat(dir, &folder) == 0 &&
        fchownat(dir, name, folder.st_uid, folder.st_gid, AT_SYMLINK_NOFOLLOW) < 0)
        return;
}
