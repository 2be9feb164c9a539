/* batch/copy.h: a task's own copy of its repository, and the sessions that work on it.
 *
 * Distrusts: everything in the copy. Git runs on it only in a sandbox.
 */
#pragma once

#include "batch/child.h"
#include "batch/settings.h"

struct copy {
    const struct settings *settings;
    char *workspace;
};

/* Makes an empty workspace, whose path depends on these two alone. Close it even after a failure. */
int copy_open(struct copy *copy, const struct settings *settings, const char *results_folder,
              const char *name, struct error *err);
/* Removes it, with all that Postern kept for it but the sessions. */
void copy_close(struct copy *copy);

/* Begins the arguments of `postern run` or `postern agent` on it. */
void copy_arguments(const struct copy *copy, const char *command, struct strings *into);

/* These return the session's exit status. The first writes the commit to `output`; `path` is NULL for an
 * address.
 */
int copy_clone(const struct copy *copy, const char *address, const char *path, const char *ref,
               struct sink *output, struct sink *errors, struct error *err);
int copy_diff(const struct copy *copy, const char *commit, struct sink *output, struct sink *errors,
              struct error *err);
/* Moves what copy_clone fetched into the workspace. */
int copy_take_clone(const struct copy *copy, struct error *err);
