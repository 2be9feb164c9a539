/* netproxy/batching.h: a long run of bytes that arrive as fast as they can be passed on.
 *
 * Waking for each packet of one takes the processor from its sender and its reader. So while it lasts, the
 * socket wakes the proxy only for a large batch, and the proxy waits its turn to run. A pause ends it.
 */
#pragma once

#include "common/loop.h"

/* Zeroed, there is none. */
struct batching {
    uint64_t bytes, last_ms;
    int fd;
    struct timer *pause; /* NULL until enough has come. */
};

void batching_count(struct batching *batching, uv_loop_t *loop, int fd, size_t bytes);
void batching_end(struct batching *batching); /* Before fd is closed. May be repeated. */
