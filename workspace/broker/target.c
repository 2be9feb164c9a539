#include "workspace/broker/target.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"

enum {
    PAGE_BYTES = 4096,
    FIRST_READ_BYTES = 256,
    STATUS_BYTES_MAX = 1 << 20, /* It lists every group. */
    PIDFD_OF_THREAD = O_EXCL,   /* Older headers lack PIDFD_THREAD. */
    LINKS_MAX = 40,             /* As in the kernel. */
};

int target_read(pid_t target, uint64_t address, void *into, size_t length)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the target's. */
    const struct iovec ours = {into, length}, theirs = {(void *)(uintptr_t)address, length};

    return process_vm_readv(target, &ours, 1, &theirs, 1, 0) == (ssize_t)length ? 0 : -EFAULT;
}

int target_write(pid_t target, uint64_t address, const void *bytes, size_t length)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the target's. */
    const struct iovec ours = {(void *)bytes, length}, theirs = {(void *)(uintptr_t)address, length};

    return process_vm_writev(target, &ours, 1, &theirs, 1, 0) == (ssize_t)length ? 0 : -EFAULT;
}

/* No read crosses into a page that the text does not reach. */
int target_read_text(pid_t target, uint64_t address, char *into, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t length = PAGE_BYTES - (address + done) % PAGE_BYTES;

        if (done == 0 && length > FIRST_READ_BYTES)
            length = FIRST_READ_BYTES;
        if (length > size - done)
            length = size - done;
        if (target_read(target, address + done, into + done, length) < 0)
            return -EFAULT;
        if (memchr(into + done, '\0', length))
            return 0;
        done += length;
    }
    return -ENAMETOOLONG;
}

int target_status(pid_t target, const char *label, int base, long *ret)
{
    scoped_text path = text_format("%d/status", target);
    scoped_fd fd = or_errno(open(path, O_RDONLY | O_CLOEXEC));
    char text[512] = "";
    const char *found = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strstr(text, label) : NULL;

    if (!found)
        return -ESRCH;
    *ret = strtol(found + strlen(label), NULL, base);
    return 0;
}

