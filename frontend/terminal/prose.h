/* frontend/terminal/prose.h: a model's streamed text as finished rows, wrapped between words.
 *
 * Distrusts: the text, which is escaped. Lines of fenced code are not wrapped, so that they can be copied.
 */
#pragma once

#include <stdbool.h>

#include "frontend/terminal/transcript.h"

/* A zeroed one is ready. */
struct prose {
    struct buffer row; /* The unfinished one. */
    bool continues_line, in_heading, in_code;
    bool begun;
};

/* These append finished rows to `into`, in the transcript's width and colours. */
void prose_add(struct prose *prose, const struct transcript *transcript, const char *text,
               struct buffer *into);
void prose_end(struct prose *prose, const struct transcript *transcript, struct buffer *into);
