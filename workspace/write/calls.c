#include <sys/statvfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/store/made.h"
#include "workspace/store/pipes.h"
#include "workspace/store/replace.h"
#include "workspace/write/parts.h"

enum {
    CLOSED_PIPES_NAMED_MAX = 8
};

static int open_at(const struct place *place, int flags, mode_t mode)
{
    return or_errno(openat(place->dir, place->name, flags | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC, mode));
}

static int open_private(const struct writer *writer, const struct place *place, int flags)
{
    scoped_fd handle = private_handle(writer, place);

    return handle < 0 ? handle
                      : or_errno(open(handle_path(handle).text,
                                      (flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW)) | O_CLOEXEC));
}

static mode_t current_umask(void)
{
    const mode_t mask = umask(0);

    umask(mask);
    return mask;
}

/* The mode of a new file does not limit the descriptor that made it. */
static int create_private(struct writer *writer, struct place *place, const struct verdict *verdict,
                          int flags, mode_t mode)
{
    scoped_fd empty = handle_from_text("", 0, S_IRUSR | S_IWUSR);
    const int begun = empty < 0 ? empty : private_begin(writer, place, empty, verdict);
    const int fd = begun < 0 ? begun : open_private(writer, place, flags);

    if (fd >= 0)
        fchmod(fd, mode & ~current_umask() & ACCESSPERMS);
    return fd;
}

static int create(struct writer *writer, struct place *place, int flags, mode_t mode)
{
    struct verdict verdict;
    int result = writer_prepare(writer, place, S_IFREG, &verdict);

    if (result == 0 && (!rule_is_plain(verdict.rule) || private_is_removed(writer, place->path)))
        return create_private(writer, place, &verdict, flags, mode);
    if (result < 0 || (result = recorder_touch(&writer->recorder, place->path, &place->stamp)) < 0)
        return result;

    const int fd = open_at(place, flags | O_EXCL, mode);

    if (fd >= 0 && stamp_take(fd, "", &place->stamp) == 0)
        recorder_now(&writer->recorder, place->path, &place->stamp, true);
    return fd;
}

static int check_writable(const struct place *place)
{
    return or_errno(faccessat(place->dir, place->name, W_OK, AT_EACCESS));
}

static int open_existing(struct writer *writer, struct place *place, enum view_kind view, int flags)
{
    const bool is_redacted = view == VIEW_MASKED && map_get(&writer->redacted, place->path);
    struct verdict verdict;
    int result = is_redacted           ? private_adopt_mask(writer, place->path)
                 : view == VIEW_MASKED ? -EROFS
                                       : check_writable(place);

    if (result < 0 || (result = writer_prepare(writer, place, S_IFREG, &verdict)) < 0)
        return result;
    free(map_delete(&writer->departed, &place->stamp.id, sizeof place->stamp.id));
    if (verdict.rule == RULE_LOCK && view == VIEW_HOST)
        return -EPERM;
    if (view != VIEW_HOST || !rule_is_plain(verdict.rule))
        return (result = private_begin(writer, place, -1, &verdict)) < 0 ? result
                                                                         : open_private(writer, place, flags);
    result = prepare_for_writing(&writer->recorder, place, flags & O_TRUNC);
    return result < 0 ? result : open_at(place, flags & ~O_CREAT, 0);
}

int writer_open(struct writer *writer, struct place *place, int flags, mode_t mode)
{
    const enum view_kind view = private_classify(writer, place);

    if (!place->stamp.mode)
        return flags & O_CREAT ? create(writer, place, flags, mode) : -ENOENT;
    /* A file that only counts as removed is still there for a command that would keep its content. */
    if (private_is_removed(writer, place->path) && (flags & O_TRUNC || (flags & O_CREAT && flags & O_EXCL)))
        return create(writer, place, flags, flags & O_CREAT ? mode : place->stamp.mode | S_IWUSR);
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return -EEXIST;
    if (!S_ISREG(place->stamp.mode) || ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_TRUNC)))
        return S_ISDIR(place->stamp.mode) ? -EISDIR : open_at(place, flags & ~O_CREAT, 0);
    return flags & O_DIRECTORY ? -ENOTDIR : open_existing(writer, place, view, flags);
}

int writer_mkdir(struct writer *writer, struct place *place, mode_t mode)
{
    struct verdict verdict;
    int result = place->stamp.mode ? -EEXIST : writer_prepare(writer, place, S_IFDIR, &verdict);

    if (result < 0 || (result = mkdir_recorded(&writer->recorder, place, mode)) < 0)
        return result;
    if (verdict.rule >= RULE_VOUCHED && !verdict.git_folder)
        set_add(&writer->new_folders, place->path);
    return 0;
}

