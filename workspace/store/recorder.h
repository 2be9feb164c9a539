/* workspace/store/recorder.h: writing an undo journal.
 *
 * Promises:  a path's state is on record, and its content kept, before either changes. So a change is made
 *            in three steps: recorder_touch, recorder_keep if content is lost, and afterwards recorder_now.
 *            Functions return 0 or a negative errno, after which the change must not be made.
 */
#pragma once

#include "common/journal.h"
#include "workspace/store/journal_file.h"
#include "workspace/store/store.h"

#define DRAFT_PREFIX ".postern-draft-"

enum {
    FOLLOWED_MAX = 4,
};

struct recorder {
    struct store *store;
    const char *session;
    cJSON *header;
    char *name;                           /* NULL until the first change. */
    char draft[sizeof DRAFT_PREFIX + 16]; /* Files are written under this name, and then put in place. */
    int folder;
    struct journal file;
    struct map paths, files; /* What was touched since the last checkpoint, by path and by struct file_id. */
    struct map repositories;
    struct strings copies;      /* The keys of the files that were kept by copying. */
    int followed[FOLLOWED_MAX]; /* Handles of the files whose stamps the present change may alter. */
    size_t followed_count;
    bool is_timed, is_recovering;
    uint64_t bytes;
};

enum keep {
    KEEP_BEFORE_WRITE,   /* It will be changed in place, so it is copied. */
    KEEP_BEFORE_REPLACE, /* It will lose this name, so a link will do. */
    KEEP_BY_MOVING,      /* The same, but the keeping may remove it. The result is then 1. */
};

/* `kind` is "call", "apply", "restore", "discard", "undo", "redo" or "rollback". `call` may be NULL. */
void recorder_init(struct recorder *recorder, struct store *store, const char *kind, const char *session,
                   const char *call);
bool recorder_is_for_call(const struct recorder *recorder);
int recorder_start(struct recorder *recorder); /* The first touch does this too. */
int recorder_touch(struct recorder *recorder, const char *path, const struct stamp *stamp);
int recorder_keep(struct recorder *recorder, const struct place *place, enum keep how);
/* `stamp` is NULL where nothing is left. With `is_new`, the file has no earlier content to keep. */
void recorder_now(struct recorder *recorder, const char *path, const struct stamp *stamp, bool is_new);
/* Whether this is the very file that the recorder's last change left at the path. */
bool recorder_left(const struct recorder *recorder, const char *path, const struct stamp *stamp);
bool recorder_is_new(const struct recorder *recorder, const struct stamp *stamp);
/* A new name, mode or time gives a file another stamp, under all its names. Call the first before such a
 * change and the second before the lock is given up, so that other calls and recovery know the content by
 * both. */
void recorder_follow(struct recorder *recorder, const struct place *place);
void recorder_catch_up(struct recorder *recorder);
/* Says that the file is about to get another time, which recovery would otherwise take for a write. */
int recorder_note_retiming(struct recorder *recorder, const struct stamp *stamp);
/* The file will be put in place with the content that `original` had. */
int recorder_placing(struct recorder *recorder, const struct stamp *file, const struct stamp *original);
int recorder_note_repository(struct recorder *recorder, const char *git_folder);
int recorder_note_same(struct recorder *recorder, const struct stamp *a, const struct stamp *b);
int recorder_note_undone(struct recorder *recorder, const uint64_t *ticks, size_t count);

/* Stamps what was touched, but for files that are still open for writing. Later changes are kept anew. */
int recorder_checkpoint(struct recorder *recorder);
int recorder_commit(struct recorder *recorder);
/* Stamps the rest and ends the journal. One that is no call's stays open until it is committed. */
int recorder_finish(struct recorder *recorder);
/* Waits until the journal and what it kept are on disk. Nothing depends on it but a power cut's outcome. */
void recorder_sync(const struct recorder *recorder);
void recorder_free(struct recorder *recorder);

/* Takes over the journal of a writer that died. Fails with -EWOULDBLOCK if that is still at work. */
int recorder_resume(struct recorder *recorder, struct store *store, const char *name, struct error *err);
