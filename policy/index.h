/* policy/index.h: finding the patterns that match a host, in time that does not grow with their number. */
#pragma once

#include "common/map.h"
#include "policy/pattern.h"

/* A zeroed index is empty. */
struct pattern_index {
    struct map buckets;       /* The values of each pattern, oldest first. */
    uint64_t network_bits[3]; /* Which prefix lengths occur. */
};

/* Returns true to stop at this value. */
typedef bool pattern_visitor(void *context, const void *value);

/* Borrows value, which is not NULL. */
void pattern_index_add(struct pattern_index *index, const struct pattern *pattern, const void *value);
void pattern_index_remove(struct pattern_index *index, const struct pattern *pattern, const void *value);
void pattern_index_free(struct pattern_index *index);

/* Visits the values whose pattern matches, the most specific host first, and returns the one it stopped at,
 * or NULL. Without a visitor it stops at the first. */
const void *pattern_index_find(const struct pattern_index *index, const struct host *host, uint16_t port,
                               pattern_visitor *visit, void *context);
/* The same, for the values of this very pattern. */
const void *pattern_index_find_same(const struct pattern_index *index, const struct pattern *pattern,
                                    pattern_visitor *visit, void *context);
/* If the index matches all that `inner` does, a value that covers it; else NULL. */
const void *pattern_index_find_cover(const struct pattern_index *index, const struct pattern *inner);
