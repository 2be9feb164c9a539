/* common/store.h: the small JSON files that Postern keeps, each with its version. */
#pragma once

#include "common/json.h"

enum {
    STORE_LOCK_WAIT_MS = 10000 /* Ample for whoever only reads and writes a file or two. */
};

/* Fails with -EBADMSG for a file that is damaged, or of a version after `newest`. */
int store_read_versions(int dir, const char *path, int newest, size_t limit, cJSON **ret, struct error *err);
/* The same for version 1 and 16 MiB, but it gives NULL for a file that is absent. */
int store_read(int dir, const char *path, cJSON **ret, struct error *err);
/* Sets the version, makes the folder, and replaces the file durably. */
int store_write(int dir, const char *path, cJSON *content, struct error *err);
/* Makes the folder, and returns a descriptor that keeps other writers out of it until it is closed.
 * Fails with -EWOULDBLOCK when the wait is over. */
int store_lock_folder(const char *path, unsigned wait_ms, struct error *err);
