/* workspace/write/vouch.h: whether one of the user's own commits holds a file.
 *
 * Distrusts: the repository. A sandbox can write objects, so each is checked against its name as it is read.
 *
 * Before a sandbox moves a branch, the tips that the repository has are noted as the user's, and then the new
 * tip as a sandbox's. A commit belongs to whoever's noted tip reached it first. A file is vouched for if a
 * commit that is not a sandbox's, on a local branch, brought it in.
 *
 * Each workspace remembers how the notes began when a sandbox last committed there. If they begin otherwise,
 * some of that sandbox's commits would pass for the user's, so nothing is vouched for.
 */
#pragma once

#include "common/map.h"
#include "workspace/store/store.h"

#define COMMITS_FILE "commits"
#define COMMITS_SEEN "commits-seen"

struct vouching {
    struct store *store;
    struct map noted;    /* The tips in COMMITS_FILE. */
    struct buffer lines; /* That file, as far as it has been read. */
    struct map tips; /* By git folder: the struct strings of the tips that it has had since the last pause. */
    struct map graphs; /* By git folder: the commits that have been read. */
    bool has_refused;  /* A file would have been vouched for, but notes are lost. */
};

/* These return 0 or a negative errno, after which the branch must not move. */
int vouching_note_own(struct vouching *vouching, const char *git_folder);
int vouching_note_sandbox(struct vouching *vouching, const char *git_folder, const struct buffer *ref_text);

bool vouching_covers(struct vouching *vouching, const char *path, const struct buffer *content, mode_t mode);
/* The user may have committed during a pause. */
void vouching_forget(struct vouching *vouching);
