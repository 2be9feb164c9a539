#include "frontend/terminal/prose.h"

#include <string.h>

#include "frontend/terminal/console.h"

enum {
    CODE_ROWS_MAX = 8
};

/* The length of the first row of `text`: through its line feed, or up to a word that does not fit. 0 if the
 * row is not full yet. */
static size_t first_row_length(const char *text, size_t columns)
{
    size_t after_space = 0;

    for (size_t at = 0, column = 0, length, width; text[at]; at += length, column += width) {
        if (text[at] == '\n')
            return at + 1;
        length = console_measure(text + at, column, &width);
        if (text[at] == ' ')
            after_space = at + 1;
        if (at > 0 && column + width >= columns)
            return after_space > 0 ? after_space : at;
    }
    return 0;
}

static void put_row(struct prose *prose, const struct transcript *transcript, const char *row, size_t length,
                    struct buffer *into)
{
    const bool ends_line = row[length - 1] == '\n';
    const bool is_fence = !prose->continues_line && text_starts_with(row + strspn(row, " "), "```");

    if (!prose->continues_line)
        prose->in_heading = !prose->in_code && *row == '#';

    const enum style style = is_fence            ? STYLE_DIM
                             : prose->in_code    ? STYLE_ACCENT
                             : prose->in_heading ? STYLE_BOLD
                                                 : STYLE_PLAIN;

    transcript_put(transcript, into, style, "%.*s", (int)(length - ends_line), row);
    buffer_add(into, "\n");
    prose->in_code ^= is_fence;
    prose->continues_line = !ends_line;
}

void prose_add(struct prose *prose, const struct transcript *transcript, const char *text,
               struct buffer *into)
{
    scoped_text safe = text_escape_lines(prose->begun ? text : text + strspn(text, "\n"));
    size_t taken = 0;

    prose->begun = prose->begun || *safe;
    buffer_add(&prose->row, safe);
    for (size_t length;; taken += length) {
        const char *rest = buffer_text(&prose->row) + taken;

        length = first_row_length(rest, transcript->columns * (prose->in_code ? CODE_ROWS_MAX : 1));
        if (length == 0)
            break;
        put_row(prose, transcript, rest, length, into);
    }
    buffer_consume(&prose->row, taken);
}

void prose_end(struct prose *prose, const struct transcript *transcript, struct buffer *into)
{
    if (prose->row.length > 0)
        put_row(prose, transcript, prose->row.data, prose->row.length, into);
    buffer_free(&prose->row);
    *prose = (struct prose){0};
}
