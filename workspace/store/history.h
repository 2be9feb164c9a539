/* workspace/store/history.h: a workspace's journals, read from the newest back, and what they come to.
 *
 * A file's stamp changes when it is renamed, kept or put back. The journals say which stamps stand for the
 * same content, so that only a real change counts as one, and the content can be found wherever it now lies.
 */
#pragma once

#include "workspace/store/journal_file.h"
#include "workspace/store/store.h"

struct history {
    struct store *store;
    struct strings names;           /* Of all journals, oldest first. */
    struct journal_file **journals; /* By the same index. NULL before `first_read`. */
    size_t first_read;
    size_t first_joined, first_listed; /* Their stamps and their kept files are looked at only on demand. */
    struct map contents;               /* By stamp key. */
    struct map writes;                 /* By inode number. */
    struct map undone;                 /* By tick. */
    struct map reversed;               /* By the journal's name. */
};

/* What some entries did to one path, taken together. */
struct change {
    const char *path;
    struct stamp before, after;
    uint64_t fingerprint;
    const char *attributes_before, *attributes_after; /* Of a folder. NULL where they are unknown. */
    bool after_unknown;                               /* It was never stamped, so what is there now counts. */
    bool foreign;                                     /* Someone else had replaced it by the end. */
    bool interrupted; /* Someone else changed it in between, and `before` is their version. */
    const struct journal_entry **entries;
    size_t entry_count;
};

/* Which entries to take. Zeroed fields select everything. */
struct selection {
    const char *session, *call, *journal;
    int64_t since_ms, until_ms;
    bool only_left; /* Leave out what has been undone, and what a running call has not sealed. */
};

/* Lists that one journal, or all of them for NULL. None is read yet. */
void history_open(struct history *history, struct store *store, const char *journal);
int history_read_back_to(struct history *history, size_t index, struct error *err);
int history_read_session(struct history *history, const char *session, struct error *err);
int history_read_since(struct history *history, uint64_t tick, struct error *err);
void history_close(struct history *history);

/* Fills a map of struct change, by path. Without `journal`, only calls, applies and restores count. */
void history_select(struct history *history, const struct selection *selection, struct map *ret);
void changes_free(struct map *changes);
#define scoped_changes SCOPED(changes_free) struct map

/* An address that is the same for all stamps of one content. */
const void *history_content(struct history *history, const struct stamp *stamp);
void history_join(struct history *history, const struct stamp *a, const struct stamp *b);
/* Whether the two have the same content and mode. */
bool history_is_same(struct history *history, const struct stamp *a, const struct stamp *b);
/* Where the content is kept, below the undo folder, or NULL. The caller owns it. */
char *history_find_kept(struct history *history, const struct stamp *stamp);
/* Adds what the journal that is being written has kept. */
void history_add_just_kept(struct history *history, const char *journal);
/* A handle of the content, from the store or else from `path`. Fails with -ENOENT if neither has it. */
int history_open_content(struct history *history, const struct stamp *stamp, const char *path);
bool change_is_to_attributes(const struct change *change); /* Those of a folder that stays. */
/* Whether it is a change that a person would call one, unlike a new time or a refreshed index. */
bool change_is_real(struct history *history, const struct change *change);
