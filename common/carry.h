/* common/carry.h: handing a struct to another of Postern's programs, in a file in memory.
 *
 * Paths, arguments and variables are bytes, which JSON can't carry. One function describes a struct, and
 * serves both to write it and to read it, so the two agree. Both programs must be of the same version.
 */
#pragma once

#include "common/buffer.h"
#include "common/text.h"

struct carrier {
    struct buffer bytes;
    size_t taken;
    bool reading, broken;
};

typedef void carry_function(struct carrier *carrier, void *value);

/* Returns a descriptor that the caller owns. Fails with -E2BIG past `limit` bytes. */
int carry_pack(carry_function *carry, void *value, size_t limit, struct error *err);
/* `value` starts zeroed. Free it even after a failure. */
int carry_unpack(carry_function *carry, int fd, void *value, size_t limit, struct error *err);

void carry_bytes(struct carrier *carrier, void *bytes, size_t size);
#define CARRY(carrier, value) carry_bytes(carrier, &(value), sizeof(value))
void carry_text(struct carrier *carrier, char **text); /* It may be NULL. */
void carry_buffer(struct carrier *carrier, struct buffer *buffer);
void carry_strings(struct carrier *carrier, struct strings *list);
/* Carries the length of an array. When reading, it returns a zeroed one of that length, and otherwise
 * `items`. */
void *carry_length(struct carrier *carrier, void *items, size_t *count, size_t item_size);
/* Runs the statement that follows for each `item` of an array. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared. */
#define CARRY_EACH(carrier, item, items, count) \
    for (__typeof__(items) item = (items) = carry_length(carrier, items, &(count), sizeof *(items)); \
         item && item < (items) + (count); item++)
/* NOLINTEND(bugprone-macro-parentheses) */
