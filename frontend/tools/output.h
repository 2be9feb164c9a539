/* frontend/tools/output.h: the head and the tail of a command's output, in memory that does not grow. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

enum {
    OUTPUT_MAX = 32 * 1024
};

/* A zeroed one is empty. */
struct output {
    struct buffer head, tail;
    uint64_t total;
};

void output_add(struct output *output, const char *bytes, size_t length);
/* Appends at most OUTPUT_MAX bytes of valid UTF-8, which say how many were left out, and empties the output.
 */
void output_take(struct output *output, struct buffer *into);
void output_free(struct output *output);
