/* frontend/terminal/editor.h: libedit's line editing and history, fed with keys and never drawing.
 *
 * Promises: no call waits for a key, and the real terminal is left alone.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

struct editor;

struct editor_spec {
    const char *home, *history_file;
    bool saves_history;
};

/* Opens every file that the editor needs. */
int editor_open(const struct editor_spec *spec, struct editor **ret, struct error *err);
/* on_line runs inside editor_feed. `line` may hold line feeds, and is NULL for Ctrl-D on an empty line. */
void editor_listen(struct editor *editor, void (*on_line)(void *context, const char *line), void *context);
void editor_feed(struct editor *editor, const char *bytes, size_t length);
/* Appends the unfinished line, unescaped, and returns how many of its bytes lie before the cursor. */
size_t editor_text(const struct editor *editor, struct buffer *into);
/* Puts the text in place of the `length` bytes before the cursor. */
void editor_replace(struct editor *editor, size_t length, const char *text);
bool editor_is_pasting(const struct editor *editor);
bool editor_has_vi_keys(const struct editor *editor);
void editor_discard_line(struct editor *editor);
void editor_close(struct editor *editor);
