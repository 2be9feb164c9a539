#include "workspace/store/recorder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/git/index.h"
#include "workspace/git/repository.h"

#define KEPT_DRAFT "draft"
#define ANY_TIME UINT64_MAX

enum {
    BLOCK_BYTES = 4096
};

struct touched_path {
    uint64_t tick, interruptions;
    struct file_id now; /* The file that the last change left there. Zeroed for none. */
};

struct touched_file {
    struct stamp first;                        /* Zeroed for a new file. */
    uint64_t changed, modified, interruptions; /* When the file was last seen. */
    bool is_kept, is_written, has_new_attributes;
};

static void begin_line(struct buffer *lines, enum journal_line kind)
{
    if (lines->length)
        buffer_add(lines, "\n");
    buffer_append(lines, (char[]){(char)kind, ' '}, 2);
}

static void add_same(struct buffer *lines, const struct stamp *a, const struct stamp *b)
{
    char first[STAMP_KEY_SIZE], second[STAMP_KEY_SIZE];

    stamp_key(a, first);
    stamp_key(b, second);
    begin_line(lines, LINE_SAME);
    buffer_printf(lines, "%s %s", first, second);
}

static int append(struct recorder *recorder, const struct buffer *lines)
{
    struct error err;

    recorder->bytes += lines->length;
    return lines->length ? journal_append(&recorder->file, lines->data, lines->length, &err) : 0;
}

void recorder_init(struct recorder *recorder, struct store *store, const char *kind, const char *session,
                   const char *call)
{
    *recorder = (struct recorder){store, session, cJSON_CreateObject(), .folder = -1, .file = {.fd = -1}};
    json_set_integer(recorder->header, "version", JOURNAL_VERSION);
    json_set_text(recorder->header, "kind", kind);
    json_set_text(recorder->header, "call", call);
}

bool recorder_is_for_call(const struct recorder *recorder)
{
    return text_equal(json_text(recorder->header, "kind"), "call");
}

/* Under root, files are moved in with their owner's rights. The folders above keep everyone else out. */
static int make_folder(struct recorder *recorder, const char *name)
{
    const int undo = recorder->store->undo;
    scoped_text marker = path_join(STORE_OPEN, name);
    scoped_text header = json_print(recorder->header);
    struct error err;

    if (mkdirat(undo, name, 0700) < 0 || fchmodat(undo, name, ACCESSPERMS, 0) < 0)
        return -errno;
    adopt_owner(undo, name);
    if ((recorder->folder = handle_open(undo, name)) < 0)
        return recorder->folder;
    if (journal_open(recorder->folder, JOURNAL_FILE, &recorder->file, &err) < 0 ||
        journal_append(&recorder->file, header, strlen(header), &err) < 0)
        return -err.code;
    adopt_owner(recorder->folder, JOURNAL_FILE);
    return or_errno(symlinkat(name, recorder->store->folder, marker));
}

int recorder_start(struct recorder *recorder)
{
    if (recorder->name)
        return 0;

    scoped_text name = text_format("%016" PRIx64 "-%s", store_tick(recorder->store), recorder->session);
    const int made = make_folder(recorder, name);

    if (made < 0) {
        journal_close(&recorder->file);
        unlinkat(recorder->folder, JOURNAL_FILE, 0);
        unlinkat(recorder->store->undo, name, AT_REMOVEDIR);
        fd_drop(&recorder->folder);
        return made;
    }
    recorder->name = TAKE(name);
    recorder->bytes += 2 * BLOCK_BYTES;
    return 0;
}

/* A journal has only the inode's number. */
static struct file_id id_of(const struct recorder *recorder, const struct stamp *stamp)
{
    return recorder->is_recovering ? (struct file_id){.inode = stamp->id.inode} : stamp->id;
}

static struct touched_file *find_file(const struct recorder *recorder, const struct stamp *stamp)
{
    const struct file_id id = id_of(recorder, stamp);

    return map_find(&recorder->files, &id, sizeof id);
}

static void note_seen(const struct recorder *recorder, struct touched_file *file, const struct stamp *stamp)
{
    file->changed = stamp->changed;
    file->modified = stamp->modified;
    file->interruptions = recorder->store->interruptions;
}

static struct touched_file *add_file(struct recorder *recorder, const struct stamp *stamp,
                                     const struct stamp *first)
{
    struct touched_file *file = NEW(struct touched_file);
    const struct file_id id = id_of(recorder, stamp);

    *file = (struct touched_file){.first = first ? *first : (struct stamp){0}, .is_written = !first};
    note_seen(recorder, file, stamp);
    free(map_store(&recorder->files, &id, sizeof id, file));
    return file;
}

