/* state/audit_head.h: the note, beside a log, of where it ended when it was last closed.
 *
 * The chain shows a change to any record but the last, and no cut at the end. This shows those two.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/digest.h"

#define AUDIT_HEAD_FILE "audit.head"

struct audit_head {
    int64_t records;
    char hash[DIGEST_SIZE];
};

/* Makes the note out of the session's live marker, so that it appears in the instant that the marker goes. */
void audit_head_write(int folder, const struct audit_head *head, const char *marker);
bool audit_head_read(int folder, const char *path, struct audit_head *ret);
