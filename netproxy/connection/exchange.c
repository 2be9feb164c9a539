/* Carrying a request that has been allowed, and its response. Both bodies stream, at the same time. */
#include "netproxy/connection/exchange.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "netproxy/tls/tls.h"

enum {
    HANDSHAKE_MS = 30 * 1000,
    KEEP_ALIVE_MS = 120 * 1000,
};

enum progress exchange_fail(struct connection *connection, const char *fault)
{
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(&connection->host, connection->port, endpoint);
    connection_release_for(connection, fault);

    scoped_text text = text_format("Postern could not reach %s: %s.", endpoint, fault);

    return closing_refuse(connection, HTTP_STATUS_BAD_GATEWAY, "unreachable", text);
}

enum wire_result exchange_read_body(struct http_head *head, struct side *from, struct buffer *out)
{
    const enum wire_result result = http_body_read(head, &from->in, out);

    if (result != WIRE_INCOMPLETE || !from->ended)
        return result;
    return head->framing == FRAMING_UNTIL_CLOSE && !from->broken ? WIRE_COMPLETE : WIRE_MALFORMED;
}

static enum wire_result pass_chunks(struct http_head *head, struct side *from, struct side *to)
{
    for (;;) {
        const enum wire_result result = http_chunks_read(head, &from->in, &to->out);

        if (result == WIRE_INCOMPLETE && from->ended)
            return WIRE_MALFORMED;
        if (result != WIRE_INCOMPLETE || !side_flush(to) || to->unwritable || !side_fill(from))
            return result;
    }
}

/* A body that ends too soon is malformed. */
static enum wire_result pass_body(struct http_head *head, struct side *from, struct side *to)
{
    enum wire_result result = WIRE_INCOMPLETE;

    switch (head->framing) {
    case FRAMING_LENGTH:
        head->body_length -= side_pass(from, to, head->body_length);
        result = head->body_length == 0 ? WIRE_COMPLETE : WIRE_INCOMPLETE;
        break;
    case FRAMING_CHUNKS:
        return pass_chunks(head, from, to);
    case FRAMING_UNTIL_CLOSE:
        side_pass(from, to, UINT64_MAX);
        result = side_is_exhausted(from) && !from->broken ? WIRE_COMPLETE : WIRE_INCOMPLETE;
        break;
    }
    return result == WIRE_INCOMPLETE && side_is_exhausted(from) ? WIRE_MALFORMED : result;
}

/* Returns false if the client has gone, or broke off its body. */
static bool send_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct side *client = &connection->client, *server = &connection->server;

    if (exchange->renews) {
        side_flush(server);
        return true;
    }
    if (!exchange->request_sent && !server->unwritable) {
        const enum wire_result result = pass_body(&exchange->request, client, server);

        if (result == WIRE_MALFORMED)
            return false;
        exchange->request_sent = result == WIRE_COMPLETE;
    }
    if (!exchange->request_sent || !side_flush(server))
        return !client->unwritable;
    if (client->in.length == 0)
        side_fill(client);
    if (side_is_exhausted(client) && !connection->draining)
        side_finish(server);
    return !client->broken && !(connection->draining && side_is_exhausted(client));
}

/* HTTP has no sure sign of who made a response. These are those of RFC 9209, Squid and tinyproxy. */
static bool is_error_of_proxy(const struct http_head *head)
{
    const int status = head->parser.status_code;

    for (size_t i = 0; i < head->fields.count && status >= HTTP_STATUS_BAD_REQUEST; i += 2) {
        const char *name = head->fields.items[i], *value = head->fields.items[i + 1];

        if ((strcasecmp(name, "Proxy-Status") == 0 && strstr(value, "error=")) ||
            strcasecmp(name, "X-Squid-Error") == 0 ||
            (strcasecmp(name, "Server") == 0 && text_starts_with(value, "tinyproxy")))
            return true;
    }
    return status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED;
}

/* Its page is left out, as some quote the request, with the password in it. */
static enum progress report_upstream_error(struct connection *connection)
{
    const struct http_head *head = &connection->exchange->response;
    scoped_text fault = text_format("the upstream proxy answered %d %.100s", head->parser.status_code,
                                    buffer_text(&head->start));

    return exchange_fail(connection, fault);
}

