#include "sandbox/zygote/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"

static int or_errno(long result)
{
    return result < 0 ? -errno : (int)result;
}

int place_open(int dir, const char *path)
{
    const struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};

    return or_errno(syscall(SYS_openat2, dir, path, &how, sizeof how));
}

int tree_clone(int place)
{
    return or_errno(syscall(SYS_open_tree, place, "",
                            OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
}

static int tree_change(int tree, struct mount_attr change, bool recursive)
{
    return or_errno(syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0),
                            &change, sizeof change));
}

int tree_restrict(int tree, uint64_t attributes, bool recursive)
{
    return tree_change(tree, (struct mount_attr){.attr_set = attributes}, recursive);
}

int tree_attach(int tree, int place)
{
    return or_errno(
        syscall(SYS_move_mount, tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

int tree_lay(int source, int place, bool read_only)
{
    scoped_fd tree = tree_clone(source);
    int result = tree;

    if (result >= 0 && read_only)
        result = tree_restrict(tree, MOUNT_ATTR_RDONLY, true);
    if (result >= 0)
        result = tree_attach(tree, place);
    return result < 0 ? result : fd_take(&tree);
}

int tree_new(const char *type, const char *const *options, uint64_t attributes, struct error *err)
{
    scoped_fd context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    long result = context;

    for (; result >= 0 && options && options[0]; options += 2)
        result = syscall(SYS_fsconfig, context, *options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                         options[0], *options[1] ? options[1] : NULL, 0);
    if (result >= 0)
        result = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
    if (result >= 0)
        result = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID);
    return result < 0 ? error_set(err, errno, "mount %s", type) : (int)result;
}

static bool wants_mapping(const struct identity *identity, uint64_t flags)
{
    return (identity->kind == IDENTITY_SPARE && (flags & MOUNT_USERS)) ||
           (identity->kind != IDENTITY_OWN && (flags & MOUNT_POSTERNS));
}

void tree_prepare(struct identity *identity, const char *source, uint64_t flags)
{
    struct stat status;

    if (wants_mapping(identity, flags) && lstat(source, &status) == 0)
        identity_mapping(identity, status.st_uid, status.st_gid);
}

int tree_map(struct identity *identity, int tree, uid_t owner, gid_t group, bool recursive)
{
    const int mapping = identity_mapping(identity, owner, group);

    if (mapping < 0)
        return mapping;
    return tree_change(tree, (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = mapping},
                       recursive);
}

/* Unmapped, a read-only tree only shows less. A named user can be given Postern's own folders outright. */
static int hand_over(struct identity *identity, int tree, const char *source, uint64_t flags,
                     struct error *err)
{
    struct stat status;
    const int mapped =
        fstat(tree, &status) < 0 ? -errno : tree_map(identity, tree, status.st_uid, status.st_gid, true);

    if (mapped == 0)
        return 0;
    if (identity->kind == IDENTITY_NAMED && (flags & MOUNT_WRITABLE))
        return fchownat(tree, "", identity->uid, identity->gid, AT_EMPTY_PATH) < 0
                   ? error_set(err, errno, "give %s to the user", source)
                   : 0;
    if (!(flags & (MOUNT_WRITABLE | MOUNT_LOWER)) || (flags & MOUNT_LOWER && identity->works_on_copies))
        return 0;
    return error_say(err, EOPNOTSUPP,
                     "%s can't be id-mapped (%s), and commands never run as root; name an ordinary user with "
                     "--user NAME%s",
                     source, strerror(-mapped),
                     flags & MOUNT_POSTERNS ? ", or set XDG_STATE_HOME to a folder on ext4, xfs or btrfs"
                                            : "");
}

int tree_from_host(struct identity *identity, const char *source, uint64_t flags, struct error *err)
{
    const uint64_t attributes = MOUNT_ATTR_NOSUID | (flags & MOUNT_DEVICE ? 0 : MOUNT_ATTR_NODEV) |
                                (flags & MOUNT_WRITABLE ? 0 : MOUNT_ATTR_RDONLY);
    scoped_fd place = place_open(AT_FDCWD, source);
    scoped_fd tree = place < 0 ? place : tree_clone(place);

    if (tree < 0)
        return error_set(err, -tree, "bring %s into the sandbox", source);
    if (wants_mapping(identity, flags) && hand_over(identity, tree, source, flags, err) < 0)
        return error_result(err);

    const int restricted = tree_restrict(tree, attributes, true);

    return restricted < 0 ? error_set(err, -restricted, "restrict the mount of %s", source) : fd_take(&tree);
}

bool tree_can_be_written(struct identity *identity, const char *source)
{
    struct error err;
    scoped_fd tree = identity->kind == IDENTITY_SPARE
                         ? tree_from_host(identity, source, MOUNT_USERS | MOUNT_WRITABLE, &err)
                         : -1;

    return tree != -EOPNOTSUPP;
}

bool is_folder(int place)
{
    struct stat status;

    return fstat(place, &status) == 0 && S_ISDIR(status.st_mode);
}

int file_create(int dir, const char *path, const char *text, mode_t mode)
{
    scoped_fd fd = openat(dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}
