/* workspace/staged/staged.h: the changes in some layers, and applying them.
 *
 * Distrusts: everything in the upper folders.
 * Promises: a file that the user has changed meanwhile is left out, and with it the rest of its git folder.
 * The others go through the broker's table and journal, and if that fails all are rolled back.
 */
#pragma once

#include "workspace/staged/layer.h"
#include "workspace/store/history.h"
#include "workspace/write/writer.h"

/* A path that gets another type has two changes: a removal, and then an addition. */
struct staged_change {
    struct layer *layer;
    char *path;
    struct stamp before, after;
    const char *refusal;           /* Why it is left out, or NULL. */
    struct staged_change *partner; /* For a file that was moved: the change at its other name. */
    /* For a folder: the sandbox has changed its attributes, and the host's are not those that it began with.
     */
    bool has_new_attributes, keeps_host_attributes;
    bool is_applied;
};

struct staged {
    struct layer *layers;
    struct staged_change *changes; /* In order of path. */
    size_t layer_count, count;
    struct strings withdrawn; /* Paths that the sandbox has put back as the host has them. */
};

/* Opens the layers at and in `top`. There may be none. */
int staged_open(struct staged *staged, const char *top, struct error *err);
/* `session` is the one whose earlier applies may have been rolled back. */
int staged_compare(struct staged *staged, struct store *store, const char *session, struct error *err);
/* From moves.c. Sets each `partner`. */
void staged_pair_moves(struct staged *staged, const struct roots *roots);
bool staged_is_rename(const struct staged_change *change);   /* Either half of a move to a free name. */
int staged_open_content(const struct staged_change *change); /* A handle of the sandbox's version. */
void staged_free(struct staged *staged);
#define scoped_staged SCOPED(staged_free) struct staged

/* Sets the refusal of what the table or the host turns down, and commits the writer's journal. */
int staged_apply(struct staged *staged, struct writer *writer, struct error *err);
/* Notes what has been applied, for layers that stay. */
int staged_rebase(struct staged *staged, const struct roots *roots, struct error *err);
