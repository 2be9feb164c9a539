#include "sandbox/zygote/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/digest.h"
#include "common/fd.h"
#include "sandbox/zygote/mounts.h"

#define STAGE_LOWER STAGE "/lower"
#define STAGE_LAYERS STAGE "/layers"

enum {
    FILES_PER_MB = 256 /* Empty files take memory too. */
};

/* Takes the tree, or passes on the error that stands in its place. */
static int attach_at(int made, const char *path, struct error *err)
{
    if (made < 0)
        return made;

    scoped_fd tree = made;
    scoped_fd place = place_open(AT_FDCWD, path);
    const int attached = place < 0 ? place : tree_attach(tree, place);

    return attached < 0 ? error_set(err, -attached, "mount on %s", path) : 0;
}

static int make_folder(const char *path, mode_t mode, struct error *err)
{
    return (mkdir(path, 0700) < 0 && errno != EEXIST) || chmod(path, mode) < 0
               ? error_set(err, errno, "make %s", path)
               : 0;
}

/* One file system holds /tmp, /dev/shm and a throwaway home, so that one limit bounds them all. */
static int build_scratch(const struct environment_plan *plan, struct error *err)
{
    scoped_text size = text_format("%" PRIu64 "m", plan->tmp_mb);
    scoped_text files = text_format("%" PRIu64, (plan->tmp_mb + 16) * FILES_PER_MB);
    const char *const options[] = {"size", size, "nr_inodes", files, "mode", "0700", NULL};

    if (attach_at(tree_new("tmpfs", options, MOUNT_ATTR_NODEV, err), STAGE, err) < 0 ||
        make_folder(STAGE_TMP, 01777, err) < 0 || make_folder(STAGE_SHM, 01777, err) < 0 ||
        make_folder(STAGE_HOME, 0700, err) < 0 || make_folder(STAGE_ROOT, 0700, err) < 0)
        return error_result(err);
    return 0;
}

static int build_home(struct identity *identity, const struct environment_plan *plan, struct error *err)
{
    return *plan->home ? attach_at(tree_from_host(identity, plan->home, MOUNT_WRITABLE | MOUNT_POSTERNS, err),
                                   STAGE_HOME, err)
                       : 0;
}

char *stage_overlay_path(const char *layer)
{
    char digest[DIGEST_SIZE];

    digest_hex(layer, strlen(layer), digest);
    return text_format(STAGE "/overlay-%.16s", digest);
}

/* Without them the overlay mounts, and later fails with EIO where a folder is replaced. */
static int check_attributes(struct error *err)
{
    return getxattr(STAGE_LAYERS, "user.postern", NULL, 0) < 0 && errno == EOPNOTSUPP
               ? error_say(err, EOPNOTSUPP,
                           "Postern's state folder lies on a file system without user.* attributes, such as "
                           "tmpfs before Linux 6.6; set XDG_STATE_HOME to a folder on another")
               : 0;
}

/* The layers are first bound in the stage: that id-maps them, and no option has a path that needs quoting. */
static int build_overlay(struct identity *identity, const struct mount_entry *entry, struct error *err)
{
    static const char upper[] = STAGE_LAYERS "/" LAYER_UPPER, work[] = STAGE_LAYERS "/" LAYER_WORK;
    static const char lower[] = STAGE_LOWER;
    static const char *const options[] = {"lowerdir", lower,       "upperdir", upper, "workdir",
                                          work,       "userxattr", "",         NULL};
    scoped_text path = stage_overlay_path(entry->source);
    const bool failed =
        make_folder(STAGE_LOWER, 0700, err) < 0 || make_folder(STAGE_LAYERS, 0700, err) < 0 ||
        make_folder(path, 0700, err) < 0 ||
        attach_at(tree_from_host(identity, entry->target, MOUNT_USERS | MOUNT_LOWER, err), STAGE_LOWER, err) <
            0 ||
        attach_at(tree_from_host(identity, entry->source, MOUNT_WRITABLE | MOUNT_POSTERNS, err), STAGE_LAYERS,
                  err) < 0 ||
        check_attributes(err) < 0 ||
        attach_at(tree_new("overlay", options, MOUNT_ATTR_NODEV, err), path, err) < 0;

    syscall(SYS_umount2, STAGE_LOWER, UNMOUNT_DETACH);
    syscall(SYS_umount2, STAGE_LAYERS, UNMOUNT_DETACH);
    return failed ? error_wrap(err, "lay an overlay on %s", entry->target) : 0;
}

int stage_add_overlays(struct identity *identity, const struct mount_list *mounts, struct strings *layers,
                       struct error *err)
{
    int added = 0;

    for (const struct mount_entry *entry = mounts->items; entry < mounts->items + mounts->count; entry++) {
        if (entry->kind != MOUNT_OVERLAY || strings_contain(layers, entry->source))
            continue;
        if (build_overlay(identity, entry, err) < 0)
            return error_result(err);
        strings_add(layers, entry->source);
        added++;
    }
    return added;
}

void stage_drop_other_overlays(const struct mount_list *mounts, struct strings *layers)
{
    struct strings kept = {0};

    for (size_t i = 0; i < mounts->count; i++)
        if (strings_contain(layers, mounts->items[i].source))
            strings_add(&kept, mounts->items[i].source);
    for (size_t i = 0; i < layers->count; i++) {
        scoped_text path = stage_overlay_path(layers->items[i]);

        if (!strings_contain(&kept, layers->items[i]) && syscall(SYS_umount2, path, UNMOUNT_DETACH) == 0)
            rmdir(path);
    }
    strings_free(layers);
    *layers = kept;
}

int stage_build(struct identity *identity, const struct environment_plan *plan, struct error *err)
{
    /* No mount made here may reach the host, and none that the host makes later may appear in a view. */
    if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_set(err, errno, "mount in a private namespace");
    if (build_scratch(plan, err) < 0)
        return error_wrap(err, "make the private /tmp");
    if (build_home(identity, plan, err) < 0)
        return error_wrap(err, "make the private home");
    return 0;
}