/* The file is emptied first, or its secrets would show between the stand-in's unmounting and its removal. */
static int remove_redacted(struct writer *writer, struct place *place)
{
    scoped_fd empty = handle_from_text("", 0, S_IRUSR | S_IWUSR);
    scoped_place host = NO_PLACE;
    int result = place_find(&writer->store->roots, place->path, &host);
    scoped_fd target = place_handle(&host);

    if (result < 0 || (result = keep_before_write(&writer->recorder, &host)) < 0 ||
        (result = content_overwrite(empty, target)) < 0 ||
        (result = private_discard(writer, place->path)) < 0 ||
        (result = private_unmask(writer, place->path)) < 0 || (result = place_refresh(place)) < 0)
        return result;
    return remove_recorded(&writer->recorder, place);
}

/* No mount can make a file absent, so one that must stay on the host is shown as something that git finds
 * unchanged. For a hidden one that is any read-only file (see workspace/survey/stand_ins.c). */
static int remove_hidden(struct writer *writer, const struct place *place)
{
    static const char notice[] = "# Postern hid this file, so it stays; --unhide lets commands remove it.\n";
    scoped_fd text = handle_from_text(notice, sizeof notice - 1, place->stamp.mode & S_IXUSR ? 0555 : 0444);

    private_adopt_mask(writer, place->path);
    return private_show(writer, place->path, text, NULL, true);
}

static int open_host_file(struct writer *writer, const char *path)
{
    scoped_place host = NO_PLACE;

    return place_find(&writer->store->roots, path, &host) == 0 && stamp_is_real(&host.stamp)
               ? place_handle(&host)
               : -ENOENT;
}

int writer_remove(struct writer *writer, struct place *place)
{
    if (place->stamp.is_mount_point && map_get(&writer->removable, place->path) &&
        !map_get(&writer->shown, place->path) &&
        table_judge(&writer->table, place->path, S_IFREG).rule == RULE_ORDINARY)
        return private_remove_covered(writer, place);

    const enum view_kind view = private_classify(writer, place);
    struct verdict verdict;
    int result = place->stamp.mode ? writer_check_removal(writer, place, view, &verdict) : -ENOENT;

    if (result < 0)
        return result;
    if (view != VIEW_HOST && map_get(&writer->redacted, place->path))
        return remove_redacted(writer, place);
    if (view != VIEW_HOST && map_get(&writer->rewritable, place->path))
        return remove_hidden(writer, place);

    scoped_fd policy =
        verdict.rule == RULE_POLICY && !S_ISDIR(place->stamp.mode) ? open_host_file(writer, place->path) : -1;

    if (policy >= 0)
        return private_show(writer, place->path, policy, "the repository's policy changes only with your say",
                            true);
    if (view == VIEW_PRIVATE &&
        ((result = private_discard(writer, place->path)) < 0 || (result = place_refresh(place)) < 0))
        return result;
    return place->stamp.mode ? remove_recorded(&writer->recorder, place) : 0;
}

int writer_put(struct writer *writer, struct place *place, int source)
{
    const enum view_kind view = private_classify(writer, place);
    struct verdict verdict;
    struct stamp stamp;
    int result = source < 0 ? source : stamp_take(source, "", &stamp);

    if (result == 0 && place->stamp.mode)
        result = writer_check_removal(writer, place, view, &verdict);
    if (result == 0 && view == VIEW_MASKED)
        result = private_adopt_mask(writer, place->path);
    if (result < 0 || (result = writer_prepare(writer, place, stamp.mode & S_IFMT, &verdict)) < 0)
        return result;
    return judge_and_land(writer, place->path, source, false);
}

/* A file whose only name is in the undo store, or lies outside the view, must not get one here. */
static bool is_own_unnamed(const struct writer *writer, const struct stamp *stamp, const struct place *to)
{
    struct stamp folder;

    if (stamp->links > 0)
        return recorder_is_new(&writer->recorder, stamp);
    return stamp_take(to->dir, "", &folder) == 0 && folder.mount == stamp->mount;
}

