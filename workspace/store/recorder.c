#include "workspace/store/recorder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "workspace/files/attributes.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/git/repository.h"
#include "workspace/store/pipes.h"
#include "workspace/store/touched.h"

enum {
    BLOCK_BYTES = 4096,
    USUAL_LINE_BYTES = 256,
};

void line_begin(struct buffer *lines, enum journal_line kind)
{
    buffer_reserve(lines, USUAL_LINE_BYTES);
    if (lines->length)
        buffer_add(lines, "\n");
    buffer_append(lines, (char[]){(char)kind, ' '}, 2);
}

void line_add_same(struct buffer *lines, const struct stamp *a, const struct stamp *b)
{
    char first[STAMP_KEY_SIZE], second[STAMP_KEY_SIZE];

    stamp_key(a, first);
    stamp_key(b, second);
    line_begin(lines, LINE_SAME);
    buffer_printf(lines, "%s %s", first, second);
}

void line_add_attributes(struct buffer *lines, enum journal_line kind, uint64_t tick, int folder)
{
    scoped_text attributes = attributes_read(folder);

    if (!attributes)
        return;
    line_begin(lines, kind);
    number_print(lines, tick);
    buffer_add(lines, attributes);
}

int recorder_append(struct recorder *recorder, const struct buffer *lines)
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

struct touched_file *touched_find(const struct recorder *recorder, const struct stamp *stamp)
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

struct touched_file *touched_add(struct recorder *recorder, const struct stamp *stamp,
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
struct touched_file *touched_find_anew(struct recorder *recorder, const struct stamp *stamp)
{
    struct touched_file *file = stamp->mode ? touched_find(recorder, stamp) : NULL;

    if (!file || !S_ISREG(stamp->mode) || file->is_written ||
        file->interruptions == recorder->store->interruptions ||
        (file->changed == stamp->changed && file->modified == stamp->modified))
        return file;
    return touched_add(recorder, stamp, stamp);
}

void recorder_follow(struct recorder *recorder, const struct place *place)
{
    const struct touched_file *file = touched_find(recorder, &place->stamp);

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
        struct touched_file *file = stamp_take(handle, "", &now) == 0 ? touched_find(recorder, &now) : NULL;

        if (!file || file->is_written || now.size != file->first.size)
            continue;
        if (now.changed != file->changed && now.links > 0)
            line_add_same(&lines, &now, &file->first);
        note_seen(recorder, file, &now);
    }
    recorder_append(recorder, &lines);
}

void touched_add_path(struct recorder *recorder, const char *path, uint64_t tick, struct file_id now)
{
    struct touched_path *touched = NEW(struct touched_path);

    *touched = (struct touched_path){tick, recorder->store->interruptions, now};
    free(map_put(&recorder->paths, path, touched));
}

void line_add_foreign(struct buffer *lines, uint64_t tick, uint64_t sealed)
{
    line_begin(lines, LINE_FOREIGN);
    number_print(lines, tick);
    number_print(lines, sealed);
}

static bool was_left(const struct touched_path *known, const struct stamp *stamp)
{
    return known && memcmp(&known->now, &stamp->id, sizeof known->now) == 0;
}

bool recorder_left(const struct recorder *recorder, const char *path, const struct stamp *stamp)
{
    return was_left(map_get(&recorder->paths, path), stamp);
}

int recorder_touch(struct recorder *recorder, const char *path, const struct stamp *stamp)
{
    static const struct stamp absent;
    const struct touched_path *known = map_get(&recorder->paths, path);
    scoped_buffer lines = {0};

    if (stamp_is_placeholder(stamp) && !was_left(known, stamp))
        stamp = &absent;

    const struct touched_file *file = touched_find_anew(recorder, stamp);

    if (was_left(known, stamp))
        return 0;

    int result = recorder_start(recorder);
    const uint64_t tick = store_tick(recorder->store);

    if (!recorder->is_timed) {
        line_begin(&lines, LINE_TIME);
        number_print(&lines, (uint64_t)clock_wall_ms());
    }
    if (known)
        line_add_foreign(&lines, known->tick, store_tick(recorder->store));
    line_begin(&lines, LINE_BEFORE);
    number_print(&lines, tick);
    stamp_print(&lines, stamp);
    bytes_encode(&lines, path);
    if (S_ISDIR(stamp->mode)) {
        scoped_fd folder = roots_open(&recorder->store->roots, path);

        line_add_attributes(&lines, LINE_HAD, tick, folder);
    }
    if (file && !file->is_written && !S_ISDIR(stamp->mode))
        line_add_same(&lines, stamp, &file->first);
    if (result < 0 || (result = recorder_append(recorder, &lines)) < 0)
        return result;
    recorder->is_timed = true;
    touched_add_path(recorder, path, tick, stamp->id);
    if (stamp->mode && !file)
        touched_add(recorder, stamp, stamp);
    return 0;
}

