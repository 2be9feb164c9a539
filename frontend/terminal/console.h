/* frontend/terminal/console.h: a terminal with lines that scroll away for good, and below them a live
 * region that is drawn anew whenever it changes.
 *
 * Texts are UTF-8 that is safe to show, with line feeds, tabs and colour sequences.
 */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>
#include <uv.h>

#include "common/buffer.h"

struct console;

struct console_spec {
    /* Appends the live region, and returns the offset within it at which the cursor stands. */
    size_t (*compose)(void *context, struct buffer *into);
    void (*on_keys)(void *context, const char *bytes, size_t length);
    void (*on_hangup)(void *context);
    void *context;
};

/* Takes over standard input and output, which are a terminal. */
struct console *console_open(uv_loop_t *loop, const struct console_spec *spec);
void console_print(struct console *console, const char *lines); /* Whole lines. */
void console_refresh(struct console *console);                  /* At once, unless it has just drawn. */
void console_clear(struct console *console);
/* Gives the terminal up, in its old mode and without the live region, or takes it back. Lines wait meanwhile.
 */
void console_own(struct console *console, bool ours);
void console_close(struct console *console);

struct winsize terminal_size(int fd); /* 80 by 24 if the terminal does not say. */
/* Measures the character or colour sequence at `text`, when printed in `column`. Returns its length. */
size_t console_measure(const char *text, size_t column, size_t *ret_width);
