/* The steps of an allowed tunnel: checking the TLS hello, then relaying bytes unread. */
#include "netproxy/connection/connection.h"
#include "netproxy/tls/tls.h"
#include "netproxy/wire/hello.h"
#include "netproxy/wire/socks.h"

/* Hands a clean end on as a half-close. Says whether that way is finished. */
static bool is_finished(struct side *from, struct side *to)
{
    return to->unwritable || (side_is_exhausted(from) && (from->broken ? side_flush(to) : side_finish(to)));
}

static bool relay(struct side *from, struct side *to)
{
    if (!to->unwritable)
        side_pass(from, to, UINT64_MAX);
    return is_finished(from, to);
}

static bool relay_down(struct connection *connection)
{
    if (!connection->exchange)
        return relay(&connection->server, &connection->client);
    exchange_filter_upgraded(connection);
    return is_finished(&connection->server, &connection->client);
}

enum progress tunnel_relay(struct connection *connection)
{
    struct side *client = &connection->client, *server = &connection->server;
    const bool up_finished = relay(client, server), down_finished = relay_down(connection);

    /* A client whose program has ended reads no more. At a forwarded port, that program may be the server. */
    if (up_finished && (client->broken || (connection->draining && connection->via != VIA_PORT)))
        return PROGRESS_END;
    if (down_finished && server->broken)
        return closing_reset(connection);
    return up_finished && down_finished ? PROGRESS_END : PROGRESS_WAIT;
}

static enum progress refuse_hello(struct connection *connection, const char *name)
{
    cJSON *report = json_typed("misnamed");

    json_set_text(report, "name", name);
    connection_release(connection, report);
    hello_write_denial(&connection->client.out);
    return closing_begin(connection);
}

/* Holds the client's first bytes back until they are known not to name another host. */
static enum wire_result read_hello(struct connection *connection, struct hello *hello)
{
    struct side *client = &connection->client;
    enum wire_result result;

    do
        result = hello_read(client->in.data, client->in.length, hello);
    while (result == WIRE_INCOMPLETE && side_fill(client));
    if (result == WIRE_MALFORMED)
        hello->has_name = false;
    return hello->has_name && result == WIRE_COMPLETE && !host_equal(&hello->name, &connection->host)
               ? WIRE_MALFORMED
               : result;
}

static enum progress screen_hello(struct connection *connection)
{
    struct side *client = &connection->client;
    struct hello hello;
    const enum wire_result result = read_hello(connection, &hello);

    if (result == WIRE_MALFORMED)
        return refuse_hello(connection, hello.has_name ? hello.name.text : NULL);
    if (result == WIRE_COMPLETE || (client->ended && client->in.length <= 1))
        return connection_go(connection, tunnel_relay, 0);
    if (client->ended)
        return PROGRESS_END;
    /* No deadline here: the server may speak first, and a client may listen for as long as it likes. */
    if (relay(&connection->server, client) && (connection->server.broken || client->broken))
        return closing_reset(connection);
    return PROGRESS_WAIT;
}

static enum progress accept_inspected_client(struct connection *connection)
{
    struct side *client = &connection->client;
    struct hello hello;
    struct error err;
    const enum wire_result result = side_flush(client) ? read_hello(connection, &hello) : WIRE_INCOMPLETE;

    if (result == WIRE_INCOMPLETE)
        return client->ended || connection->overdue ? PROGRESS_END : PROGRESS_WAIT;
    if (result == WIRE_MALFORMED)
        return refuse_hello(connection, hello.has_name ? hello.name.text : NULL);
    if (hello.is_tls && tls_accept_client(client, &connection->host, &err) < 0)
        return closing_reset(connection);
    return exchange_await_request(connection, CLIENT_TIMEOUT_MS);
}

enum progress tunnel_begin(struct connection *connection, bool inspect)
{
    if (connection->via == VIA_CONNECT)
        buffer_add(&connection->client.out, "HTTP/1.1 200 Connection established\r\n\r\n");
    if (connection->via == VIA_SOCKS)
        socks_write_reply(&connection->client.out, SOCKS_GRANTED);
    connection->is_http = false;
    if (inspect)
        return connection_go(connection, accept_inspected_client, CLIENT_TIMEOUT_MS);
    return connection_go(connection, connection->via == VIA_PORT ? tunnel_relay : screen_hello, 0);
}