/* Another call may have written the file meanwhile. If it only renamed it, its own journal says so. */
static struct touched_file *find_file_anew(struct recorder *recorder, const struct stamp *stamp)
{
    struct touched_file *file = stamp->mode ? find_file(recorder, stamp) : NULL;

    if (!file || file->is_written || file->interruptions == recorder->store->interruptions ||
        (file->changed == stamp->changed && file->modified == stamp->modified))
        return file;
    return add_file(recorder, stamp, stamp);
}

void recorder_follow(struct recorder *recorder, const struct place *place)
{
    const struct touched_file *file = find_file(recorder, &place->stamp);

    if (!file || file->is_written || S_ISDIR(place->stamp.mode))
        return;
    if (recorder->followed_count == FOLLOWED_MAX)
        recorder_catch_up(recorder);
    recorder->followed[recorder->followed_count++] = place_handle(place);
}

/* A line that can't be written now is made up for when the path is stamped. */
void recorder_catch_up(struct recorder *recorder)
{
    scoped_buffer lines = {0};

    while (recorder->followed_count > 0) {
        scoped_fd handle = recorder->followed[--recorder->followed_count];
        struct stamp now;
        struct touched_file *file = stamp_take(handle, "", &now) == 0 ? find_file(recorder, &now) : NULL;

        if (!file || file->is_written || now.size != file->first.size)
            continue;
        if (now.changed != file->changed && now.links > 0)
            add_same(&lines, &now, &file->first);
        note_seen(recorder, file, &now);
    }
    append(recorder, &lines);
}

static void add_path(struct recorder *recorder, const char *path, uint64_t tick, struct file_id now)
{
    struct touched_path *touched = NEW(struct touched_path);

    *touched = (struct touched_path){tick, recorder->store->interruptions, now};
    free(map_put(&recorder->paths, path, touched));
}

static void add_foreign(struct buffer *lines, uint64_t tick, uint64_t sealed)
{
    begin_line(lines, LINE_FOREIGN);
    number_print(lines, tick);
    number_print(lines, sealed);
}

bool recorder_left(const struct recorder *recorder, const char *path, const struct stamp *stamp)
{
    const struct touched_path *known = map_get(&recorder->paths, path);

    return known && memcmp(&known->now, &stamp->id, sizeof known->now) == 0;
}

int recorder_touch(struct recorder *recorder, const char *path, const struct stamp *stamp)
{
    static const struct stamp absent;
    const struct touched_path *known = map_get(&recorder->paths, path);
    scoped_buffer lines = {0};

    if (stamp_is_placeholder(stamp) && !recorder_left(recorder, path, stamp))
        stamp = &absent;

    const struct touched_file *file = find_file_anew(recorder, stamp);

    if (recorder_left(recorder, path, stamp))
        return 0;

    int result = recorder_start(recorder);
    const uint64_t tick = store_tick(recorder->store);

    if (!recorder->is_timed) {
        begin_line(&lines, LINE_TIME);
        number_print(&lines, (uint64_t)clock_wall_ms());
    }
    if (known)
        add_foreign(&lines, known->tick, store_tick(recorder->store));
    begin_line(&lines, LINE_BEFORE);
    number_print(&lines, tick);
    stamp_print(&lines, stamp);
    bytes_encode(&lines, path);
    if (file && !file->is_written && !S_ISDIR(stamp->mode))
        add_same(&lines, stamp, &file->first);
    if (result < 0 || (result = append(recorder, &lines)) < 0)
        return result;
    recorder->is_timed = true;
    add_path(recorder, path, tick, stamp->id);
    if (stamp->mode && !file)
        add_file(recorder, stamp, stamp);
    return 0;
}

static int keep_copy(struct recorder *recorder, const struct place *place, const char *key, uint64_t limit)
{
    scoped_fd handle = place_handle(place);
    const int copied = content_copy(handle, recorder->folder, KEPT_DRAFT, limit);

    return copied < 0 ? copied : or_errno(renameat(recorder->folder, KEPT_DRAFT, recorder->folder, key));
}

/* A mount inside the root is absent from the linking mount, which may show another file at that path. */
static int keep_without_copying(struct recorder *recorder, const struct place *place, const char *key,
                                bool move)
{
    const struct root *root = place->root;
    const char *below = path_below(place->path, root->path);
    scoped_text kept = path_join(recorder->name, key);
    struct stamp linked;

    if (move && place->stamp.mount == root->mount)
        return renameat(root->link_root, below, root->link_undo, kept) == 0 ? 1 : -errno;
    if (linkat(root->link_root, below, root->link_undo, kept, 0) < 0)
        return -errno;
    if (stamp_take(recorder->folder, key, &linked) == 0 && stamp_is_same_file(&linked, &place->stamp))
        return 0;
    unlinkat(recorder->folder, key, 0);
    return -EXDEV;
}

