/* The last steps of a connection, which deliver pending bytes or a refusal to the client before closing. */
#include <string.h>

#include "netproxy/connection/exchange.h"
#include "netproxy/wire/hello.h"
#include "netproxy/wire/http.h"
#include "netproxy/wire/socks.h"

enum {
    LINGER_MS = 5000,
    DELIVERY_CHECK_MS = 50,
    FIRST_BYTES_MS = 200,
};

/* Closing a socket with unread bytes resets it, which would throw away what the client has yet to receive. */
static enum progress linger(struct connection *connection)
{
    struct side *client = &connection->client;

    while (side_fill(client))
        buffer_truncate(&client->in, 0);
    if (client->ended || (connection->overdue && side_undelivered(client) == 0))
        return PROGRESS_END;
    return connection->overdue ? connection_go(connection, linger, LINGER_MS) : PROGRESS_WAIT;
}

/* A client that is still sending may not read until it is done. */
static void discard_input(struct side *client)
{
    do
        buffer_truncate(&client->in, 0);
    while (side_fill(client));
}

static enum progress deliver(struct connection *connection)
{
    if (side_finish(&connection->client))
        return connection_go(connection, linger, LINGER_MS);
    discard_input(&connection->client);
    return PROGRESS_WAIT;
}

enum progress closing_begin(struct connection *connection)
{
    /* The client first: it need not wait for the supervisor to be told. */
    side_finish(&connection->client);
    connection_release(connection, NULL);
    return connection_go(connection, deliver, 0);
}

static enum progress deliver_then_reset(struct connection *connection)
{
    struct side *client = &connection->client;

    discard_input(client);
    if (!side_flush(client))
        return PROGRESS_WAIT;
    if (client->broken || side_undelivered(client) == 0) {
        side_reset_on_close(client);
        return PROGRESS_END;
    }
    connection_go(connection, deliver_then_reset, DELIVERY_CHECK_MS); /* No event tells of delivery. */
    return PROGRESS_WAIT;
}

enum progress closing_reset(struct connection *connection)
{
    connection_release(connection, NULL);
    return connection_go(connection, deliver_then_reset, 0);
}

static bool looks_like_http(const struct buffer *first)
{
    const size_t method_length = strspn(first->data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-");

    return method_length > 0 && text_starts_with(first->data + method_length, " /");
}

/* A captured client believes that it is connected, so its first bytes say how to tell it otherwise. */
static enum progress refuse_captured(struct connection *connection)
{
    struct side *client = &connection->client;
    struct hello hello;

    if (client->in.length == 0 && !side_fill(client) && !client->ended && !connection->overdue)
        return PROGRESS_WAIT;
    hello_read(client->in.data, client->in.length, &hello);
    if (hello.is_tls)
        hello_write_denial(&client->out);
    else if (client->in.length > 0 && looks_like_http(&client->in))
        buffer_append(&client->out, connection->refusal.data, connection->refusal.length);
    else
        return closing_reset(connection);
    return closing_begin(connection);
}

enum progress closing_refuse(struct connection *connection, int status, const char *cause, const char *text)
{
    struct buffer *out = &connection->client.out;

    if (connection->is_http && connection->exchange && git_is_push(&connection->exchange->request)) {
        git_write_refusal(out, cause, text);
    } else if (connection->is_http) {
        http_write_refusal(out, status, cause, text, exchange_wants_head_only(connection->exchange));
    } else if (connection->via == VIA_SOCKS) {
        socks_write_reply(out, status == HTTP_STATUS_BAD_GATEWAY ? SOCKS_UNREACHABLE : SOCKS_NOT_ALLOWED);
    } else if (connection->via == VIA_CAPTURE) {
        http_write_refusal(&connection->refusal, status, cause, text, false);
        return connection_go(connection, refuse_captured, FIRST_BYTES_MS);
    } else {
        return closing_reset(connection);
    }
    return closing_begin(connection);
}
