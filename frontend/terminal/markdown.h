/* frontend/terminal/markdown.h: Markdown, parsed by md4c, as rows for a terminal.
 *
 * Distrusts: the text. It is escaped, and a link shows where it leads. Lines of code are not wrapped, so that
 * they can be copied.
 */
#pragma once

#include "frontend/terminal/transcript.h"

/* Appends whole rows, in the transcript's width and colours. */
void markdown_render(const struct transcript *transcript, const char *text, size_t length,
                     struct buffer *into);
