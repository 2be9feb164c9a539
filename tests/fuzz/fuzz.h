/* tests/fuzz/fuzz.h: what the targets for the broker's parsers share. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/text.h"

#define require(condition) ((condition) ? (void)0 : (fputs("not true: " #condition "\n", stderr), abort()))

/* An input that holds two texts has a form feed between them. */
static inline void split_input(const uint8_t *data, size_t size, struct buffer *first, struct buffer *second)
{
    const uint8_t *mark = memchr(data, '\f', size);

    buffer_append(first, data, mark ? (size_t)(mark - data) : size);
    buffer_append(second, mark ? mark + 1 : data, mark ? size - first->length - 1 : 0);
}