static int note_not_kept(struct recorder *recorder, const char *path)
{
    scoped_buffer line = {0};

    begin_line(&line, LINE_NOT_KEPT);
    bytes_encode(&line, path);
    return append(recorder, &line);
}

int recorder_keep(struct recorder *recorder, const struct place *place, enum keep how)
{
    struct touched_file *file = find_file(recorder, &place->stamp);
    char key[STAMP_KEY_SIZE];
    int result = 0;

    if (!file || S_ISDIR(place->stamp.mode))
        return 0;
    if (how == KEEP_BEFORE_REPLACE || (how == KEEP_BY_MOVING && place->stamp.links > 1))
        recorder_follow(recorder, place);
    if (!file->is_kept && !file->is_written) {
        stamp_key(&file->first, key);
        result = how == KEEP_BEFORE_WRITE ? -EXDEV
                                          : keep_without_copying(recorder, place, key, how == KEEP_BY_MOVING);
        if (result < 0)
            result = keep_copy(recorder, place, key, how == KEEP_BEFORE_WRITE ? KEEP_IN_PLACE_BYTES_MAX : 0);
        if (result == -EFBIG && how == KEEP_BEFORE_WRITE)
            result = note_not_kept(recorder, place->path);
        else if (result >= 0)
            recorder->bytes += place->stamp.size + BLOCK_BYTES;
        if (result < 0)
            return result;
        file->is_kept = true;
    }
    file->is_written |= how == KEEP_BEFORE_WRITE;
    /* Where files have no time of birth, the inode's next user must not be taken for this one. */
    if (how != KEEP_BEFORE_WRITE && !place->stamp.id.born && place->stamp.links == 1 && file->is_written)
        free(map_delete(&recorder->files, &place->stamp.id, sizeof place->stamp.id));
    return result;
}

int recorder_keep_attributes(struct recorder *recorder, const struct place *place)
{
    struct touched_file *file = find_file(recorder, &place->stamp);

    if (file)
        file->has_new_attributes = true;
    return recorder_keep(recorder, place, KEEP_BEFORE_WRITE);
}

void recorder_now(struct recorder *recorder, const char *path, const struct stamp *stamp, bool is_new)
{
    struct touched_path *touched = map_get(&recorder->paths, path);

    if (touched)
        touched->now = stamp ? stamp->id : (struct file_id){0};
    if (stamp && is_new)
        add_file(recorder, stamp, NULL);
    recorder_catch_up(recorder);
}

bool recorder_is_new(const struct recorder *recorder, const struct stamp *stamp)
{
    const struct touched_file *file = find_file(recorder, stamp);

    return file && !file->first.mode;
}

static int append_placing(struct recorder *recorder, const struct stamp *file, const struct stamp *original)
{
    scoped_buffer line = {0};
    char key[STAMP_KEY_SIZE];

    stamp_key(original, key);
    begin_line(&line, LINE_PLACING);
    stamp_print(&line, file);
    buffer_add(&line, key);
    return append(recorder, &line);
}

int recorder_placing(struct recorder *recorder, const struct stamp *file, const struct stamp *original)
{
    add_file(recorder, file, original);
    return append_placing(recorder, file, original);
}

int recorder_note_retiming(struct recorder *recorder, const struct stamp *stamp)
{
    const struct touched_file *file = S_ISDIR(stamp->mode) ? NULL : find_file(recorder, stamp);
    struct stamp retimed = *stamp;

    retimed.modified = ANY_TIME;
    return file && !file->is_written ? append_placing(recorder, &retimed, &file->first) : 0;
}

int recorder_note_repository(struct recorder *recorder, const char *git_folder)
{
    scoped_buffer line = {0};

    if (map_get(&recorder->repositories, git_folder))
        return 0;

    int result = recorder_start(recorder);

    begin_line(&line, LINE_REPOSITORY);
    number_print(&line, store_tick(recorder->store));
    number_print(&line, git_references_fingerprint(&recorder->store->roots, git_folder));
    bytes_encode(&line, git_folder);
    if (result == 0 && (result = append(recorder, &line)) == 0)
        set_add(&recorder->repositories, git_folder);
    return result;
}

int recorder_note_undone(struct recorder *recorder, const uint64_t *ticks, size_t count)
{
    scoped_buffer lines = {0};

    for (size_t i = 0; i < count; i++) {
        begin_line(&lines, LINE_UNDONE);
        number_print(&lines, ticks[i]);
    }
    return append(recorder, &lines);
}

