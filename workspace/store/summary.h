/* workspace/store/summary.h: changes in the words of `changes list` and the audit log. */
#pragma once

#include "workspace/store/history.h"

struct summary_row {
    const char *path, *from;     /* `from` is the old path of what was renamed. */
    const char *change;          /* "created", "modified", "deleted", "renamed" or "quarantined" */
    const struct change *source; /* May be NULL. */
};

struct summary {
    struct summary_row *rows; /* In order of path. */
    size_t count;
};

/* Borrows the paths. Leaves out the quarantine's files, and folders that came or went with their content. */
void summary_make(struct history *history, const struct map *changes, struct summary *ret);
/* Sets a list of paths for each kind of change, with git's own files last, and `KIND_count` if it is cut. */
void summary_to_fields(const struct summary *summary, const char *workspace, cJSON *fields);
void summary_free(struct summary *summary);
#define scoped_summary SCOPED(summary_free) struct summary

/* Relative to the workspace where it lies in it. Points into `path`. */
const char *path_shown(const char *path, const char *workspace);
bool path_is_inside_git(const char *path);
