#include "frontend/terminal/prose.h"

#include <stdio.h>
#include <string.h>

#include "frontend/terminal/markdown.h"

enum {
    OPEN_BYTES_MAX = 16 * 1024, /* It is parsed anew for each frame. */
    FENCE_LEAST = 3,
};

/* Returns whether it had any rows. */
static bool render(const struct prose *prose, const struct transcript *transcript, size_t length,
                   struct buffer *into)
{
    scoped_buffer rows = {0};

    markdown_render(transcript, buffer_text(&prose->open), length, &rows);
    if (rows.length > 0)
        buffer_printf(into, "%s%s", prose->has_rows ? "\n" : "", rows.data);
    return rows.length > 0;
}

static void settle(struct prose *prose, const struct transcript *transcript, size_t length,
                   struct buffer *into)
{
    prose->has_rows |= render(prose, transcript, length, into);
    buffer_consume(&prose->open, length);
    prose->scanned = 0;
}

/* A block that is too long to wait for goes on as another, with no gap between them. */
static void split_block(struct prose *prose, const struct transcript *transcript, struct buffer *into)
{
    const size_t length = prose->scanned > sizeof prose->fence ? prose->scanned : prose->open.length;
    scoped_text rest = text_copy(prose->open.data + length);

    settle(prose, transcript, length, into);
    buffer_truncate(&prose->open, 0);
    buffer_printf(&prose->open, "%s%s", prose->fence, *prose->fence ? "\n" : "");
    prose->scanned = prose->open.length;
    buffer_add(&prose->open, rest);
    prose->has_rows = false;
}

static void scan_line(struct prose *prose, const char *line)
{
    const char *start = line + strspn(line, " \t\r");
    const size_t marks = strspn(start, *start == '~' ? "~" : "`");
    const char *rest = start + marks;

    if (*prose->fence && text_starts_with(start, prose->fence) && rest[strspn(rest, " \t\r")] == '\n')
        *prose->fence = '\0';
    else if (!*prose->fence && marks >= FENCE_LEAST && rest[strcspn(rest, "`\n")] == '\n')
        snprintf(prose->fence, sizeof prose->fence, "%.*s", (int)marks, start);
    prose->after_blank = !*prose->fence && *start == '\n';
}

void prose_add(struct prose *prose, const struct transcript *transcript, const char *text,
               struct buffer *into)
{
    prose->begun |= *text != '\0';
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        if (prose->after_blank && prose->scanned == prose->open.length && !strchr(" \t\r\n", *text))
            settle(prose, transcript, prose->open.length, into);
        buffer_append(&prose->open, text, length);
        if (text[length - 1] == '\n') {
            scan_line(prose, prose->open.data + prose->scanned);
            prose->scanned = prose->open.length;
        }
        if (prose->open.length > OPEN_BYTES_MAX)
            split_block(prose, transcript, into);
    }
}

void prose_preview(const struct prose *prose, const struct transcript *transcript, struct buffer *into)
{
    render(prose, transcript, prose->open.length, into);
}

void prose_end(struct prose *prose, const struct transcript *transcript, struct buffer *into)
{
    render(prose, transcript, prose->open.length, into);
    buffer_free(&prose->open);
    *prose = (struct prose){0};
}
