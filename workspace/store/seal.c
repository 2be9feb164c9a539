/* Stamping what the changes left. */
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/git/index.h"
#include "workspace/store/touched.h"

struct sealing {
    struct recorder *recorder;
    bool is_last;
    uint64_t tick;
    struct buffer lines;
    struct place folder; /* The last path's, since its neighbours tend to follow. */
    struct map open_paths, open_files;
};

static int find_next(struct sealing *sealing, const char *path)
{
    struct place *place = &sealing->folder;
    const size_t length = (size_t)(path_name(path) - path);

    if (place->dir < 0 || !*place->name || (size_t)(place->name - place->path) != length ||
        strncmp(place->path, path, length) != 0 ||
        roots_find(&sealing->recorder->store->roots, path) != place->root) {
        place_free(place);
        return place_find(&sealing->recorder->store->roots, path, place);
    }
    free(place->path);
    place->path = text_copy(path);
    place->name = place->path + length;
    return place_refresh(place);
}

/* Opening a file for writing is not yet changing it, and nor is `touch`. */
static void compare_with_copy(struct sealing *sealing, const struct stamp *first)
{
    struct recorder *recorder = sealing->recorder;
    const struct place *place = &sealing->folder;
    char key[STAMP_KEY_SIZE];

    stamp_key(first, key);

    scoped_fd kept = handle_open(recorder->folder, key);
    scoped_fd live = place_handle(place);

    if (!content_is_same(kept, live) || !content_has_same_attributes(kept, live))
        return;
    if (place->stamp.changed != first->changed)
        line_add_same(&sealing->lines, &place->stamp, first);
    else if (unlinkat(recorder->folder, key, 0) == 0)
        recorder->bytes -= first->size;
}

static bool is_being_written(const struct sealing *sealing, const struct touched_file *file)
{
    const struct place *place = &sealing->folder;
    scoped_fd handle = !sealing->is_last && file && file->is_written && S_ISREG(place->stamp.mode)
                           ? place_handle(place)
                           : -1;

    /* All names of a file wait together, even if its writer closes it between two of them. */
    return handle >= 0 && (map_find(&sealing->open_files, &place->stamp.id, sizeof place->stamp.id) ||
                           content_has_writers(handle));
}

static void leave_open(struct sealing *sealing, const char *path, const struct touched_path *touched)
{
    const struct touched_file *file = map_find(&sealing->recorder->files, &touched->now, sizeof touched->now);

    map_put(&sealing->open_paths, path, memcpy(NEW(struct touched_path), touched, sizeof *touched));
    if (file)
        free(map_store(&sealing->open_files, &touched->now, sizeof touched->now,
                       memcpy(NEW(struct touched_file), file, sizeof *file)));
}

static void seal_path(struct sealing *sealing, const char *path, const struct touched_path *touched)
{
    struct recorder *recorder = sealing->recorder;
    const struct place *place = &sealing->folder;
    struct stamp after = {0};

    /* A path that can't be looked at in the end gets no line, and is later taken to be as the sandbox left
     * it. */
    if (touched->now.inode || recorder->is_recovering ||
        touched->interruptions != recorder->store->interruptions) {
        if (find_next(sealing, path) < 0) {
            if (!sealing->is_last)
                leave_open(sealing, path, touched);
            return;
        }
        after = !touched->now.inode && stamp_is_placeholder(&place->stamp) ? after : place->stamp;
    }
    if (!recorder->is_recovering && memcmp(&after.id, &touched->now, sizeof after.id) != 0) {
        line_add_foreign(&sealing->lines, touched->tick, sealing->tick);
        return;
    }

    const struct touched_file *file = S_ISDIR(after.mode) ? NULL : touched_find_anew(recorder, &after);
    const bool is_same = file && !file->is_written && after.size == file->first.size &&
                         (!recorder->is_recovering || !S_ISREG(after.mode) ||
                          after.modified == file->modified || file->modified == ANY_TIME);

    if (is_being_written(sealing, file)) {
        leave_open(sealing, path, touched);
        return;
    }
    /* Only a call writes files that its journal has not announced, but for a draft and a file that
     * was kept in order to be written in place. */
    if (recorder->is_recovering && !recorder_is_for_call(recorder) && S_ISREG(after.mode) && !is_same &&
        !text_starts_with(place->name, DRAFT_PREFIX) && !(file && file->is_written)) {
        line_add_foreign(&sealing->lines, touched->tick, sealing->tick);
        return;
    }
    if (is_same)
        line_add_same(&sealing->lines, &after, &file->first);
    else if (file && file->is_kept && after.size == file->first.size)
        compare_with_copy(sealing, &file->first);
    if (S_ISDIR(after.mode)) {
        scoped_fd folder = place_handle(place);

        line_add_attributes(&sealing->lines, LINE_LEFT, touched->tick, folder);
    }
    line_begin(&sealing->lines, LINE_AFTER);
    number_print(&sealing->lines, touched->tick);
    number_print(&sealing->lines, sealing->tick);
    number_print(&sealing->lines,
                 S_ISREG(after.mode) && *place->name ? git_index_fingerprint(place->dir, place->name) : 0);
    stamp_print(&sealing->lines, &after);
}

static int seal(struct recorder *recorder, bool is_last)
{
    struct sealing sealing = {recorder, is_last, store_tick(recorder->store), .folder = NO_PLACE};

    recorder_catch_up(recorder);
    MAP_FOREACH(entry, &recorder->paths)
        seal_path(&sealing, entry->key, entry->value);
    if (is_last)
        line_begin(&sealing.lines, LINE_END);
    store_use_reserve_if_full(recorder->store);

    const int result = recorder_append(recorder, &sealing.lines);

    map_free(result == 0 ? &recorder->paths : &sealing.open_paths, free);
    map_free(result == 0 ? &recorder->files : &sealing.open_files, free);
    if (result == 0) {
        recorder->paths = sealing.open_paths;
        recorder->files = sealing.open_files;
        recorder->is_timed = false;
        set_free(&recorder->repositories);
    }
    buffer_free(&sealing.lines);
    place_free(&sealing.folder);
    return result;
}

int recorder_checkpoint(struct recorder *recorder)
{
    return recorder->paths.count ? seal(recorder, false) : 0;
}

int recorder_commit(struct recorder *recorder)
{
    scoped_buffer line = {0};

    line_begin(&line, LINE_COMMITTED);

    const int result = recorder->name ? recorder_append(recorder, &line) : 0;

    if (result == 0)
        json_set_flag(recorder->header, "committed", true);
    return result;
}

int recorder_finish(struct recorder *recorder)
{
    const int result = recorder->name ? seal(recorder, true) : 0;

    if (result == 0 && recorder->name &&
        (recorder_is_for_call(recorder) || json_flag(recorder->header, "committed"))) {
        scoped_text marker = path_join(STORE_OPEN, recorder->name);

        unlinkat(recorder->store->folder, marker, 0);
    }
    return result;
}

static void sync_file(int dir, const char *name)
{
    scoped_fd fd = or_errno(openat(dir, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));

    if (fd >= 0)
        fsync(fd);
}

void recorder_sync(const struct recorder *recorder)
{
    if (!recorder->name)
        return;
    sync_file(recorder->folder, JOURNAL_FILE);
    for (size_t i = 0; i < recorder->copies.count; i++)
        sync_file(recorder->folder, recorder->copies.items[i]);
    sync_file(recorder->folder, ".");
    sync_file(recorder->store->undo, ".");
}
