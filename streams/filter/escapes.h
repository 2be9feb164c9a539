/* streams/filter/escapes.h: drops from a command's output the sequences that would act beyond the screen.
 *
 * Distrusts: every byte, and how the bytes are split.
 * Promises:  a sequence goes out whole and in its plain 7-bit form, or not at all. So a terminal that reads
 *            malformed input in another way finds nothing else in it.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

enum escapes_state {
    IN_TEXT,
    IN_ESCAPE,
    IN_CONTROL_SEQUENCE,
    IN_STRING,
    AT_STRING_END,
};

/* A zeroed one is ready. */
struct escapes {
    enum escapes_state state;
    struct buffer sequence; /* What has come of it after ESC. */
    bool is_spoiled;        /* It is too long or malformed, and is read to its end only to be dropped. */
    bool holds_lead;        /* The last byte was 0xC2, with which UTF-8 begins the 8-bit controls. */
    unsigned continuations; /* The bytes that the current character still lacks. */
};

/* Appends what may be shown. */
void escapes_filter(struct escapes *escapes, const char *bytes, size_t length, struct buffer *into);
