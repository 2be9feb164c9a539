/* workspace/survey/watch.h: inotify watches for newly saved secrets and changes to git's settings. */
#pragma once

#include "workspace/survey/scan.h"

enum watch_kind {
    WATCH_FOLDER, /* One that is searched. */
    WATCH_GIT_FOLDER,
    WATCH_FILE,
    WATCH_STAND_IN,
    WATCH_LAYER, /* A folder of an overlay's upper layer. */
};

struct watcher {
    int fd; /* -1 until the first watch. */
    struct map watches;
    struct scanner *scanner;
    bool is_incomplete; /* The kernel has refused a watch, so the folders must be polled. */

    /* What watcher_read has found. The caller clears these. */
    bool needs_look, needs_search, layer_changed;
    struct strings opened;
};

/* `label` is the path itself, but for a stand-in, where it is the hidden path. */
void watcher_add(struct watcher *watcher, const char *path, enum watch_kind kind, const char *label);
void watcher_add_layer(struct watcher *watcher, const char *folder); /* With all below it. */
/* Returns the number of events. New folders are searched at once. */
size_t watcher_read(struct watcher *watcher);
