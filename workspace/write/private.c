/* A private version is mounted over the host's file in the call's view. Where the host has no such file, an
 * empty placeholder is made to mount it on. Calls share the placeholders, and the last one removes them. */
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/store/quarantine.h"
#include "workspace/store/replace.h"
#include "workspace/table/content.h"
#include "workspace/write/parts.h"

#define PLACEHOLDER_LOCK "placeholders"

static const char UNFINISHED[] = "the call ended while it was being written";

/* `name` is that of a struct mount_request. */
static int ask_for_mount(const struct writer *writer, const char *name, const char *path)
{
    struct mount_request request = {0};
    int answer = -EIO;

    snprintf(request.name, sizeof request.name, "%s", name);
    snprintf(request.path, sizeof request.path, "%s", path);
    if (send(writer->mounts, &request, sizeof request, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(recv(writer->mounts, &answer, sizeof answer, 0)) != sizeof answer)
        return -EIO;
    return answer;
}

static struct private_mount *shown_at(struct writer *writer, const char *path)
{
    struct private_mount *shown = map_get(&writer->shown, path);

    if (!shown)
        map_put(&writer->shown, path, shown = NEW(struct private_mount));
    return shown;
}

static void set_pending(struct writer *writer, struct private_mount *shown, bool is_pending)
{
    writer->pending += is_pending;
    writer->pending -= shown->is_pending;
    shown->is_pending = is_pending;
}

static void forget(struct writer *writer, const char *path)
{
    struct private_mount *shown = map_remove(&writer->shown, path);

    if (shown)
        set_pending(writer, shown, false);
    free(shown);
}

bool private_is_removed(const struct writer *writer, const char *path)
{
    const struct private_mount *shown = map_get(&writer->shown, path);

    return shown && shown->is_removed;
}

bool private_is_stand_in(const struct writer *writer, const char *path)
{
    const struct private_mount *shown = map_get(&writer->shown, path);

    return shown && shown->is_removed && shown->is_throwaway;
}

int private_unmount(struct writer *writer, const char *path)
{
    struct private_mount *shown = map_get(&writer->shown, path);
    const int result = shown && shown->is_mounted ? ask_for_mount(writer, "", path) : 0;

    /* The mount is gone already if the host has replaced the file. */
    if (shown && (result == 0 || result == -EINVAL || result == -ENOENT))
        shown->is_mounted = false;
    return shown && shown->is_mounted ? result : 0;
}

int private_unmask(struct writer *writer, const char *path)
{
    int result = 0;

    while (writer->mounts >= 0 && result == 0)
        result = ask_for_mount(writer, "", path);
    return result == -EINVAL ? 0 : result;
}

/* postern-sandbox may have more rights than the command, so the command's are checked here. */
int private_remove_covered(struct writer *writer, struct place *place)
{
    struct recorder *recorder = &writer->recorder;
    scoped_place host = NO_PLACE;
    int result = or_errno(faccessat(place->dir, ".", W_OK, AT_EACCESS));

    if (result < 0 || (result = place_find(&writer->store->roots, place->path, &host)) < 0)
        return result;
    if (!stamp_is_file(&host.stamp) || host.stamp.user != geteuid() || host.stamp.is_mount_point)
        return -EBUSY;
    if ((result = recorder_touch(recorder, host.path, &host.stamp)) < 0 ||
        (result = recorder_keep(recorder, &host, KEEP_BEFORE_REPLACE)) < 0 ||
        (result = ask_for_mount(writer, "/", host.path)) < 0)
        return result;
    recorder_now(recorder, host.path, NULL, false);
    map_remove(&writer->dropped, host.path);
    map_remove(&writer->closed_pipes, host.path);
    return place_refresh(place);
}

static void note_refusal(struct writer *writer, const char *path)
{
    if (writer_may_hide(writer, path))
        set_add(&writer->dropped, path);
    else if (map_get(&writer->removable, path))
        writer_note_closed_pipe(writer, path);
}

enum view_kind private_classify(struct writer *writer, struct place *place)
{
    struct private_mount *shown = map_get(&writer->shown, place->path);
    scoped_private version = {0};
    struct stamp file = {0};

    if (!shown && (!place->stamp.is_mount_point || text_equal(place->path, place->root->path)))
        return VIEW_HOST;
    if (!shown) {
        note_refusal(writer, place->path);
        return VIEW_MASKED;
    }

    scoped_fd handle = quarantine_open_file(writer->store->folder, place->path);

    stamp_take(handle, "", &file);

    const bool is_on_top =
        place->stamp.is_mount_point && (stamp_is_same_file(&file, &place->stamp) || place->stamp.links == 0);

    if (is_on_top && place->stamp.links &&
        quarantine_read(writer->store->folder, place->path, &version) == 0 &&
        quarantine_is_current(&writer->store->roots, &version))
        return VIEW_PRIVATE;
    /* The user has changed the file, or has restored or discarded this version. */
    if (is_on_top && (private_unmount(writer, place->path) < 0 || place_refresh(place) < 0))
        return VIEW_MASKED;
    if (!shown->is_quarantined && !shown->is_pending)
        quarantine_drop(&writer->recorder, place->path);
    forget(writer, place->path);
    return place->stamp.is_mount_point ? VIEW_MASKED : VIEW_HOST;
}

static int hold_placeholders(struct writer *writer)
{
    if (writer->placeholder_lock >= 0)
        return 0;
    writer->placeholder_lock =
        or_errno(openat(writer->store->folder, PLACEHOLDER_LOCK, O_RDONLY | O_CREAT | O_CLOEXEC, 0644));
    return writer->placeholder_lock < 0
               ? writer->placeholder_lock
               : or_errno(TEMP_FAILURE_RETRY(flock(writer->placeholder_lock, LOCK_SH)));
}

static int make_placeholder(struct writer *writer, const char *path)
{
    scoped_place place = NO_PLACE;
    int result = hold_placeholders(writer);

    if (result < 0 || (result = place_find(&writer->store->roots, path, &place)) < 0 || place.stamp.mode)
        return result;

    scoped_fd fd =
        place.dir < 0
            ? place.dir
            : or_errno(openat(place.dir, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));

    return fd < 0
               ? fd
               : or_errno(futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {PLACEHOLDER_SECONDS}}));
}

