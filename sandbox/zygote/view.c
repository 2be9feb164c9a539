#include "sandbox/zygote/view.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "sandbox/zygote/mounts.h"
#include "sandbox/zygote/stage.h"

static int make_place(int dir, const char *name, bool folder)
{
    return folder ? mkdirat(dir, name, 0755) : mknodat(dir, name, S_IFREG | 0644, 0);
}

/* Opens one name, making it if it is missing. With `clear`, what a sandbox put in its way is removed. */
static int open_or_make(int dir, const char *name, bool folder, bool clear)
{
    if (make_place(dir, name, folder) == 0)
        return place_open(dir, name);

    scoped_fd found = place_open(dir, name);

    if (found >= 0 && is_folder(found) == folder)
        return fd_take(&found);
    if (found >= 0 && (!clear || unlinkat(dir, name, folder ? 0 : AT_REMOVEDIR) < 0))
        return folder ? -ENOTDIR : -EISDIR;
    if (make_place(dir, name, folder) < 0 && errno != EEXIST)
        return -errno;
    return place_open(dir, name);
}

/* Opens the folder that holds `target`, making those that are missing. */
static int open_parent(int root, const char *target, bool clear)
{
    scoped_text folders = text_copy_part(target, (size_t)(strrchr(target, '/') - target));
    scoped_fd dir = place_open(root, *folders ? folders + 1 : ".");
    char *rest = NULL;

    if (dir >= 0 && is_folder(dir))
        return fd_take(&dir);
    fd_drop(&dir);
    dir = place_open(root, ".");
    for (const char *name = strtok_r(folders, "/", &rest); name && dir >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        scoped_fd parent = dir;

        dir = open_or_make(parent, name, true, clear);
    }
    return fd_take(&dir);
}

static void make_link(int root, const struct mount_entry *entry)
{
    scoped_fd dir = open_parent(root, entry->target, false);

    if (dir >= 0 && symlinkat(entry->source, dir, strrchr(entry->target, '/') + 1) < 0)
        return; /* Something is there already, or the folder is read-only. */
}

static int tree_from_text(struct view *view, const struct mount_entry *entry, struct error *err)
{
    scoped_text path = text_format("." VIEW_OWN "/text-%u", view->texts++);
    const int made = file_create(view->root, path, entry->source, 0444);
    scoped_fd place = made < 0 ? made : place_open(view->root, path);
    scoped_fd tree = place < 0 ? place : tree_clone(place);
    const int result = tree < 0 ? tree : tree_restrict(tree, MOUNT_ATTR_RDONLY, false);

    return result < 0 ? error_set(err, -result, "write the sandbox's %s", entry->target) : fd_take(&tree);
}

static int tree_from_overlay(struct view *view, const struct mount_entry *entry, struct error *err)
{
    scoped_text path = stage_overlay_path(entry->source);

    return tree_from_host(view->identity, path, entry->flags, err);
}

static int make_tree(struct view *view, const struct mount_entry *entry, struct error *err)
{
    static const char *const terminal_options[] = {"ptmxmode", "0666", "mode", "0600", "max", "256", NULL};

    switch (entry->kind) {
    case MOUNT_BIND:
        return tree_from_host(view->identity, entry->source, entry->flags, err);
    case MOUNT_TEXT:
        return tree_from_text(view, entry, err);
    case MOUNT_OVERLAY:
        return tree_from_overlay(view, entry, err);
    case MOUNT_PROC:
        return tree_new("proc", NULL, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC, err);
    case MOUNT_TERMINALS:
        return tree_new("devpts", terminal_options, MOUNT_ATTR_NOEXEC, err);
    default:
        return error_say(err, EINVAL, "the plan has an unknown kind of mount for %s", entry->target);
    }
}

/* The host may lack a convenience, or withhold it. Any other failure is a fault. */
static bool may_go_without(const struct mount_entry *entry, int failure)
{
    static const int codes[] = {ENOENT, ENOTDIR, EISDIR, ELOOP, EACCES, EPERM, EROFS, EINVAL};

    for (size_t i = 0; i < ARRAY_COUNT(codes); i++)
        if (failure == -codes[i])
            return entry->flags & MOUNT_OPTIONAL;
    return false;
}

