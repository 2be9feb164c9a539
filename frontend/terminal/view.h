/* frontend/terminal/view.h: what a conversation looks like: the transcript, the model's streamed
 * text, the running calls, a status line and the line being typed. */
#pragma once

#include "frontend/terminal/prose.h"

struct console;
struct editor;

enum block {
    BLOCK_NONE,
    BLOCK_INPUT,
    BLOCK_PROSE,
    BLOCK_EVENTS,
};

struct view {
    struct console *console;
    struct transcript transcript;
    struct prose prose;
    enum block last_block; /* A blank line stands between blocks of different kinds. */
    uint64_t turn_began_ms;
};

/* What the live region shows beside the view's own state. */
struct view_status {
    const struct editor *editor;
    bool busy;
    const char *text;
};

void view_event(struct view *view, const cJSON *event);
void view_input(struct view *view, const char *line);
void view_output(struct view *view, const char *text, bool is_diff); /* What the user has asked to see. */
PRINTF_LIKE(3, 4) void view_say(struct view *view, enum style style, const char *format, ...);
/* For struct console_spec. */
size_t view_compose(struct view *view, const struct view_status *status, struct buffer *into);
void view_close(struct view *view); /* Closes the console too. */
