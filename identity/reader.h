/* identity/reader.h: the confined process that reads everything that the stub sends.
 *
 *   from it:  ssh {...} or sign {..., subject}, as in identity/frame.h; for a push, later push {refs}
 *             failed {text}
 *   to it:    go [the program's input], for the first; go, for the second
 *
 * Promises: the program gets nothing to sign but a commit or a tag, and no byte of a push before the second
 * go.
 */
#pragma once

#include "common/error.h"

/* Forks it, and returns the socket to it. It ends with this process. */
int reader_start(int connection, struct error *err);
