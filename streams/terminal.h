/* streams/terminal.h: joins the user's terminal to the one that was made for a call.
 *
 * The keyboard is taken, in raw mode, when the command is interactive: its input and output are both the
 * terminal, or it turns line editing or echo off, as a pager does. Otherwise the terminal stays as it is, so
 * that the other programs of a pipeline can still use it.
 */
#pragma once

#include <uv.h>

#include "streams/plan.h"

struct terminal;

/* From where Postern's own descriptors lead. */
struct stream_plan terminal_plan(void);

/* Takes `inner`. Its output passes through postern-terminal. If that can't start, none is shown, and
 * `ret_failure` gets the errno. */
struct terminal *terminal_open(uv_loop_t *loop, int inner, const struct stream_plan *plan, int *ret_failure);
/* Whether a line typed on this terminal is Postern's to read, not a shell's or a pager's. */
bool terminal_offers_lines(int fd);

/* The rest accept NULL. */
void terminal_pause(struct terminal *terminal, bool paused); /* While paused, it is as the user left it. */
bool terminal_has_keyboard(const struct terminal *terminal);
bool terminal_was_just_typed_on(const struct terminal *terminal);
bool terminal_is_drained(const struct terminal *terminal);
void terminal_stop_input(struct terminal *terminal); /* The command has ended: keys are the shell's again. */
void terminal_close(struct terminal *terminal);