static int keep_copy(struct recorder *recorder, const struct place *place, const char *key, uint64_t limit)
{
    scoped_fd handle = place_handle(place);
    int result = content_copy(handle, recorder->folder, KEPT_DRAFT, limit);

    if (result == -EFBIG && limit && store_make_room(recorder->store, recorder->bytes, &place->stamp))
        result = content_copy(handle, recorder->folder, KEPT_DRAFT, 0);
    if (result < 0 || (result = or_errno(renameat(recorder->folder, KEPT_DRAFT, recorder->folder, key))) < 0)
        return result;
    if (S_ISFIFO(place->stamp.mode)) {
        scoped_text kept = text_format(BROKER_UNDO "/%s/%s", recorder->name, key);

        pipe_mark_copy(recorder->store, handle, recorder->folder, key, kept);
    }
    if (S_ISREG(place->stamp.mode))
        strings_add(&recorder->copies, key);
    return 0;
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

    line_begin(&line, LINE_NOT_KEPT);
    bytes_encode(&line, path);
    return recorder_append(recorder, &line);
}

static int note_write(struct recorder *recorder, const struct stamp *stamp)
{
    scoped_buffer line = {0};

    line_begin(&line, LINE_WRITE);
    number_print(&line, store_tick(recorder->store));
    number_print(&line, stamp->id.inode);
    return recorder_append(recorder, &line);
}

int recorder_keep(struct recorder *recorder, const struct place *place, enum keep how)
{
    struct touched_file *file = touched_find(recorder, &place->stamp);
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
            result = keep_copy(recorder, place, key, how == KEEP_BEFORE_WRITE ? LARGE_FILE_BYTES : 0);
        if (result == -EFBIG && how == KEEP_BEFORE_WRITE)
            result = note_not_kept(recorder, place->path);
        else if (result >= 0)
            recorder->bytes += place->stamp.size + BLOCK_BYTES;
        if (result < 0)
            return result;
        file->is_kept = true;
    }
    if (how == KEEP_BEFORE_WRITE && !file->is_written && (result = note_write(recorder, &place->stamp)) < 0)
        return result;
    file->is_written |= how == KEEP_BEFORE_WRITE;
    /* Where files have no time of birth, the inode's next user must not be taken for this one. */
    if (how != KEEP_BEFORE_WRITE && !place->stamp.id.born && place->stamp.links == 1 && file->is_written)
        free(map_delete(&recorder->files, &place->stamp.id, sizeof place->stamp.id));
    return result;
}

void recorder_now(struct recorder *recorder, const char *path, const struct stamp *stamp, bool is_new)
{
    struct touched_path *touched = map_get(&recorder->paths, path);

    if (touched)
        touched->now = stamp ? stamp->id : (struct file_id){0};
    if (stamp && is_new)
        touched_add(recorder, stamp, NULL);
    recorder_catch_up(recorder);
}

bool recorder_is_new(const struct recorder *recorder, const struct stamp *stamp)
{
    const struct touched_file *file = touched_find(recorder, stamp);

    return file && !file->first.mode;
}

static int append_placing(struct recorder *recorder, const struct stamp *file, const struct stamp *original)
{
    scoped_buffer line = {0};
    char key[STAMP_KEY_SIZE];

    stamp_key(original, key);
    line_begin(&line, LINE_PLACING);
    stamp_print(&line, file);
    buffer_add(&line, key);
    return recorder_append(recorder, &line);
}

int recorder_placing(struct recorder *recorder, const struct stamp *file, const struct stamp *original)
{
    touched_add(recorder, file, original);
    return append_placing(recorder, file, original);
}

int recorder_note_retiming(struct recorder *recorder, const struct stamp *stamp)
{
    const struct touched_file *file = S_ISDIR(stamp->mode) ? NULL : touched_find(recorder, stamp);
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

    line_begin(&line, LINE_REPOSITORY);
    number_print(&line, store_tick(recorder->store));
    number_print(&line, git_references_fingerprint(&recorder->store->roots, git_folder));
    bytes_encode(&line, git_folder);
    if (result == 0 && (result = recorder_append(recorder, &line)) == 0)
        set_add(&recorder->repositories, git_folder);
    return result;
}

int recorder_note_same(struct recorder *recorder, const struct stamp *a, const struct stamp *b)
{
    scoped_buffer line = {0};

    line_add_same(&line, a, b);
    return recorder_append(recorder, &line);
}

int recorder_note_undone(struct recorder *recorder, const uint64_t *ticks, size_t count)
{
    scoped_buffer lines = {0};

    for (size_t i = 0; i < count; i++) {
        line_begin(&lines, LINE_UNDONE);
        number_print(&lines, ticks[i]);
    }
    return recorder_append(recorder, &lines);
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
    strings_free(&recorder->copies);
}
