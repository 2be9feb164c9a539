/* common/workspace_view.h: what workspace/ found that one call's sandbox needs, for sandbox/ to build. */
#pragma once

#include "common/text.h"

#define VIEW_GIT_FILES "/run/postern/git" /* Git's settings for hidden files, as a call sees them. */
#define STAND_INS_GIT "git"               /* The same folder, among the stand-ins. */

/* The two folders of an overlay's layer. Over a single file, the first is just a copy of it. */
#define LAYER_UPPER "upper"
#define LAYER_WORK "work"

enum mask_kind {
    MASK_HIDE,
    MASK_READ_ONLY,
    MASK_PIN, /* It can't be renamed or removed. */
};

struct path_mask {
    enum mask_kind kind;
    char *path;
    char *stand_in; /* For COVER_HIDE: a name in the folder of stand-ins. */
};

struct path_masks {
    struct path_mask *items;
    size_t count;
};

struct workspace_view {
    struct path_masks masks;
    struct strings borrowed;        /* Folders that git needs to read. */
    char *outside_git;              /* The workspace's git folder, where that lies elsewhere. */
    struct strings layered, layers; /* Writable paths that get an overlay, and the folder of each one's. */
    char *stand_ins;

    /* For the broker; see common/broker.h. */
    const char *store, *shared;
    int channel, setup;
    bool needs_broker; /* It has work to do before the command starts. */
};
