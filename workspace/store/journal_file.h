/* workspace/store/journal_file.h: the format of an undo journal, and reading one.
 *
 * Distrusts: the paths, which a sandbox chose.
 * The first line is a JSON object with "version", "kind", "call" and, for a reversal, "reverses". Each other
 * line is a letter of enum journal_line, a space, and the fields that are named there. A file that the
 * journal kept lies beside it, under the key of its stamp.
 */
#pragma once

#include "common/json.h"
#include "common/map.h"
#include "workspace/files/stamp.h"

#define JOURNAL_FILE "journal"

enum {
    JOURNAL_VERSION = 2 /* The first lacked the lines for attributes. */
};

enum journal_line {
    LINE_TIME = 'T',       /* MILLISECONDS: writes began again after a pause. */
    LINE_BEFORE = 'B',     /* TICK STAMP PATH: written before the path is first changed. */
    LINE_AFTER = 'A',      /* TICK SEALED FINGERPRINT STAMP: the state in which that entry's path was left. */
    LINE_FOREIGN = 'X',    /* TICK SEALED: someone else replaced the file before it could be stamped. */
    LINE_SAME = 'S',       /* KEY KEY: two stamps of the same content. */
    LINE_PLACING = 'P',    /* STAMP KEY: a file with that content is about to be placed or retimed. */
    LINE_WRITE = 'W',      /* TICK INODE: that file's bytes or attributes are about to be changed in place. */
    LINE_HAD = 'H',        /* TICK ATTRIBUTES: those of that entry's folder before it was changed. */
    LINE_LEFT = 'L',       /* TICK ATTRIBUTES: those that the folder was left with. */
    LINE_NOT_KEPT = 'N',   /* PATH */
    LINE_REPOSITORY = 'G', /* TICK FINGERPRINT PATH: a git folder's references before it was written to. */
    LINE_UNDONE = 'U',     /* TICK: an entry of another journal that this one has taken back. */
    LINE_COMMITTED = 'C',  /* All steps of an apply, undo or the like are done, or it has been rolled back. */
    LINE_END = 'E',        /* Every entry has its last line. */
};

struct journal_entry {
    const char *path;
    uint64_t tick, sealed; /* `sealed` is 0 while the state afterwards is unknown. */
    int64_t time_ms;
    struct stamp before, after;
    uint64_t fingerprint;                             /* Of an index. */
    const char *attributes_before, *attributes_after; /* Of a folder. NULL where they are unknown. */
    bool foreign;
    struct journal_file *journal;
};

/* A line with no entry of its own. */
struct journal_note {
    enum journal_line kind;
    uint64_t tick, number;
    struct stamp stamp;
    const char *text, *other;
};

struct journal_file {
    char *name, *text;
    cJSON *header;
    struct journal_entry *entries;
    struct journal_note *notes;
    size_t entry_count, note_count;
    bool committed, ended;
};

/* Takes the text. A torn last line is left out. Free the journal even after a failure. */
int journal_file_parse(struct journal_file *journal, char *text, struct error *err);
int journal_file_read(int undo, const char *name, struct journal_file *ret, struct error *err);
bool journal_file_is(const struct journal_file *journal, const char *kind);
void journal_file_free(struct journal_file *journal);
/* Whether a journal's writer has gone. `folder` is the store's. */
bool journal_is_orphaned(int folder, const char *name);
