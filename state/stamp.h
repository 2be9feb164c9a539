/* state/stamp.h: noticing that a file has changed, for the price of one stat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed stamp is that of a file that is absent. */
struct stamp {
    uint64_t device, inode, size, changed_ns;
};

/* Returns whether the file differs from the stamp, and renews it. Call it before reading the file. */
bool stamp_renew(struct stamp *stamp, const char *path);
void stamp_spoil(struct stamp *stamp); /* The next renewal reports a change. */
