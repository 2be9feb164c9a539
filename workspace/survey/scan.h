/* workspace/survey/scan.h: a search of a folder, at any depth, for the names that matter.
 *
 * A folder's listing is remembered with its change time, which no sandbox can set, so an unchanged folder
 * costs one stat however many files it holds. Only git's folders and those of dependencies are left out.
 */
#pragma once

#include "common/map.h"
#include "workspace/table/patterns.h"

struct scanner {
    const char *workspace;
    const struct patterns *hide;
    /* The paths of `.git`, `HEAD`, secret and protected names, and names that a pattern may match. */
    struct map found;
    struct map pipes, modules; /* Named pipes, and the node_modules that were left out. */
    struct map locked;         /* The user's own folders that can't be listed. */
    /* Told of each folder before it is read. May be NULL. */
    void (*on_folder)(void *context, const char *path);
    void *context;

    struct map listings;
    size_t entries_read;
};

/* Listings depend on the patterns, so each set of them has a file of its own in `folder`. */
void scanner_load(struct scanner *scanner, const char *folder);
void scanner_save(struct scanner *scanner, const char *folder);

int scanner_search(struct scanner *scanner, const char *top, struct error *err);
bool scanner_wants(const struct scanner *scanner, const char *name);
bool scanner_enters(const struct scanner *scanner, const char *path);
void scanner_forget_findings(struct scanner *scanner);
void scanner_free(struct scanner *scanner);
