/* netproxy/side.h: one socket of a connection, with what was read from it and what waits for it.
 *
 * Nothing here blocks. A call that can't go on notes what it waits for, and side_arm asks the loop for that.
 * A side that is idle holds no buffer and no pipe.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "netproxy/batching.h"

struct side;

/* TLS over the socket. A call returns -EAGAIN after side_wait, and another negative errno on failure. */
struct side_layer {
    int (*handshake)(struct side *side, struct error *err);
    ssize_t (*read)(struct side *side, void *into, size_t size);
    ssize_t (*write)(struct side *side, const void *bytes, size_t length);
    int (*finish)(struct side *side);
    void (*free)(struct side *side);
};

struct side {
    int fd; /* -1 while closed. */
    struct buffer in, out;
    bool ended;         /* Nothing more will arrive. */
    bool unwritable;    /* Nothing more can be sent; what is written is dropped. */
    bool broken;        /* Reading or writing failed. */
    bool is_over_limit; /* It had more to send than one of its meters allowed. */
    uint64_t *
        *meters; /* Each is shared with other sides, and counts down as they send. The array is its own. */
    size_t meter_count;
    const struct side_layer *layer;
    void *layer_state;

    /* Private. */
    uv_loop_t *loop;
    void (*on_ready)(void *context);
    void *context;
    bool is_watched;
    int ready, wanted, armed;
    unsigned turns;
    bool bulk; /* The last read filled the buffer, so the next one is spliced. */
    struct batching batching;
    struct relay_pipe *pipe; /* Holds `piped` bytes that go out before `out`. */
    size_t piped;
};

/* Takes fd, which is non-blocking. */
void side_open(struct side *side, uv_loop_t *loop, int fd, void (*on_ready)(void *context), void *context);
void side_close(struct side *side); /* May be repeated. */

bool side_fill(struct side *side);   /* Reads once into `in`. Says whether bytes or their end arrived. */
bool side_flush(struct side *side);  /* Says whether nothing is left to send. */
bool side_finish(struct side *side); /* Flushes, then half-closes. Says whether that is done. */
/* Moves up to `limit` bytes, for as long as both sides keep up. Returns how many. */
uint64_t side_pass(struct side *from, struct side *to, uint64_t limit);
bool side_is_exhausted(const struct side *side); /* It has ended, and `in` is empty. */

int side_undelivered(const struct side *side); /* The bytes that the peer has yet to acknowledge. */
void side_reset_on_close(const struct side *side);

void side_wait(struct side *side, int event);
void side_expect_input(struct side *side); /* The next read asks the socket, whatever the loop last said. */
void side_arm(struct side *side);
