#include "common/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/fd.h"

/* A peer that lets this much pile up has stopped reading. */
enum {
    BACKLOG_MAX = 8 * MESSAGE_BYTES_MAX
};

struct outgoing {
    struct outgoing *next;
    struct buffer frame;
    size_t sent;
    int fds[MESSAGE_FDS_MAX];
    size_t fd_count;
};

struct channel {
    uv_poll_t poll;
    int socket;
    int events;
    bool ended;
    bool unwritable;
    const struct channel_route *routes;
    channel_check *check;
    const void *table;
    unsigned state;
    channel_end_handler *on_end;
    void *context;
    struct message_reader reader;
    struct outgoing *first, *last;
    size_t backlog;
};

static void on_ready(uv_poll_t *handle, int status, int events);

static void drop_fds(struct outgoing *outgoing)
{
    while (outgoing->fd_count > 0)
        fd_drop(&outgoing->fds[--outgoing->fd_count]);
}

static void drop_first(struct channel *channel)
{
    struct outgoing *outgoing = channel->first;

    channel->first = outgoing->next;
    channel->backlog -= outgoing->frame.length - outgoing->sent;
    drop_fds(outgoing);
    buffer_free(&outgoing->frame);
    free(outgoing);
}

static void watch(struct channel *channel)
{
    const int events = UV_READABLE | (channel->first ? UV_WRITABLE : 0);

    if (!channel->ended && events != channel->events)
        uv_poll_start(&channel->poll, channel->events = events, on_ready);
}

static void write_queued(struct channel *channel)
{
    while (channel->first) {
        struct outgoing *outgoing = channel->first;
        const ssize_t sent =
            channel->unwritable
                ? -EPIPE
                : message_write(channel->socket, outgoing->frame.data + outgoing->sent,
                                outgoing->frame.length - outgoing->sent, outgoing->fds, outgoing->fd_count);

        if (sent == -EAGAIN && channel->backlog <= BACKLOG_MAX)
            break;
        if (sent >= 0) {
            drop_fds(outgoing);
            outgoing->sent += (size_t)sent;
            channel->backlog -= (size_t)sent;
        } else if (!channel->unwritable) {
            /* What the peer sent is still read; then the end of the stream ends the channel. */
            channel->unwritable = true;
            shutdown(channel->socket, SHUT_RDWR);
        }
        if (sent < 0 || outgoing->sent == outgoing->frame.length)
            drop_first(channel);
    }
    watch(channel);
}

static int dispatch(struct channel *channel, struct message *message, struct error *err)
{
    if (channel->check && channel->check(channel->table, channel->state, message, err) < 0)
        return error_result(err);
    for (const struct channel_route *route = channel->routes; route->type; route++)
        if (strcmp(route->type, message->type) == 0 &&
            (channel->check || message->fd_count <= route->fd_count))
            return route->handle(channel->context, message, err);
    return error_say(err, EPROTO, "unexpected message \"%.64s\"", message->type);
}

static int read_messages(struct channel *channel, struct error *err)
{
    const int filled = message_reader_fill(&channel->reader, channel->socket, err);

    if (filled < 0)
        return filled == -EAGAIN ? 0 : filled;
    while (!channel->ended) {
        scoped_message message = {0};
        const int found = message_reader_next(&channel->reader, &message, err);

        if (found <= 0)
            return found;
        if (dispatch(channel, &message, err) < 0)
            return error_result(err);
    }
    return 0;
}

static void on_ready(uv_poll_t *handle, int status, int events)
{
    struct channel *channel = handle->data;
    struct error err;

    if (status < 0) { /* libuv has stopped watching, but the peer's last messages may still be unread. */
        channel->events = 0;
        watch(channel);
    }
    if (events & UV_WRITABLE)
        write_queued(channel);
    if ((status < 0 || events & UV_READABLE) && read_messages(channel, &err) < 0 && !channel->ended) {
        channel->ended = channel->unwritable = true;
        uv_poll_stop(&channel->poll);
        channel->on_end(channel->context, &err);
    }
}

struct channel *channel_open(uv_loop_t *loop, int socket, const struct channel_route *routes,
                             channel_end_handler *on_end, void *context)
{
    struct channel *channel = NEW(struct channel);

    *channel = (struct channel){.socket = socket, .routes = routes, .on_end = on_end, .context = context};
    if (uv_poll_init(loop, &channel->poll, socket) < 0)
        abort(); /* Only a descriptor that is no socket gets here. */
    channel->poll.data = channel;
    watch(channel);
    return channel;
}

void channel_guard(struct channel *channel, channel_check *check, const void *table)
{
    channel->check = check;
    channel->table = table;
}

void channel_set_state(struct channel *channel, unsigned state)
{
    channel->state = state;
}

void channel_end_output(struct channel *channel)
{
    channel->unwritable = true;
    shutdown(channel->socket, SHUT_WR);
}

int channel_send_fds(struct channel *channel, cJSON *body, const int *fds, size_t fd_count)
{
    struct outgoing *outgoing = NEW(struct outgoing);
    struct error err;
    const int result = message_encode(json_spell_integers(body), fd_count, &outgoing->frame, &err);

    cJSON_Delete(body);
    for (size_t i = 0; i < fd_count && i < MESSAGE_FDS_MAX; i++)
        outgoing->fds[outgoing->fd_count++] = fds[i];
    if (result < 0) {
        drop_fds(outgoing);
        free(outgoing);
        return result;
    }
    *(channel->first ? &channel->last->next : &channel->first) = outgoing;
    channel->last = outgoing;
    channel->backlog += outgoing->frame.length;
    write_queued(channel);
    return 0;
}

int channel_send(struct channel *channel, cJSON *body)
{
    return channel_send_fds(channel, body, NULL, 0);
}

size_t channel_backlog(const struct channel *channel)
{
    return channel->backlog;
}

void channel_flush(struct channel *channel, int timeout_ms)
{
    const uint64_t deadline = clock_steady_ms() + (uint64_t)timeout_ms;

    for (uint64_t now; channel->first && (now = clock_steady_ms()) < deadline; write_queued(channel))
        poll(&(struct pollfd){.fd = channel->socket, .events = POLLOUT}, 1, (int)(deadline - now));
}

static void on_closed(uv_handle_t *handle)
{
    struct channel *channel = handle->data;

    while (channel->first)
        drop_first(channel);
    message_reader_free(&channel->reader);
    free(channel);
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    channel->ended = channel->unwritable = true;
    uv_close((uv_handle_t *)&channel->poll, on_closed);
    fd_drop(&channel->socket);
}
