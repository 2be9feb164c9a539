/* streams/input.h: relays our standard input to a command, and leaves what it did not read.
 *
 * A relay has to read ahead, which would make `while read x; do postern run ...; done` end after one round.
 * So a file is wound back at the end, and a pipe is only peeked into until the command has read from it.
 */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct input;

struct input *input_open(uv_loop_t *loop, int inner); /* Takes the writing end of the command's pipe. */
/* Both accept NULL. */
void input_pause(struct input *input, bool paused);
void input_close(struct input *input);
