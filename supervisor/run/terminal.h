/* supervisor/run/terminal.h: joins the user's terminal to the one that was made for a call.
 *
 * The keyboard is taken, in raw mode, when the command is interactive: its input and output are both the
 * terminal, or it turns line editing or echo off, as a pager does. Otherwise the terminal stays as it is, so
 * that the other programs of a pipeline can still use it.
 */
#pragma once

#include "supervisor/sandbox/sandbox.h"

struct terminal;

struct terminal_listener {
    void (*on_drained)(void *context); /* The call's terminal has ended, and all of its output is shown. */
    void *context;
};

/* Sets on_terminal and window from where Postern's own descriptors lead. */
void terminal_plan(struct sandbox_call_spec *spec);

/* Takes `inner`. */
struct terminal *terminal_open(uv_loop_t *loop, int inner, const struct sandbox_call_spec *spec,
                               const struct terminal_listener *listener);
/* Whether a line typed on this terminal is Postern's to read, not a shell's or a pager's. */
bool terminal_offers_lines(int fd);

/* The rest accept NULL. */
void terminal_pause(struct terminal *terminal, bool paused); /* While paused, it is as the user left it. */
bool terminal_has_keyboard(const struct terminal *terminal);
bool terminal_was_just_typed_on(const struct terminal *terminal);
bool terminal_is_drained(const struct terminal *terminal);
void terminal_stop_input(struct terminal *terminal); /* The command has ended: keys are the shell's again. */
void terminal_close(struct terminal *terminal);
