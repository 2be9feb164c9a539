/* streams/relay.h: moves bytes from one descriptor to another, at the pace of the slower. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <uv.h>

struct relay;

struct relay_spec {
    int from, to; /* Borrowed: the relay works on copies, which it closes at its end. */
    /* Asked before each read. After a no, the relay asks again a little later. May be NULL. */
    bool (*may_read)(void *context);
    /* Sees each run of bytes before it is written, may shorten it, and returns its length. May be NULL. */
    size_t (*filter)(void *context, char *bytes, size_t length);
    /* The source has ended and all is written, or the reader has gone, or a write failed with `failure`. May
     * be NULL. */
    void (*on_end)(void *context, int failure);
    void *context;
};

struct relay *relay_open(uv_loop_t *loop, const struct relay_spec *spec);
void relay_pause(struct relay *relay, bool paused); /* Neither reads nor writes. */
bool relay_has_ended(const struct relay *relay);
size_t relay_unwritten(const struct relay *relay); /* Bytes that it has read and still holds. */
/* All four accept NULL, as a relay that has ended. */
void relay_close(struct relay *relay);
