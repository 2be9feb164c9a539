/* workspace/files/place.h: the writable folders, and one name inside them. */
#pragma once

#include "workspace/files/stamp.h"

/* The workspace, or a path that was given with --write. */
struct root {
    char *path;
    int host;                 /* The root as the host has it. */
    int link_root, link_undo; /* The root and the undo store on one mount; negative where there is none. */
    uint64_t mount;           /* The mount on which this process finds the root's own files. */
};

struct roots {
    struct root **items;
    size_t count;
};

/* Takes the descriptors. */
struct root *roots_add(struct roots *roots, const char *path, int host, int link_root, int link_undo);
const struct root *roots_find(const struct roots *roots, const char *path); /* The innermost, or NULL. */
void roots_free(struct roots *roots);

/* A name in an open folder. For a root itself, `dir` is the root and `name` is "". */
struct place {
    const struct root *root; /* NULL outside the roots. */
    char *path;
    const char *name;
    int dir; /* A negative errno if the folder can't be reached. */
    struct stamp stamp;
};

/* Finds a path as the host has it, through no link. A missing folder is no error: the stamp is then empty. */
int place_find(const struct roots *roots, const char *path, struct place *ret);
int place_refresh(struct place *place);
int place_handle(const struct place *place);
void place_free(struct place *place);
#define scoped_place SCOPED(place_free) struct place
#define NO_PLACE \
    { \
        .dir = -1 \
    }

/* Opens a path as the host has it, through no link. A link at the end is opened as itself. */
int roots_open(const struct roots *roots, const char *path);
int roots_read(const struct roots *roots, const char *path, size_t limit, struct buffer *into);

/* Visits all below a folder, each folder before what is in it. `path` is `prefix` and the names from there. A
 * negative result ends the walk, and WALK_SKIP keeps it out of that folder. */
enum {
    WALK_SKIP = 1
};
typedef int walk_visitor(void *context, int dir, const char *path, const struct stamp *stamp);
int walk_folder(int dir, const char *name, const char *prefix, walk_visitor *visit, void *context);
