/* The steps that learn where a client wants to go. */
#include <sys/socket.h>

#include "netproxy/connection/connection.h"
#include "netproxy/wire/socks.h"

static enum progress await_more(struct connection *connection)
{
    if (connection->client.ended || connection->overdue)
        return PROGRESS_END;
    side_flush(&connection->client);
    return side_fill(&connection->client) ? PROGRESS_AGAIN : PROGRESS_WAIT;
}

static enum progress read_socks_request(struct connection *connection)
{
    struct side *client = &connection->client;
    const enum wire_result result =
        socks_read_request(&client->in, &client->out, &connection->host, &connection->port);

    if (result == WIRE_INCOMPLETE)
        return await_more(connection);
    return result == WIRE_COMPLETE ? connection_ask(connection, NULL) : closing_begin(connection);
}

static enum progress read_socks_greeting(struct connection *connection)
{
    const enum wire_result result = socks_read_greeting(&connection->client.in, &connection->client.out);

    if (result == WIRE_INCOMPLETE)
        return await_more(connection);
    return result == WIRE_COMPLETE ? connection_go(connection, read_socks_request, CLIENT_TIMEOUT_MS)
                                   : closing_begin(connection);
}

enum progress opening_proxy(struct connection *connection)
{
    if (connection->client.in.length == 0)
        return await_more(connection);
    if (connection->client.in.data[0] == SOCKS_VERSION) {
        connection->via = VIA_SOCKS;
        return connection_go(connection, read_socks_greeting, CLIENT_TIMEOUT_MS);
    }
    connection->via = VIA_HTTP;
    return exchange_await_request(connection, CLIENT_TIMEOUT_MS);
}

/* A captured socket's own address is the one that its client dialled. Linux lets that have port 0, which the
 * supervisor would take for a fault of the proxy's. */
enum progress opening_capture(struct connection *connection)
{
    struct sockaddr_in6 dialled = {0}; /* Has room for either family, and both keep the port in one place. */
    socklen_t size = sizeof dialled;
    struct address address;

    if (getsockname(connection->client.fd, (struct sockaddr *)&dialled, &size) < 0 ||
        !address_from_socket((struct sockaddr *)&dialled, &address) || dialled.sin6_port == 0)
        return PROGRESS_END;
    connection->via = VIA_CAPTURE;
    connection->port = ntohs(dialled.sin6_port);
    host_from_address(&address, &connection->host);
    return connection_ask(connection, NULL);
}

enum progress opening_port(struct connection *connection)
{
    connection->via = VIA_PORT;
    return connection_ask(connection, NULL);
}