static enum progress take_response_head(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct http_head *head = &exchange->response;
    const int status = head->parser.status_code;

    if (exchange->forwarded && is_error_of_proxy(head))
        return report_upstream_error(connection);
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS && !(exchange->upgrade && exchange->request_sent))
        return exchange_fail(connection, "the server switched protocols unasked");
    if (status < HTTP_STATUS_OK)
        response_write_head(connection);
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        if (concealer_is_idle(&exchange->concealer))
            exchange_free(TAKE(connection->exchange));
        return connection_go(connection, tunnel_relay, 0);
    }
    if (status < HTTP_STATUS_OK) { /* Such as 100 Continue. The real response follows. */
        http_head_free(head);
        http_head_begin(head, HTTP_RESPONSE);
        return PROGRESS_AGAIN;
    }
    if (exchange_wants_head_only(exchange) || status == HTTP_STATUS_NO_CONTENT ||
        status == HTTP_STATUS_NOT_MODIFIED) {
        head->framing = FRAMING_LENGTH;
        head->body_length = 0;
    }
    exchange->response_begun = true;

    const char *fault = response_begin_body(connection);

    return fault ? exchange_fail(connection, fault) : PROGRESS_AGAIN;
}

static enum progress read_response_head(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct side *server = &connection->server;
    enum wire_result result;

    if (!side_flush(&connection->client))
        return PROGRESS_WAIT;
    do
        result = http_head_read(&exchange->response, &server->in);
    while (result == WIRE_INCOMPLETE && side_fill(server));
    if (result == WIRE_COMPLETE)
        return take_response_head(connection);
    if (result == WIRE_MALFORMED) {
        scoped_text fault = text_format("its response is malformed: %s", exchange->response.fault);

        return exchange_fail(connection, fault);
    }
    if (!server->ended)
        return PROGRESS_WAIT;
    /* A kept-alive server closed just as the request set out. Clients know that, and try again. */
    if (!exchange->new_server && exchange->response.size == 0)
        return closing_begin(connection);
    return exchange_fail(connection, "the server closed the connection without a response");
}

static enum progress carry(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;

    if (!send_request(connection)) {
        if (exchange->request.fault && !exchange->response_begun)
            return closing_refuse(connection, HTTP_STATUS_BAD_REQUEST, "bad-request",
                                  "Postern refused this request: its chunks are malformed.");
        return PROGRESS_END;
    }
    if (!exchange->response_begun)
        return read_response_head(connection);

    const enum wire_result result =
        exchange->stage == RESPONSE_PASSES
            ? pass_body(&exchange->response, &connection->server, &connection->client)
            : response_filter_body(connection);

    if (result == WIRE_INCOMPLETE)
        return connection->client.unwritable ? PROGRESS_END : PROGRESS_WAIT;
    if (result == WIRE_MALFORMED && exchange->stage == RESPONSE_GATHERS)
        return exchange_fail(connection, exchange->response.fault);
    if (result == WIRE_MALFORMED) {
        connection_release_for(connection, exchange->response.fault);
        return closing_reset(connection);
    }
    if (!exchange->keeps_client || !exchange->request_sent || !side_flush(&connection->server))
        return closing_begin(connection);
    if (!exchange_keeps_server(exchange)) {
        side_flush(&connection->client); /* It need not wait for the supervisor to be told. */
        if (exchange->forwarded)
            connection_release(connection, NULL);
        else
            connection_close_server(connection);
    }
    return exchange_await_request(connection, KEEP_ALIVE_MS);
}

/* The request waits in the server's buffer, and stays there unless the server proves who it is. */
static enum progress verify_server(struct connection *connection)
{
    struct side *server = &connection->server;
    struct error err;
    const int result = server->layer->handshake(server, &err);

    if (result == -EAGAIN)
        return connection->overdue ? exchange_fail(connection, "the TLS handshake took too long")
                                   : PROGRESS_WAIT;
    return result < 0 ? exchange_fail(connection, err.text) : connection_go(connection, carry, 0);
}

enum progress exchange_send(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct side *server = &connection->server;
    struct error err;

    request_write(connection, &server->out);
    exchange->request_sent = exchange->request_read;
    if (!exchange->secure || server->layer)
        return connection_go(connection, carry, 0);
    if (tls_connect_server(server, &connection->host, &err) < 0)
        return exchange_fail(connection, err.text);
    return connection_go(connection, verify_server, HANDSHAKE_MS);
}

enum progress exchange_begin(struct connection *connection, const cJSON *answer, bool new_server)
{
    connection->exchange->new_server = new_server;
    connection->exchange->forwarded = json_flag(answer, "forwarded");
    connection->exchange->answer = json_copy(answer);
    return login_begin(connection);
}
