/* workspace/undo/revert.h: taking changes back. Undo, redo and rollback are all this one step.
 *
 * Promises:  what someone else has changed since is left alone; a git folder goes back whole or not at all;
 *            and all that is replaced is kept in the reverting journal, so that it can be reverted in turn.
 */
#pragma once

#include "workspace/store/history.h"
#include "workspace/store/recorder.h"

enum step_state {
    STEP_NEEDLESS, /* The path is as it was already. */
    STEP_WANTED,
    STEP_LEFT,
};

struct step {
    const struct change *change;
    struct stamp live;
    enum step_state state;
    const char *reason;     /* Why it is left. */
    const char *git_folder; /* The outermost, or NULL. */
    const char *repository; /* The innermost, such as a submodule's. */
    bool is_object;         /* It is named after its content, as a shared index is too. */
    bool is_refreshed; /* It is an index that git has written anew since, with the same entries and size. */
    bool has_content;  /* Its file has the right content already, so only its mode and time go back. */
    bool in_place;     /* Its file stays and is written, since a copy would lack its group or access list. */
    bool lends;        /* Its file stays, and another step gives that file a second name. */
};

struct reversal {
    struct history *history;
    struct step *steps; /* In order of path. */
    size_t count;
    struct map by_path;
    struct map git_folders; /* The fingerprint of each one's references before the changes. */
    bool after_crash;       /* A path may have been caught between its removal and its replacement. */
};

/* Changes nothing. Borrows the changes. */
void reversal_plan(struct reversal *reversal, const struct map *changes);
/* Carries the plan out, and commits the recorder's journal. */
int reversal_run(struct reversal *reversal, struct recorder *recorder, struct error *err);
void reversal_free(struct reversal *reversal);

bool step_removes(const struct step *step);