/* ---- Stamping what the changes left */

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

    if (!content_is_same(kept, live))
        return;
    if (place->stamp.changed != first->changed)
        add_same(&sealing->lines, &place->stamp, first);
    else if (unlinkat(recorder->folder, key, 0) == 0)
        recorder->bytes -= first->size;
}

static bool is_being_written(const struct sealing *sealing, const struct touched_file *file)
{
    const struct place *place = &sealing->folder;
    scoped_fd handle = !sealing->is_last && file && file->is_written && S_ISREG(place->stamp.mode)
                           ? place_handle(place)
                           : -1;

    return handle >= 0 && content_has_writers(handle);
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
        add_foreign(&sealing->lines, touched->tick, sealing->tick);
        return;
    }

    const struct touched_file *file = S_ISDIR(after.mode) ? NULL : find_file_anew(recorder, &after);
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
        !text_equal(place->name, DRAFT) && !(file && file->is_written)) {
        add_foreign(&sealing->lines, touched->tick, sealing->tick);
        return;
    }
    if (is_same)
        add_same(&sealing->lines, &after, &file->first);
    else if (file && file->is_kept && !file->has_new_attributes && after.size == file->first.size)
        compare_with_copy(sealing, &file->first);
    begin_line(&sealing->lines, LINE_AFTER);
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
        begin_line(&sealing.lines, LINE_END);
    store_use_reserve_if_full(recorder->store);

    const int result = append(recorder, &sealing.lines);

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

    begin_line(&line, LINE_COMMITTED);

    const int result = recorder->name ? append(recorder, &line) : 0;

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

void recorder_free(struct recorder *recorder)
{
    while (recorder->followed_count > 0)
        fd_drop(&recorder->followed[--recorder->followed_count]);
    cJSON_Delete(TAKE(recorder->header));
    pointer_drop(&recorder->name);
    fd_drop(&recorder->folder);
    journal_close(&recorder->file);
    map_free(&recorder->paths, free);
    map_free(&recorder->files, free);
    set_free(&recorder->repositories);
}

/* ---- After a crash */

/* A file that was copied may have been written since, whatever its size and time say. */
static void resume_entry(struct recorder *recorder, const struct journal_entry *entry)
{
    struct stamp kept;
    char key[STAMP_KEY_SIZE];

    add_path(recorder, entry->path, entry->tick, (struct file_id){0});
    stamp_key(&entry->before, key);
    stamp_take(recorder->folder, key, &kept);
    if (!entry->before.mode)
        return;

    struct touched_file *file = find_file(recorder, &entry->before);
    scoped_buffer line = {0};

    if (!file)
        file = add_file(recorder, &entry->before, &entry->before);
    file->is_written |= kept.mode && kept.id.inode != entry->before.id.inode;
    /* Its other names have the stamp that the keeping gave it. */
    if (kept.links > 1 && stamp_has_same_bytes(&kept, &entry->before))
        add_same(&line, &kept, &entry->before);
    append(recorder, &line);
}

static void resume_placing(struct recorder *recorder, const struct journal_note *note)
{
    struct touched_file *file = find_file(recorder, &note->stamp);
    struct stamp original = note->stamp;
    char *rest = NULL;

    original.id.inode = strtoull(note->text, &rest, 16);
    original.changed = *rest ? strtoull(rest + 1, NULL, 16) : 0;
    if (note->stamp.modified != ANY_TIME)
        add_file(recorder, &note->stamp, &original);
    else if (file)
        file->modified = ANY_TIME;
}

int recorder_resume(struct recorder *recorder, struct store *store, const char *name, struct error *err)
{
    SCOPED(journal_file_free) struct journal_file journal = {0};

    *recorder = (struct recorder){store, .name = text_copy(name), .folder = handle_open(store->undo, name),
                                  .file = {.fd = -1}, .is_recovering = true};
    if (recorder->folder < 0)
        return error_set(err, -recorder->folder, "open the journal %s", name);
    if (journal_open(recorder->folder, JOURNAL_FILE, &recorder->file, err) < 0 ||
        journal_file_read(store->undo, name, &journal, err) < 0)
        return error_result(err);
    recorder->header = TAKE(journal.header);
    json_set_flag(recorder->header, "committed", journal.committed);
    unlinkat(recorder->folder, KEPT_DRAFT, 0);
    for (const struct journal_entry *entry = journal.entries; entry < journal.entries + journal.entry_count;
         entry++)
        if (!entry->sealed)
            resume_entry(recorder, entry);
    for (const struct journal_note *note = journal.notes; note < journal.notes + journal.note_count; note++)
        if (note->kind == LINE_PLACING)
            resume_placing(recorder, note);
    return 0;
}