static int mount_version(struct writer *writer, const char *path, struct private_mount *shown)
{
    scoped_text file = quarantine_file(path);
    int result = shown->is_mounted ? 0 : make_placeholder(writer, path);

    if (result == 0 && !shown->is_mounted)
        result = ask_for_mount(writer, path_name(file), path);
    shown->is_mounted = result == 0;
    return result;
}

static unsigned count_new_folders(const struct writer *writer, const char *path)
{
    scoped_text folder = text_copy(path);
    unsigned count = 0;

    while (path_climb(folder) && map_get(&writer->new_folders, folder))
        count++;
    return count;
}

/* Other calls may have the file mounted, so it keeps its inode where it can. */
static int store_content(struct writer *writer, const char *path, int source)
{
    scoped_text file = quarantine_file(path);
    scoped_place place = NO_PLACE;
    struct stamp stamp;
    int result = source < 0 ? source : stamp_take(source, "", &stamp);

    if (result < 0 || (result = place_find(&writer->store->roots, file, &place)) < 0 ||
        stamp_is_same_file(&stamp, &place.stamp))
        return result;
    if (!S_ISREG(stamp.mode) || !S_ISREG(place.stamp.mode) || place.stamp.links > 1)
        return (result = private_unmount(writer, path)) < 0
                   ? result
                   : quarantine_fill(&writer->recorder, path, source);

    scoped_fd target = place_handle(&place);

    result = prepare_for_writing(&writer->recorder, &place, false);
    return result < 0 ? result : content_overwrite(source, target);
}

int private_show(struct writer *writer, const char *path, int source, const char *reason, bool removed)
{
    struct private_mount *shown = shown_at(writer, path);
    struct private_version version = {(char *)path,
                                      (char *)writer->session,
                                      (char *)writer->call,
                                      shown->is_throwaway ? NULL : (char *)reason,
                                      .folders = count_new_folders(writer, path),
                                      .removed = removed};
    int result = judge_undo_removal(writer, path);

    quarantine_base(&writer->store->roots, path, version.base);
    if (result == 0)
        result = quarantine_save(&writer->recorder, &version);
    if (result == 0)
        result = store_content(writer, path, source);
    if (result == 0 && writer->mounts >= 0)
        result = mount_version(writer, path, shown);
    if (result < 0 && !shown->is_mounted) {
        private_discard(writer, path);
        return result;
    }
    shown->is_quarantined = version.reason != NULL;
    shown->is_removed = removed;
    set_pending(writer, shown, false);
    return result;
}

int private_adopt_mask(struct writer *writer, const char *path)
{
    const bool is_redacted = map_get(&writer->redacted, path);

    if (!is_redacted && !map_get(&writer->rewritable, path))
        return -EROFS;
    shown_at(writer, path)->is_over_mask = true;
    shown_at(writer, path)->is_throwaway = !is_redacted;
    if (!is_redacted)
        set_add(&writer->dropped, path);
    return 0;
}

int private_begin(struct writer *writer, struct place *place, int source, const struct verdict *verdict)
{
    scoped_text file = quarantine_file(place->path);
    scoped_fd seen = source < 0 ? place_handle(place) : -1;
    scoped_place stored = NO_PLACE;
    const struct private_mount *shown = map_get(&writer->shown, place->path);
    int result = 0;

    if (source >= 0 || !shown || !shown->is_mounted || shown->is_removed)
        result = private_show(writer, place->path, source < 0 ? seen : source,
                              verdict->rule == RULE_LOCK ? NULL : UNFINISHED, false);
    if (result < 0 || (result = place_find(&writer->store->roots, file, &stored)) < 0 ||
        (result = keep_before_write(&writer->recorder, &stored)) < 0)
        return result;
    set_pending(writer, shown_at(writer, place->path), verdict->rule != RULE_LOCK);
    return place_refresh(place);
}