static uint64_t status_field(const char *status, const char *label, int base)
{
    const char *found = strstr(status, label);

    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

int target_read_threads(pid_t target, struct target_threads *ret)
{
    scoped_text path = text_format("%d/status", target);
    scoped_fd fd = or_errno(open(path, O_RDONLY | O_CLOEXEC));
    scoped_buffer content = {0};

    if (fd < 0 || fd_read_all(fd, STATUS_BYTES_MAX, &content) < 0)
        return -ESRCH;

    const char *status = buffer_text(&content);
    const uint64_t heard = ~status_field(status, "\nSigBlk:", 16);

    *ret = (struct target_threads){.leader = (pid_t)status_field(status, "\nTgid:", 10),
                                   .count = (unsigned)status_field(status, "\nThreads:", 10),
                                   .own_signals = status_field(status, "\nSigPnd:", 16) & heard,
                                   .shared_signals = status_field(status, "\nShdPnd:", 16) & heard};
    return 0;
}

/* The last target's pidfd is kept. Its number can go to no other thread while it still gives descriptors. */
int target_take_descriptor(pid_t target, int fd)
{
    static int last = -1;
    static pid_t last_target;
    const int taken = target == last_target ? or_errno(syscall(SYS_pidfd_getfd, last, fd, 0)) : -1;

    if (taken >= 0)
        return taken;
    fd_drop(&last);
    last = or_errno(syscall(SYS_pidfd_open, target, PIDFD_OF_THREAD));

    long leader = 0;

    /* Before Linux 6.9, only a process's first thread can have a pidfd. */
    if (last < 0 && target_status(target, "\nTgid:", 10, &leader) == 0)
        last = or_errno(syscall(SYS_pidfd_open, leader, 0));
    last_target = leader ? (pid_t)leader : target;
    return last < 0 ? -ESRCH : or_errno(syscall(SYS_pidfd_getfd, last, fd, 0));
}

/* ---- Paths */

struct proc_link {
    char text[48];
};

static struct proc_link link_to_descriptor(pid_t target, int fd)
{
    struct proc_link link;

    if (fd == AT_FDCWD)
        snprintf(link.text, sizeof link.text, "%d/cwd", target);
    else
        snprintf(link.text, sizeof link.text, "%d/fd/%d", target, fd);
    return link;
}

/* Takes the path. */
static int settle_on(char *path, struct resolved *ret)
{
    struct place *place = &ret->place;
    char *slash = strrchr(path, '/');

    place_free(place);
    *place = (struct place){.path = path, .name = slash + 1};
    *slash = '\0';
    place->dir = path_open(slash == path ? "/" : path, O_PATH | O_DIRECTORY);
    *slash = '/';
    return place_refresh(place);
}

static int open_descriptor(pid_t target, int fd)
{
    return or_errno(open(link_to_descriptor(target, fd).text, O_PATH | O_CLOEXEC));
}

/* The kernel's name for a descriptor counts only if that path still leads to the same file. */
static int resolve_descriptor(pid_t target, int fd, struct resolved *ret)
{
    const struct proc_link link = link_to_descriptor(target, fd);
    char *path = link_target(AT_FDCWD, link.text);
    struct stat file;

    if (!path)
        return errno == ENOENT ? -EBADF : -errno;
    if (path[0] != '/')
        free(path);
    else if (settle_on(path, ret) == 0 && ret->place.stamp.mode && stat(link.text, &file) == 0 &&
             file.st_ino == ret->place.stamp.id.inode && file.st_dev == ret->place.stamp.id.device)
        return 0;
    place_free(&ret->place);
    ret->unnamed = open_descriptor(target, fd);
    return ret->unnamed < 0 ? ret->unnamed : stamp_take(ret->unnamed, "", &ret->place.stamp);
}

struct walk {
    pid_t target;
    struct buffer done; /* Real, and empty for the root. */
    char *rest;
    unsigned links;
};

static void walk_free(struct walk *walk)
{
    buffer_free(&walk->done);
    free(walk->rest);
}

static int continue_with(struct walk *walk, const char *first, const char *then)
{
    char *rest = text_format("%s%s", first, then);

    if (first[0] == '/')
        buffer_truncate(&walk->done, 0);
    free(walk->rest);
    walk->rest = rest;
    return ++walk->links > LINKS_MAX ? -ELOOP : 0;
}

/* Works /proc/self out for the target, as the broker is not in that /proc. Returns 1 at the path's end. */
static int follow_own_link(struct walk *walk, const char *rest, bool follows, struct resolved *ret)
{
    char *end = NULL;
    const long fd = text_starts_with(rest, "/fd/") ? strtol(rest + strlen("/fd/"), &end, 10) : AT_FDCWD;
    const char *after = end ? end : strchrnul(*rest ? rest + 1 : rest, '/');

    if (path_is_within(rest, "/root") && (*after || follows))
        return continue_with(walk, "/", after);
    if ((!end && !path_is_within(rest, "/cwd")) ||
        (end && (end == rest + strlen("/fd/") || fd < 0 || fd > INT_MAX)) ||
        (*after ? *after != '/' : !follows))
        return settle_on(text_copy("/proc/self"), ret) < 0 ? -ENOENT : 1;

    const int result = resolve_descriptor(walk->target, (int)fd, ret);

    if (result < 0 || !*after)
        return result == -EBADF ? -ENOENT : result < 0 ? result : 1;
    return ret->unnamed >= 0 ? -ENOENT : continue_with(walk, ret->place.path, after);
}

/* Takes one name. Returns 1 at the end of the path. */
static int walk_step(struct walk *walk, bool follows, struct resolved *ret)
{
    const char *start = walk->rest + strspn(walk->rest, "/"), *after = start + strcspn(start, "/");
    scoped_text name = text_copy_part(start, (size_t)(after - start));
    const char *done = buffer_text(&walk->done);
    const bool is_last = !after[strspn(after, "/")];

    if (text_equal(done, "/proc") && (text_equal(name, "self") || text_equal(name, "thread-self")))
        return follow_own_link(walk, after, follows, ret);

    const int found = settle_on(path_normalise(done, name), ret);
    const mode_t mode = ret->place.stamp.mode;

    if (found < 0)
        return found;
    ret->wants_folder |= is_last && *after == '/';
    if (S_ISLNK(mode) && (!is_last || follows)) {
        scoped_text target = link_target(ret->place.dir, ret->place.name);

        /* What another process's descriptor leads to may have no path. */
        if (target && (target[0] == '/' || !path_is_within(done, "/proc") || !strchr(target, ':')))
            return continue_with(walk, target, after);
        return target ? 1 : -ENOENT;
    }
    if (is_last)
        return 1;
    if (!S_ISDIR(mode))
        return mode ? -ENOTDIR : -ENOENT;
    buffer_truncate(&walk->done, 0);
    buffer_add(&walk->done, *ret->place.name ? ret->place.path : "");
    memmove(walk->rest, after, strlen(after) + 1);
    return 0;
}

static int resolve_slowly(pid_t target, const char *base, const char *path, bool follows,
                          struct resolved *ret)
{
    SCOPED(walk_free) struct walk walk = {target, .rest = text_copy(path)};
    int result = 0;

    if (path[0] != '/' && !text_equal(base, "/"))
        buffer_add(&walk.done, base);
    while (result == 0)
        result = walk_step(&walk, follows, ret);
    return result < 0 ? result : 0;
}

static char count_final_dots(const char *path)
{
    size_t end = strlen(path), start;

    while (end > 0 && path[end - 1] == '/')
        end--;
    for (start = end; start > 0 && path[start - 1] == '.';)
        start--;
    return (char)(end - start <= 2 && (start == 0 || path[start - 1] == '/') ? end - start : 0);
}

int target_resolve(pid_t target, int dir, const char *path, bool follows, struct resolved *ret)
{
    if (!*path)
        return resolve_descriptor(target, dir, ret);

    scoped_text base =
        path[0] == '/' ? text_copy("/") : link_target(AT_FDCWD, link_to_descriptor(target, dir).text);

    if (!base || base[0] != '/')
        return base ? -ENOTDIR : errno == ENOENT ? -EBADF : -errno;
    ret->dots = count_final_dots(path);
    ret->wants_folder = text_ends_with(path, "/");
    if (!ret->dots && !strstr(path, "..")) {
        const int result = settle_on(path_normalise(base, path), ret);

        ret->is_direct = result != -ELOOP && !(follows && S_ISLNK(ret->place.stamp.mode));
        if (ret->is_direct)
            return result;
    }
    return resolve_slowly(target, base, path, follows, ret);
}

static int open_with_flags(int base, const char *path, int flags, uint64_t resolve)
{
    const struct open_how how = {.flags = (unsigned)flags | O_PATH | O_CLOEXEC,
                                 .resolve = resolve | RESOLVE_NO_MAGICLINKS};

    return or_errno(syscall(SYS_openat2, base, path, &how, sizeof how));
}

static int rewrite_path(char path[PATH_MAX], const char *folder, const char *name, const char *ending)
{
    scoped_text whole = path_join(*name == '/' ? "" : folder, name);

    return snprintf(path, PATH_MAX, "%s%s", whole, ending) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

int target_apply_resolve_flags(pid_t target, int dir, char path[PATH_MAX], bool follows, uint64_t resolve)
{
    scoped_fd base = open(link_to_descriptor(target, dir).text, O_PATH | O_CLOEXEC);
    const char *ending = "";

    /* A link to a missing file stands for that file, which may be about to be made. */
    for (int links = 0; links <= LINKS_MAX; links++) {
        for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; ending = "/")
            path[--length] = '\0';

        scoped_fd found = open_with_flags(base, path, follows ? 0 : O_NOFOLLOW, resolve);
        scoped_text folder = path_parent(path);
        scoped_fd parent = found == -ENOENT ? open_with_flags(base, folder, O_DIRECTORY, resolve) : -1;
        const int known = found == -ENOENT ? parent : found;
        scoped_text real = known < 0 ? NULL : link_target(AT_FDCWD, handle_path(known).text);

        if (!real)
            return known < 0 ? known : -errno;

        scoped_text leads_to = found < 0 ? link_target(parent, path_name(path)) : NULL;

        if (!leads_to)
            return rewrite_path(path, real, found < 0 ? path_name(path) : "", ending);
        if (rewrite_path(path, folder, leads_to, "") < 0)
            return -ENAMETOOLONG;
    }
    return -ELOOP;
}

void resolved_free(struct resolved *resolved)
{
    place_free(&resolved->place);
    fd_drop(&resolved->unnamed);
}
