/* agent/model/stream.h: the bytes of a response in, a reply out. Pure.
 *
 * Distrusts: every byte. Memory is bounded, and time is in proportion to the input.
 */
#pragma once

#include "agent/model/provider.h"
#include "common/event_stream.h"

/* Set `provider`, and zero the rest. */
struct stream {
    const struct provider *provider;
    struct reply reply;
    struct event_stream events;
};

/* Does nothing once reply.ended is set. */
void stream_feed(struct stream *stream, const char *bytes, size_t length);
/* The body has ended in good order. Sets reply.ended. */
void stream_end(struct stream *stream);
void stream_free(struct stream *stream); /* It can be used again. */
