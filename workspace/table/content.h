/* workspace/table/content.h: the part of the table that reads the bytes of git's files.
 *
 * Distrusts: every byte.
 */
#pragma once

#include "workspace/table/table.h"

enum {
    JUDGED_BYTES_MAX = 16 * 1024 * 1024 /* A larger file can't be judged, and so does not pass. */
};

/* For the rules from RULE_TODO to RULE_COMMONDIR. `before` is what the host has. */
bool content_passes(const struct table *table, enum rule rule, const char *path, const struct buffer *before,
                    const struct buffer *after);

/* Works the inert changes of a sandbox's config into the host's, whose secrets the sandbox never saw. Returns
 * whether *ret then has every change. Without a table every change counts as inert, for one that the user has
 * let in. */
bool config_merge(struct table *table, const char *path, const struct buffer *host,
                  const struct buffer *theirs, struct buffer *ret);
/* For a private version, which may have been written while the host's secrets were shown. */
bool config_holds_secret(int handle);
