/* common/channel.h: messages to and from one peer, on the event loop.
 *
 * Distrusts: the peer. One table lists what it may send; anything else ends the channel.
 */
#pragma once

#include <uv.h>

#include "common/message.h"

struct channel;

struct channel_route {
    const char *type;
    /* Borrows the message. A negative result ends the channel with that error. */
    int (*handle)(void *context, struct message *message, struct error *err);
    size_t fd_count; /* The most descriptors that it may bring. */
};

/* Called once, from the loop, when the peer has gone (code ECONNRESET) or broken a rule.
 * The channel is still the owner's to close. */
typedef void channel_end_handler(void *context, const struct error *why);

/* Takes the socket. `routes` ends with a zeroed row, and outlives the channel. */
struct channel *channel_open(uv_loop_t *loop, int socket, const struct channel_route *routes,
                             channel_end_handler *on_end, void *context);

/* Refuses a message before any handler sees it. It then decides how many descriptors may come, too. */
typedef int channel_check(const void *table, unsigned state, const struct message *message,
                          struct error *err);
void channel_guard(struct channel *channel, channel_check *check, const void *table);
void channel_set_state(struct channel *channel, unsigned state); /* What the check is given. */

/* Queue a message, and take body and fds. They never block, and never call a handler. They fail only with
 * -EMSGSIZE, for a message past the limit; a peer that has gone is reported through on_end. */
int channel_send(struct channel *channel, cJSON *body);
int channel_send_fds(struct channel *channel, cJSON *body, const int *fds, size_t fd_count);

/* Bytes that the peer has not taken yet. */
size_t channel_backlog(const struct channel *channel);
/* Waits, at most timeout_ms, until the peer has taken everything. For a process that is about to exit. */
void channel_flush(struct channel *channel, int timeout_ms);
/* The peer sees the end of its input, and can still be heard. */
void channel_end_output(struct channel *channel);

/* Drops what is queued. No handler runs afterwards. Safe inside a handler, and accepts NULL. */
void channel_close(struct channel *channel);