static bool is_written_directly(uint64_t flags)
{
    return flags & (MOUNT_WRITABLE | MOUNT_DEVICE) && !(flags & (MOUNT_JUDGED | MOUNT_RELAYED));
}

static bool holds_mounts(const char *folder)
{
    scoped_text below = text_format(" %s/", folder);
    scoped_buffer mounts = {0};

    return file_read(AT_FDCWD, "/proc/self/mountinfo", MESSAGE_BYTES_MAX, &mounts, &(struct error){0}) < 0 ||
           strstr(buffer_text(&mounts), below);
}

/* Seen through an overlay, a socket's file leads to no socket. Replaces *tree, which is attached. */
static int shut_out_sockets(const struct view *view, const struct mount_entry *entry, int *tree,
                            struct error *err)
{
    if (entry->kind != MOUNT_BIND || entry->flags & (MOUNT_WRITABLE | MOUNT_POSTERNS) ||
        path_is_within(entry->source, "/sys") || !is_folder(*tree))
        return 0;

    scoped_text layers =
        text_format("/proc/self/fd/%d:/proc/self/fd/%d" VIEW_EMPTY_FOLDER, *tree, view->root);
    scoped_fd overlay = holds_mounts(entry->source)
                            ? error_say(err, EINVAL, "there is a mount inside it")
                            : tree_new("overlay", (const char *[]){"lowerdir", layers, NULL},
                                       MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY, err);
    const int attached = overlay < 0 ? 0 : tree_attach(overlay, *tree);

    if (attached < 0)
        return error_set(err, -attached, "mount %s in the sandbox", entry->target);
    /* The system's folders often hold mounts, and no sandbox can do without them. */
    if (overlay < 0)
        return entry->flags & MOUNT_USERS && !(entry->flags & MOUNT_OPTIONAL)
                   ? error_wrap(err, "without a broker only an overlay shuts out the sockets in %s",
                                entry->source)
                   : 0;
    fd_drop(tree);
    *tree = fd_take(&overlay);
    return 0;
}

static bool is_given_socket(const struct mount_entry *entry)
{
    return entry->flags & MOUNT_SOCKETS && !text_starts_with(entry->source, STAGE "/");
}

static int add_mount(struct view *view, const struct mount_entry *entry, struct error *err)
{
    const bool clear = entry->flags & MOUNT_IN_PRIVATE;
    scoped_fd tree = make_tree(view, entry, err);

    if (tree < 0)
        return may_go_without(entry, tree) ? 0 : tree;

    struct stat status = {0};
    const bool folder = fstat(tree, &status) == 0 && S_ISDIR(status.st_mode);

    if (is_given_socket(entry) && !S_ISSOCK(status.st_mode))
        return error_say(err, ENOTSOCK, "%s is no longer a socket", entry->source);
    /* A read-only mount does not stop a connection, and no overlay can be laid on one file. */
    if (view->must_shut_out_sockets && S_ISSOCK(status.st_mode) && !is_given_socket(entry))
        return error_say(err, EPERM, "%s is a socket, which only --write gives", entry->source);

    scoped_fd dir = open_parent(view->root, entry->target, clear);
    scoped_fd place = dir < 0 ? dir : open_or_make(dir, strrchr(entry->target, '/') + 1, folder, clear);

    /* A host without such a file has no place for the sandbox's own, and nothing to conceal. */
    if (may_go_without(entry, place) || (entry->kind == MOUNT_TEXT && place == -EROFS))
        return 0;

    const int attached = place < 0 ? place : tree_attach(tree, place);

    if (attached < 0)
        return error_set(err, -attached, "mount %s in the sandbox", entry->target);
    if (view->must_shut_out_sockets && shut_out_sockets(view, entry, &tree, err) < 0)
        return error_result(err);
    return landlock_allow(&view->landlock, tree,
                          (is_written_directly(entry->flags) ? LANDLOCK_WRITE : 0) |
                              (is_given_socket(entry) ? LANDLOCK_SOCKETS : 0),
                          err);
}