int private_handle(const struct writer *writer, const struct place *place)
{
    scoped_fd seen = place_handle(place);
    scoped_fd stored = quarantine_open_file(writer->store->folder, place->path);
    struct stamp first, second;

    if (stamp_take(seen, "", &first) < 0 || stamp_take(stored, "", &second) < 0 ||
        !stamp_is_same_file(&first, &second))
        return -ESTALE;
    return fd_take(&seen);
}

static void remove_placeholder(struct writer *writer, const char *path)
{
    scoped_place place = NO_PLACE;

    if (place_find(&writer->store->roots, path, &place) == 0 && stamp_is_placeholder(&place.stamp))
        unlinkat(place.dir, place.name, 0);
}

int private_discard(struct writer *writer, const char *path)
{
    const int result = private_unmount(writer, path);

    if (result < 0)
        return result;
    remove_placeholder(writer, path);
    forget(writer, path);
    return quarantine_drop(&writer->recorder, path);
}

/* ---- The start and the end of a call */

/* NOLINTNEXTLINE(misc-no-recursion): bounded by the length of the path. */
static int make_folders(struct writer *writer, const char *path, unsigned count)
{
    scoped_text folder = path_parent(path);
    scoped_place place = NO_PLACE;
    int result = count > 1 ? make_folders(writer, folder, count - 1) : 0;

    if (result < 0 || (result = place_find(&writer->store->roots, folder, &place)) < 0)
        return result;
    if (count > 0)
        set_add(&writer->new_folders, folder);
    if (count > 0 && !place.stamp.mode)
        result = mkdir_recorded(&writer->recorder, &place, 0755);
    return result < 0 || S_ISDIR(place.stamp.mode) ? result : -ENOTDIR;
}

static void show_version(struct writer *writer, const struct private_version *version)
{
    scoped_fd file = quarantine_open_file(writer->store->folder, version->path);
    scoped_place place = NO_PLACE;

    /* Where its folder has gone, there is nothing to show it in. */
    if (make_folders(writer, version->path, version->folders) < 0 ||
        writer_find(writer, version->path, &place) < 0)
        return;
    if (place.stamp.is_mount_point &&
        (!map_get(&writer->redacted, version->path) || config_holds_secret(file)))
        return;

    struct private_mount *shown = shown_at(writer, version->path);

    *shown = (struct private_mount){
        .is_quarantined = true, .is_removed = version->removed, .is_over_mask = place.stamp.is_mount_point};
    if (mount_version(writer, version->path, shown) < 0)
        forget(writer, version->path);
}

int writer_show_quarantine(struct writer *writer, struct error *err)
{
    scoped_privates versions = {0};

    if (quarantine_list(writer->store->folder, &versions, err) < 0)
        return error_result(err);
    if (versions.count > 0)
        hold_placeholders(writer);
    for (const struct private_version *version = versions.items; version < versions.items + versions.count;
         version++)
        if (version->reason && roots_find(&writer->store->roots, version->path) &&
            quarantine_is_current(&writer->store->roots, version))
            show_version(writer, version);
    return 0;
}

static void remove_folders(struct writer *writer, const struct private_version *version)
{
    scoped_text folder = text_copy(version->path);

    for (unsigned left = version->folders; left > 0 && path_climb(folder); left--) {
        scoped_place place = NO_PLACE;

        if (place_find(&writer->store->roots, folder, &place) < 0 || !S_ISDIR(place.stamp.mode) ||
            remove_recorded(&writer->recorder, &place) < 0)
            return;
    }
}

/* Without a view there are no placeholders of this writer's, but there may be folders. */
static void remove_all_placeholders(struct writer *writer)
{
    scoped_privates versions = {0};

    if (hold_placeholders(writer) < 0 || flock(writer->placeholder_lock, LOCK_EX | LOCK_NB) < 0)
        return;
    quarantine_list(writer->store->folder, &versions, &(struct error){0});
    for (const struct private_version *version = versions.items; version < versions.items + versions.count;
         version++) {
        if (!roots_find(&writer->store->roots, version->path))
            continue;
        private_unmask(writer, version->path); /* No process of the call is left to look. */
        remove_placeholder(writer, version->path);
        if (!version->reason)
            quarantine_drop(&writer->recorder, version->path);
    }
    for (size_t i = 0; i < versions.count; i++)
        remove_folders(writer, &versions.items[i]);
}

void private_tidy(struct writer *writer, bool is_last)
{
    scoped_strings passed = {0};

    MAP_FOREACH(entry, &writer->shown) {
        const struct private_mount *shown = entry->value;
        const bool stays = shown->is_pending || shown->is_over_mask || text_ends_with(entry->key, ".lock");

        if (!shown->is_quarantined && (is_last || !stays))
            strings_add(&passed, entry->key);
    }
    for (size_t i = 0; i < passed.count; i++)
        private_discard(writer, passed.items[i]);
    if (is_last && (writer->placeholder_lock >= 0 || writer->shown.count > 0))
        remove_all_placeholders(writer);
    if (is_last)
        fd_drop(&writer->placeholder_lock);
}
