#include "workspace/store/journal_file.h"

#include <string.h>

#include "common/broker.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/journal.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"

static int by_tick(const void *tick, const void *entry)
{
    const uint64_t a = *(const uint64_t *)tick, b = ((const struct journal_entry *)entry)->tick;

    return (a > b) - (a < b);
}

static bool parse_before(struct journal_file *journal, char *fields, int64_t time_ms)
{
    struct journal_entry entry = {.journal = journal, .time_ms = time_ms};

    if (!number_parse(&fields, &entry.tick) || !stamp_parse(&fields, &entry.before))
        return false;
    entry.path = bytes_decode(fields);
    *ARRAY_APPEND(journal->entries, journal->entry_count) = entry;
    return true;
}

static struct journal_entry *parse_tick(const struct journal_file *journal, char **fields)
{
    uint64_t tick = 0;

    return number_parse(fields, &tick) && journal->entries
               ? bsearch(&tick, journal->entries, journal->entry_count, sizeof *journal->entries, by_tick)
               : NULL;
}

static bool parse_attributes(struct journal_file *journal, char *fields, bool is_before)
{
    struct journal_entry *entry = parse_tick(journal, &fields);

    if (entry)
        *(is_before ? &entry->attributes_before : &entry->attributes_after) = fields;
    return entry;
}

static bool parse_after(struct journal_file *journal, char *fields, bool foreign)
{
    struct journal_entry *entry = parse_tick(journal, &fields);

    if (!entry || !number_parse(&fields, &entry->sealed))
        return false;
    entry->foreign = foreign;
    return foreign || (number_parse(&fields, &entry->fingerprint) && stamp_parse(&fields, &entry->after));
}

static bool parse_note(struct journal_file *journal, enum journal_line kind, char *fields)
{
    struct journal_note note = {kind};
    const bool has_number = kind == LINE_REPOSITORY || kind == LINE_WRITE;

    if ((kind == LINE_UNDONE || has_number) && !number_parse(&fields, &note.tick))
        return false;
    if ((has_number && !number_parse(&fields, &note.number)) ||
        (kind == LINE_PLACING && !stamp_parse(&fields, &note.stamp)))
        return false;
    if (kind == LINE_SAME)
        note.other = strsep(&fields, " ");
    if (!fields)
        return false;
    note.text = bytes_decode(fields);
    *ARRAY_APPEND(journal->notes, journal->note_count) = note;
    return true;
}

static bool parse_line(struct journal_file *journal, char *line, uint64_t *time_ms)
{
    if (!line[0] || line[1] != ' ')
        return false;

    char *fields = line + 2;

    switch ((enum journal_line)line[0]) {
    case LINE_TIME:
        return number_parse(&fields, time_ms);
    case LINE_BEFORE:
        return parse_before(journal, fields, (int64_t)*time_ms);
    case LINE_AFTER:
    case LINE_FOREIGN:
        return parse_after(journal, fields, line[0] == LINE_FOREIGN);
    case LINE_HAD:
    case LINE_LEFT:
        return parse_attributes(journal, fields, line[0] == LINE_HAD);
    case LINE_SAME:
    case LINE_PLACING:
    case LINE_WRITE:
    case LINE_NOT_KEPT:
    case LINE_REPOSITORY:
    case LINE_UNDONE:
        return parse_note(journal, (enum journal_line)line[0], fields);
    case LINE_COMMITTED:
        return journal->committed = true;
    case LINE_END:
        return journal->ended = true;
    }
    return false;
}

int journal_file_parse(struct journal_file *journal, char *text, struct error *err)
{
    char *rest = journal->text = text;
    const char *header = strsep(&rest, "\n");
    uint64_t time_ms = 0;

    if (!rest) /* Its writer died before the first change. */
        return 0;
    if (json_parse(header, strlen(header), &journal->header, err) < 0)
        return error_say(err, EBADMSG, "the journal %s is damaged", journal->name);

    const int64_t version = json_integer(journal->header, "version", 0);

    if (version < 1 || version > JOURNAL_VERSION)
        return error_say(err, ENOTSUP, "the journal %s was written by a newer Postern; use that one",
                         journal->name);
    for (char *line; (line = strsep(&rest, "\n")) && rest;)
        if (!parse_line(journal, line, &time_ms))
            return error_say(err, EBADMSG, "the journal %s is damaged", journal->name);
    return 0;
}

int journal_file_read(int undo, const char *name, struct journal_file *ret, struct error *err)
{
    scoped_text path = path_join(name, JOURNAL_FILE);
    scoped_buffer text = {0};

    *ret = (struct journal_file){.name = text_copy(name)};
    if (file_read(undo, path, SIZE_MAX, &text, err) < 0 && err->code != ENOENT)
        return error_result(err);
    return journal_file_parse(ret, text.data ? buffer_take(&text) : text_copy(""), err);
}

bool journal_file_is(const struct journal_file *journal, const char *kind)
{
    return text_equal(json_text(journal->header, "kind"), kind);
}

bool journal_is_orphaned(int folder, const char *name)
{
    scoped_text path = text_format(BROKER_UNDO "/%s/" JOURNAL_FILE, name);
    scoped_fd journal = open_beneath(folder, path, O_RDONLY, 0);

    return !journal_has_writer(journal);
}

void journal_file_free(struct journal_file *journal)
{
    free(journal->name);
    free(journal->text);
    cJSON_Delete(journal->header);
    free(journal->entries);
    free(journal->notes);
    *journal = (struct journal_file){0};
}
