/* workspace/store/quarantine.h: private versions, which sandboxes see in place of what the host has.
 *
 * Each is a file named after its path, and a record beside it. Both are changed through a recorder, so undo
 * covers them. Functions return 0 or a negative errno.
 */
#pragma once

#include "workspace/files/content.h"
#include "workspace/store/recorder.h"

struct private_version {
    char *path, *session, *call;
    char *reason; /* NULL for one that is not in quarantine: it has passed, or is still being written. */
    char base[DIGEST_SIZE]; /* Of the host's file when this one was made. Empty if there was none. */
    unsigned folders;       /* How many of the folders above it exist only for its sake. */
    bool removed;           /* The sandbox removed the file, but still sees the host's content. */
};

struct private_versions {
    struct private_version *items;
    size_t count;
};

/* The private file's path in the store, which is also its path among the roots. The caller owns it. */
char *quarantine_file(const char *path);
int quarantine_open_file(int folder, const char *path); /* A handle. `folder` is the store's. */
int quarantine_read(int folder, const char *path, struct private_version *ret);
int quarantine_list(int folder, struct private_versions *ret, struct error *err);

/* These two replace what is there. */
int quarantine_save(struct recorder *recorder, const struct private_version *version);
int quarantine_fill(struct recorder *recorder, const char *path, int source);
int quarantine_drop(struct recorder *recorder, const char *path);

/* The digest of what the host has at a path, for `base`. A placeholder counts as nothing. */
void quarantine_base(const struct roots *roots, const char *path, char into[DIGEST_SIZE]);
/* Whether the host still has what it had. If not, the user's version wins. */
bool quarantine_is_current(const struct roots *roots, const struct private_version *version);

void private_version_free(struct private_version *version);
void private_versions_free(struct private_versions *versions);
#define scoped_private SCOPED(private_version_free) struct private_version
#define scoped_privates SCOPED(private_versions_free) struct private_versions
