/* supervisor/approvals/screen.h: /dev/tty, for as long as a prompt has it. Never blocks. */
#pragma once

#include <termios.h>

#include "common/buffer.h"
#include "common/loop.h"
#include "common/text.h"

struct screen {
    int fd;
    struct watch *watch;
    struct termios before;
    bool colour;
    struct buffer unsent;
    size_t rows_drawn; /* Above the cursor's, and ours to erase. */
};

/* Fails with -EBUSY while Postern is a background job. */
int screen_open(struct screen *screen, struct error *err);
/* Turns echo and line editing off, and undoes what a program could do to hide text. `on_ready` must call
 * screen_flush. */
void screen_take(struct screen *screen, watch_handler *on_ready, void *context);
void screen_close(struct screen *screen);

struct screen_size {
    size_t rows, columns;
};

struct screen_size screen_size(const struct screen *screen);
/* Appends `text`, which is escaped, as rows that fit. */
void screen_wrap(const struct screen *screen, const char *text, struct strings *rows);

void screen_row(struct screen *screen, const char *row, bool bold);
void screen_last_row(struct screen *screen, const char *row); /* Replaces it, and leaves the cursor there. */
void screen_erase(struct screen *screen);                     /* What was drawn since screen_keep. */
void screen_keep(struct screen *screen);
void screen_flush(struct screen *screen);
