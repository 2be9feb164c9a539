/* workspace/staged/layer.h: an overlay's upper folder, and what the host had when it was made.
 *
 *   origin.json   {"version": 2, "root", "rules"}, where `rules` has workspace, write, hide, unhide, protect
 *                 and unprotect
 *   base          lines of "H STAMP FINGERPRINT PATH" for the host's files, and the same with U for files in
 *                 upper/ that are no change. Of two lines for one path, the later holds.
 *   upper/ work/  the overlay's own
 */
#pragma once

#include "common/json.h"
#include "common/map.h"
#include "workspace/files/stamp.h"

#define LAYER_ORIGIN "origin.json"

struct base_entry {
    struct stamp host, upper;
    uint64_t fingerprint, upper_fingerprint; /* Of an index's entries, or a folder's attributes. */
    bool has_upper;
};

struct layer {
    char *folder, *root;
    cJSON *rules;
    int upper;
    struct map base;     /* Of struct base_entry, by the path below the root. */
    struct buffer lines; /* Not yet written. */
};

#define NO_LAYER \
    { \
        .upper = -1 \
    }

/* Makes an empty layer, which counts only once it is saved. The paths in `hidden` are never copied. */
int layer_create(struct layer *layer, const char *folder, const char *root, const struct map *hidden,
                 bool copies_all, struct error *err);
/* Puts a file into the layer as if it were the host's. `source` is negative for a folder. */
int layer_seed(struct layer *layer, const char *below, int source);
/* Fails with -ENOENT if there is none. A layer of version 1 is converted. */
int layer_open(struct layer *layer, const char *folder, struct error *err);
void layer_note_host(struct layer *layer, const char *below, int dir, const char *name);
void layer_note_upper(struct layer *layer, const char *below, const struct stamp *stamp);
uint64_t layer_fingerprint(int dir, const char *name, const struct stamp *stamp); /* 0 for most. */
int layer_save(struct layer *layer, struct error *err);
int layer_save_rules(const char *folder, const char *root, const cJSON *rules, struct error *err);
void layer_free(struct layer *layer);
#define scoped_layer SCOPED(layer_free) struct layer

/* The layers that are applied together: `top` itself, and the folders in it. */
void layers_find(const char *top, struct strings *into);
int layers_remove(const char *top, struct error *err);

/* From convert.c. Fills the base from the time at which a layer of version 1 began. */
int layer_convert(struct layer *layer, const cJSON *origin, struct error *err);
void layer_add_line(struct layer *layer, char side, const char *below, const struct stamp *stamp,
                    uint64_t fingerprint);
