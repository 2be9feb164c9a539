/* Taking over the journal of a writer that died. */
#include <string.h>
#include <unistd.h>

#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/store/touched.h"

/* A file that was copied may have been written since, whatever its size and time say. */
static void resume_entry(struct recorder *recorder, const struct journal_entry *entry)
{
    struct stamp kept;
    char key[STAMP_KEY_SIZE];

    touched_add_path(recorder, entry->path, entry->tick, (struct file_id){0});
    stamp_key(&entry->before, key);
    stamp_take(recorder->folder, key, &kept);
    if (!entry->before.mode)
        return;

    struct touched_file *file = touched_find(recorder, &entry->before);
    scoped_buffer line = {0};

    if (!file)
        file = touched_add(recorder, &entry->before, &entry->before);
    file->is_written |= kept.mode && kept.id.inode != entry->before.id.inode;
    /* Its other names have the stamp that the keeping gave it. */
    if (kept.links > 1 && stamp_has_same_bytes(&kept, &entry->before))
        line_add_same(&line, &kept, &entry->before);
    recorder_append(recorder, &line);
}

/* Undo takes away the drafts of other journals, but nothing takes a rollback back. */
static void remove_drafts(const struct store *store, const struct journal_file *journal)
{
    for (const struct journal_entry *entry = journal->entries;
         entry < journal->entries + journal->entry_count; entry++) {
        scoped_place place = NO_PLACE;

        if (!entry->before.mode && text_starts_with(path_name(entry->path), DRAFT_PREFIX) &&
            place_find(&store->roots, entry->path, &place) == 0)
            unlinkat(place.dir, place.name, 0);
    }
}

static void resume_placing(struct recorder *recorder, const struct journal_note *note)
{
    struct touched_file *file = touched_find(recorder, &note->stamp);
    struct stamp original = note->stamp;
    char *rest = NULL;

    original.id.inode = strtoull(note->text, &rest, 16);
    original.changed = *rest ? strtoull(rest + 1, NULL, 16) : 0;
    if (note->stamp.modified != ANY_TIME)
        touched_add(recorder, &note->stamp, &original);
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
    if (journal_file_is(&journal, "rollback") && !journal.committed)
        remove_drafts(store, &journal);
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
