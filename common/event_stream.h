/* common/event_stream.h: server-sent events, from bytes that arrive in pieces. Pure.
 *
 * Distrusts: every byte. Memory is bounded, and time is in proportion to the input.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

enum {
    EVENT_BYTES_MAX = 16 * 1024 * 1024
};

/* A zeroed one is ready. */
struct event_stream {
    struct buffer data;  /* Of the event that has just ended; each of its lines ends in a line feed. */
    struct buffer id;    /* The last that was named. */
    uint64_t retry_ms;   /* The wait that the server wants before a reconnection, or 0. */
    struct buffer other; /* The start of what belongs to no event: the body may be something else. */
    bool has_events;

    struct buffer line;
    bool after_return, data_is_whole;
};

/* Takes bytes off the front of *bytes. Returns 1 once an event with data has ended, 0 when the bytes are used
 * up, and -EMSGSIZE for an event past the limit. */
int event_stream_next(struct event_stream *stream, const char **bytes, size_t *length);
/* For a new connection: drops all but the id and the wait. */
void event_stream_restart(struct event_stream *stream);
void event_stream_free(struct event_stream *stream); /* It can be used again. */
