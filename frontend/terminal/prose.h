/* frontend/terminal/prose.h: a model's streamed Markdown, as rows. Later text can change how a block looks,
 * so a block is printed for good only once the next has begun.
 */
#pragma once

#include <stdbool.h>

#include "frontend/terminal/transcript.h"

/* A zeroed one is ready. */
struct prose {
    struct buffer open; /* The text of the blocks that may still change. */
    size_t scanned;     /* Up to the start of a line. */
    char fence[16];     /* What opened the code that the scan is in, or nothing. */
    bool after_blank, has_rows, begun;
};

/* These append rows to `into`, in the transcript's width and colours: the finished ones, the rest as it looks
 * for now, and the rest for good. */
void prose_add(struct prose *prose, const struct transcript *transcript, const char *text,
               struct buffer *into);
void prose_preview(const struct prose *prose, const struct transcript *transcript, struct buffer *into);
void prose_end(struct prose *prose, const struct transcript *transcript, struct buffer *into);
