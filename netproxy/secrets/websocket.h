/* netproxy/secrets/websocket.h: a server's WebSocket messages, with every credential taken out.
 *
 * A frame may be split in two, as RFC 6455 lets a proxy do where no extension is in use.
 */
#pragma once

#include "netproxy/secrets/concealer.h"

/* A zeroed one is ready. */
struct websocket_filter {
    uint64_t left;  /* Of the frame under way. */
    uint8_t opcode; /* For the next frame that goes out. */
    bool ends_message;
};

/* Consumes what it can of `in`. Fails for a frame that is masked, compressed or malformed. */
bool websocket_filter_feed(struct websocket_filter *filter, struct concealer *concealer, struct buffer *in,
                           struct buffer *out);