/* Git writes its own files in place, so only an object, which it never changes, may have a second name. */
int writer_link(struct writer *writer, struct place *from, int handle, struct place *to)
{
    const enum view_kind view = from ? private_classify(writer, from) : VIEW_HOST;
    struct verdict verdict;
    struct stamp stamp;
    int result = to->stamp.mode ? -EEXIST : view == VIEW_MASKED ? -EXDEV : stamp_take(handle, "", &stamp);

    if (result == 0 && (S_ISDIR(stamp.mode) || (!from && !is_own_unnamed(writer, &stamp, to))))
        result = faccessat(to->dir, ".", W_OK, AT_EACCESS) < 0 ? -errno
                 : S_ISDIR(stamp.mode)                         ? -EPERM
                                                               : -ENOENT;
    if (result < 0 || (result = writer_prepare(writer, to, stamp.mode & S_IFMT, &verdict)) < 0)
        return result;

    const enum rule source_rule =
        from ? table_judge(&writer->table, from->path, stamp.mode & S_IFMT).rule : RULE_ORDINARY;

    if (view == VIEW_PRIVATE || !rule_is_plain(verdict.rule) || !rule_is_plain(source_rule) ||
        (verdict.rule == RULE_GIT_DATA && !verdict_is_object(&verdict, to->path)))
        return judge_and_land(writer, to->path, handle, false);
    if ((from && (result = recorder_touch(&writer->recorder, from->path, &from->stamp)) < 0) ||
        (result = recorder_touch(&writer->recorder, to->path, &to->stamp)) < 0)
        return result;
    if (from)
        recorder_follow(&writer->recorder, from);
    if (linkat(AT_FDCWD, handle_path(handle).text, to->dir, to->name, AT_SYMLINK_FOLLOW) < 0)
        return -errno;
    recorder_now(&writer->recorder, to->path, &stamp, !from);
    return 0;
}

/* A link that has to be judged is first made in the store. */
static int offer_node(struct writer *writer, const struct place *place, node_maker *make, void *context)
{
    static const char name[] = "node";
    int result = recorder_start(&writer->recorder);

    if (result < 0 || (result = make(context, writer->recorder.folder, name)) < 0)
        return result;

    scoped_fd node = handle_open(writer->recorder.folder, name);

    unlinkat(writer->recorder.folder, name, 0);
    return judge_and_land(writer, place->path, node, false);
}

int writer_make_node(struct writer *writer, struct place *place, mode_t type, node_maker *make, void *context)
{
    struct verdict verdict;

    private_classify(writer, place);

    const bool is_removed = private_is_removed(writer, place->path);
    int result = place->stamp.mode && !is_removed ? -EEXIST : writer_prepare(writer, place, type, &verdict);

    if (result == 0 && (is_removed || !rule_is_plain(verdict.rule)))
        return offer_node(writer, place, make, context);
    if (result < 0 || (result = recorder_touch(&writer->recorder, place->path, &place->stamp)) < 0)
        return result;
    if (S_ISFIFO(type)) /* The survey may see the pipe before it has its mark. */
        made_begin(writer->store->folder, place->path, writer->recorder.name);
    if ((result = make(context, place->dir, place->name)) == 0 && place_refresh(place) == 0)
        recorder_now(&writer->recorder, place->path, &place->stamp, true);
    if (S_ISFIFO(type) && result == 0)
        pipe_mark(writer->store, place->dir, place->name, place->path);
    if (S_ISFIFO(type))
        made_end(writer->store->folder, place->path, -1);
    return result;
}

void writer_note_closed_pipe(struct writer *writer, const char *path)
{
    if (writer->closed_pipes.count < CLOSED_PIPES_NAMED_MAX)
        set_add(&writer->closed_pipes, path);
}

int writer_check_pipe(struct writer *writer, const struct place *place, int handle)
{
    if (text_equal(place->path, place->root->path) || pipe_is_marked(writer->store->folder, handle))
        return 0;
    writer_note_closed_pipe(writer, place->path);
    return -EACCES;
}

int writer_open_for_metadata(struct writer *writer, struct place *place, mode_t mode, bool changes_attributes)
{
    const enum view_kind view = private_classify(writer, place);
    const mode_t gained = mode & ~place->stamp.mode;
    struct statvfs mount;
    int result = 0;

    if (view == VIEW_MASKED || private_is_stand_in(writer, place->path))
        return -EROFS;
    if (!place->stamp.mode)
        return -ENOENT;
    if (place->stamp.mount != place->root->mount && fstatvfs(place->dir, &mount) == 0 &&
        mount.f_flag & ST_RDONLY)
        return -EROFS;

    const struct verdict verdict = table_judge(&writer->table, place->path, place->stamp.mode & S_IFMT);

    if (S_ISREG(place->stamp.mode) &&
        (view == VIEW_PRIVATE || (verdict.rule >= RULE_VOUCHED && verdict.rule != RULE_LOCK &&
                                  (changes_attributes || gained & (S_IXUSR | S_IWGRP | S_IWOTH))))) {
        return (result = private_begin(writer, place, -1, &verdict)) < 0 ? result
                                                                         : private_handle(writer, place);
    }
    if (view == VIEW_HOST) {
        result = detach_other_links(&writer->recorder, place);
        if (result == 0 && changes_attributes)
            result = recorder_keep(&writer->recorder, place, KEEP_BEFORE_WRITE);
        else if (result == 0 && mode == (place->stamp.mode & ALLPERMS))
            result = recorder_note_retiming(&writer->recorder, &place->stamp);
        recorder_follow(&writer->recorder, place);
    }
    return result < 0 ? result : place_handle(place);
}