static int make_root(struct error *err)
{
    static const char *const options[] = {"mode", "0755", NULL};
    scoped_fd root = tree_new("tmpfs", options, MOUNT_ATTR_NODEV, err);

    if (root < 0)
        return root;

    scoped_fd place = place_open(AT_FDCWD, STAGE_ROOT);
    const int attached = place < 0 ? place : tree_attach(root, place);

    if (attached < 0)
        return error_set(err, -attached, "mount the sandbox's root");
    if (mkdirat(root, ".postern", 0755) < 0 || mkdirat(root, "." VIEW_OWN, 0) < 0 ||
        mkdirat(root, "." VIEW_PINS, 0) < 0 || mkdirat(root, "." VIEW_LINKS, 0) < 0 ||
        mkdirat(root, "." VIEW_EMPTY_FOLDER, 0555) < 0 ||
        mknodat(root, "." VIEW_EMPTY_FILE, S_IFREG | 0444, 0) < 0 ||
        mknodat(root, "." VIEW_LANDLOCK_TRIAL, S_IFREG | 0444, 0) < 0)
        return error_set(err, errno, "fill the sandbox's root");
    return fd_take(&root);
}

/* What will be mounted inside the home and /tmp is known only with the call. */
static int allow_private_folder(const struct view *view, const struct mount_entry *entry, struct error *err)
{
    const unsigned access = (is_written_directly(entry->flags) ? LANDLOCK_WRITE : 0) |
                            (entry->flags & MOUNT_SOCKETS ? LANDLOCK_SOCKETS : 0);
    scoped_fd place = text_starts_with(entry->source, STAGE "/") ? place_open(AT_FDCWD, entry->source) : -1;

    return place < 0 ? 0 : landlock_allow(&view->landlock, place, access, err);
}

/* An init may wait long for its call, and a mount falls off a file that the host replaces. */
static bool has_fallen_off(const struct view *view, const struct mount_entry *entry)
{
    struct stat root, file;

    return entry->kind == MOUNT_TEXT && fstat(view->root, &root) == 0 &&
           fstatat(view->root, entry->target + 1, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
           file.st_dev != root.st_dev;
}

static int add_mounts(struct view *view, const struct mount_list *mounts, struct error *err)
{
    int result = 0;

    for (size_t i = 0; i < mounts->count && result == 0; i++) {
        const struct mount_entry *entry = &mounts->items[i];

        if ((entry->flags & MOUNT_IN_BASE) && !has_fallen_off(view, entry))
            result = allow_private_folder(view, entry, err);
        else if (entry->kind == MOUNT_LINK)
            make_link(view->root, entry);
        else
            result = add_mount(view, entry, err);
    }
    return result;
}

int view_begin(struct view *view, uint64_t landlock_rights, const struct mount_list *base, struct error *err)
{
    if ((view->root = make_root(err)) < 0 || landlock_begin(landlock_rights, &view->landlock, err) < 0 ||
        landlock_allow_listing(&view->landlock, view->root, err) < 0)
        return error_result(err);
    return add_mounts(view, base, err);
}

int view_enter(struct view *view, const struct call_plan *plan, struct error *err)
{
    const int root = view->root;

    if (add_mounts(view, &plan->mounts, err) < 0)
        return error_result(err);

    const int sealed = tree_restrict(root, MOUNT_ATTR_RDONLY, false);

    if (sealed < 0)
        return error_set(err, -sealed, "make the sandbox's root read-only");
    /* The old root lands on top of the new one, from where it can be taken off. */
    if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        syscall(SYS_umount2, ".", UNMOUNT_DETACH) < 0 || chdir("/") < 0)
        return error_set(err, errno, "enter the sandbox's root");
    return view_mask(&plan->masks, err) < 0 ? error_result(err) : landlock_enforce(&view->landlock, err);
}
