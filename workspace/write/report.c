#include "workspace/write/report.h"

#include "workspace/process/channel.h"
#include "workspace/store/quarantine.h"
#include "workspace/store/summary.h"

enum {
    QUARANTINE_EVENTS_MAX = 100,
    NAMED_IN_MESSAGES_MAX = 8,
};

static void report_quarantined(const struct writer *writer, const struct private_version *version,
                               size_t index)
{
    const char *path = path_shown(version->path, writer->table.workspace);
    scoped_text message = text_format("quarantined %s: %s", path, version->reason);
    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "path", path);
    json_set_text(fields, "reason", version->reason);
    tell_event("file.quarantine", fields, index < NAMED_IN_MESSAGES_MAX ? message : NULL);
}

static bool was_written(struct history *history, const struct map *changes, const char *path)
{
    scoped_text file = quarantine_file(path);
    const struct change *change = map_get(changes, file);

    return change && change_is_real(history, change);
}

static void report_notes(const struct writer *writer, const struct journal_file *journal, size_t held)
{
    const char *workspace = writer->table.workspace;

    if (held > NAMED_IN_MESSAGES_MAX)
        tell_note("quarantined %zu more", held - NAMED_IN_MESSAGES_MAX);
    if (held > 0)
        tell_note(
            "sandboxes see %s, and your machine does not. To look: postern changes diff %s; to let %s in: "
            "postern changes restore %s",
            held == 1 ? "that version" : "those versions", writer->session, held == 1 ? "it" : "them",
            writer->session);
    for (const struct journal_note *note = journal->notes; note < journal->notes + journal->note_count;
         note++) {
        if (note->kind != LINE_NOT_KEPT)
            continue;

        scoped_text message = text_format(
            "%s was not kept, so this call can't be undone there: it was opened for writing in place, and limits.undo_mb leaves no room for a copy",
            path_shown(note->text, workspace));

        tell_event("file.warning", NULL, message);
    }
}

void report_hidden(const struct writer *writer)
{
    MAP_FOREACH(entry, &writer->dropped)
        tell_note("%s is hidden, so it stays as you have it; --unhide lets commands change it",
                  path_shown(entry->key, writer->table.workspace));
    if (writer->vouching.has_refused)
        tell_note(
            "broker/commits in the state folder has lost lines, so no commit vouches for a file here; to count "
            "the rest as yours, remove workspaces/*/store/" COMMITS_SEEN " there");
    MAP_FOREACH(entry, &writer->closed_pipes)
        tell_note(
            "%s is a named pipe of yours, so it is closed to commands; --write can give one that lies elsewhere",
            path_shown(entry->key, writer->table.workspace));
}

size_t report_journal(struct writer *writer, const char *journal)
{
    SCOPED(history_close) struct history history = {0};
    scoped_changes changes = {0};
    scoped_summary summary = {0};
    scoped_privates versions = {0};
    scoped_json fields = cJSON_CreateObject();
    struct error err;
    size_t held = 0;

    history_open(&history, writer->store, journal);
    if (history_read_back_to(&history, 0, &err) < 0 ||
        quarantine_list(writer->store->folder, &versions, &err) < 0) {
        tell_event("file.warning", NULL, err.text);
        return 0;
    }
    history_select(&history, &(struct selection){.journal = journal}, &changes);
    summary_make(&history, &changes, &summary);
    for (const struct private_version *version = versions.items; version < versions.items + versions.count;
         version++) {
        if (!version->reason || !was_written(&history, &changes, version->path))
            continue;
        *ARRAY_APPEND(summary.rows, summary.count) =
            (struct summary_row){version->path, .change = "quarantined"};
        if (held < QUARANTINE_EVENTS_MAX)
            report_quarantined(writer, version, held);
        held++;
    }
    report_notes(writer, history.journals[0], held);
    summary_to_fields(&summary, writer->table.workspace, fields);
    if (summary.count > 0)
        tell_event("file.changes", TAKE(fields), NULL);
    return held;
}
