/* Writing a response anew for the client. Servers repeat what they were sent, in heads and in bodies, so
 * every credential of the host's is turned back into its placeholder. */
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "netproxy/connection/exchange.h"
#include "netproxy/secrets/oauth.h"

enum {
    /* A body that states a length up to this is seen whole, so that it changes only if it must. */
    GATHERED_MAX = 1024 * 1024
};

static const char undecodable[] =
    "its response is compressed in a way that can't be searched for credentials";

bool exchange_keeps_server(const struct exchange *exchange)
{
    return exchange->request.keeps_alive && exchange->response.keeps_alive && !exchange->forwarded;
}

/* Each hop has its own connection (RFC 9112, section 9.3). A client that knows of the proxy can keep its own
 * when the server does not, if it can tell where the response ends. */
static bool can_outlive_server(const struct connection *connection)
{
    const struct exchange *exchange = connection->exchange;

    return connection->via == VIA_HTTP && exchange->request.keeps_alive && exchange->request_sent &&
           exchange->stage == RESPONSE_PASSES && exchange->response.framing == FRAMING_LENGTH;
}

static void write_concealed(struct exchange *exchange, const char *text, const char *end, struct buffer *out)
{
    scoped_text concealed =
        concealer_is_idle(&exchange->concealer) ? NULL : concealer_apply(&exchange->concealer, text);

    buffer_add(out, concealed ? concealed : text);
    buffer_add(out, end);
}

void response_write_head(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct http_head *head = &exchange->response;
    struct buffer *out = &connection->client.out;
    const int status = head->parser.status_code;

    exchange->keeps_client = exchange_keeps_server(exchange) || can_outlive_server(connection);
    http_head_drop_hop_fields(head, status == HTTP_STATUS_SWITCHING_PROTOCOLS);
    buffer_printf(out, "HTTP/1.%d %03d ", head->parser.http_minor, status);
    write_concealed(exchange, buffer_text(&head->start), "\r\n", out);
    for (size_t i = 0; i < head->fields.count; i += 2) {
        const char *name = head->fields.items[i], *value = head->fields.items[i + 1];

        if (concealer_is_idle(&exchange->concealer) || strcasecmp(name, "Content-Length") == 0) {
            http_write_field(out, name, value);
        } else {
            write_concealed(exchange, name, ": ", out);
            write_concealed(exchange, value, "\r\n", out);
        }
    }
    if (exchange->sends_chunks)
        buffer_add(out, "Transfer-Encoding: chunked\r\n");
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS)
        buffer_add(out, "Connection: Upgrade\r\n");
    else if (status >= HTTP_STATUS_OK && !exchange->keeps_client)
        buffer_add(out, "Connection: close\r\n");
    else if (status >= HTTP_STATUS_OK &&
             (head->parser.http_minor == 0 || exchange->request.parser.http_minor == 0))
        buffer_add(out, "Connection: keep-alive\r\n");
    buffer_add(out, "\r\n");
}

static void begin_filtering(struct connection *connection, bool keeps_length)
{
    struct exchange *exchange = connection->exchange;
    struct http_head *head = &exchange->response;

    exchange->stage = RESPONSE_FILTERS;
    exchange->filter.keeps_length = keeps_length;
    if (!keeps_length) {
        exchange->sends_chunks = head->parser.http_minor > 0 && exchange->request.parser.http_minor > 0;
        head->keeps_alive &= exchange->sends_chunks;
        http_head_remove(head, "Content-Length");
        http_head_remove(head, "Transfer-Encoding");
    }
    response_write_head(connection);
}

static enum coding find_coding(const struct http_head *head)
{
    const char *transfer = http_head_field(head, "Transfer-Encoding");
    enum coding coding = transfer && strcasecmp(transfer, "chunked") != 0 ? CODING_UNREADABLE : CODING_NONE;

    for (size_t i = 0; i < head->fields.count; i += 2)
        if (strcasecmp(head->fields.items[i], "Content-Encoding") == 0)
            coding = coding_add(coding, head->fields.items[i + 1]);
    return coding;
}

const char *response_begin_body(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    const struct http_head *head = &exchange->response;
    const bool has_length = head->framing == FRAMING_LENGTH;

    exchange->renews &= head->parser.status_code < HTTP_STATUS_MULTIPLE_CHOICES;
    if ((concealer_is_idle(&exchange->concealer) && !exchange->renews) ||
        (has_length && head->body_length == 0)) {
        response_write_head(connection);
        return NULL;
    }
    exchange->filter = (struct body_filter){&exchange->concealer, find_coding(head)};
    if (exchange->filter.coding == CODING_UNREADABLE)
        return undecodable;
    if (exchange->renews || (has_length && head->body_length <= GATHERED_MAX))
        exchange->stage = RESPONSE_GATHERS;
    else
        begin_filtering(connection, has_length);
    return NULL;
}

static enum wire_result fail(struct exchange *exchange, const char *fault)
{
    exchange->response.fault = fault;
    return WIRE_MALFORMED;
}

/* The client hears nothing until the new tokens are saved, since its next request needs them. */
static enum wire_result take_tokens(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    scoped_buffer body = {0};
    scoped_json concealed = cJSON_CreateArray();
    cJSON *tokens = NULL;

    if (!body_decode(exchange->filter.coding, &exchange->unfiltered, GATHERED_MAX, &body))
        return fail(exchange, undecodable);
    if (!oauth_conceal(&body, json_get(exchange->answer, "credentials"), concealed, &tokens))
        return fail(exchange, "its answer to a refresh is not OAuth's, so its tokens can't be taken out");
    concealer_add_credentials(&exchange->concealer, concealed);
    buffer_truncate(&exchange->unfiltered, 0);
    buffer_append(&exchange->unfiltered, body.data, body.length);
    http_head_remove(&exchange->response, "Content-Encoding");
    exchange->filter.coding = CODING_NONE;
    if (!tokens) {
        begin_filtering(connection, false);
        return WIRE_COMPLETE;
    }

    cJSON *renewed = json_typed("renewed");

    json_set_integer(renewed, "link", connection->server_id);
    json_set(renewed, "tokens", tokens);
    channel_send(connection->pool->supervisor, renewed);
    exchange->stage = RESPONSE_AWAITS_SAVE;
    return WIRE_INCOMPLETE;
}

void exchange_saved(struct connection *connection)
{
    if (connection->exchange && connection->exchange->stage == RESPONSE_AWAITS_SAVE)
        begin_filtering(connection, false);
}

/* Complete means that the body goes on to be filtered. */
static enum wire_result gather(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct buffer *body = &exchange->unfiltered;
    enum wire_result result;

    do
        result = exchange_read_body(&exchange->response, &connection->server, body);
    while (result == WIRE_INCOMPLETE && side_fill(&connection->server));
    if (body->length > GATHERED_MAX)
        return fail(exchange, "its answer to a refresh is past the limit of 1 MiB");
    if (result != WIRE_COMPLETE)
        return result == WIRE_MALFORMED ? fail(exchange, "its response broke off") : result;
    exchange->response_read = true;
    if (exchange->renews)
        return take_tokens(connection);

    const bool is_clean = body_is_clean(&exchange->concealer, exchange->filter.coding, body);

    exchange->concealer.keeps_length = false;
    begin_filtering(connection, is_clean);
    if (is_clean) {
        buffer_append(&connection->client.out, body->data, body->length);
        buffer_truncate(body, 0);
    }
    return WIRE_COMPLETE;
}

static enum wire_result filter_slice(struct exchange *exchange, struct buffer *out)
{
    struct buffer *body = &exchange->unfiltered;
    const size_t length =
        exchange->filter.coding == CODING_NONE ? body->length : MIN(body->length, CODING_SLICE);
    const bool is_last = exchange->response_read && length == body->length;
    scoped_buffer filtered = {0};

    if (!body_filter_feed(&exchange->filter, buffer_text(body), length, is_last,
                          exchange->sends_chunks ? &filtered : out))
        return fail(exchange, "its compressed response is damaged, or repeats a credential");
    buffer_consume(body, length);
    if (exchange->sends_chunks)
        http_write_chunk(out, filtered.data, filtered.length, is_last);
    return is_last ? WIRE_COMPLETE : WIRE_INCOMPLETE;
}

enum wire_result response_filter_body(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct side *client = &connection->client, *server = &connection->server;
    enum wire_result result = exchange->stage == RESPONSE_GATHERS ? gather(connection) : WIRE_INCOMPLETE;

    if (exchange->stage != RESPONSE_FILTERS)
        return result;
    for (result = WIRE_INCOMPLETE; result == WIRE_INCOMPLETE && side_flush(client) && !client->unwritable;) {
        if (exchange->unfiltered.length == 0 && !exchange->response_read) {
            if ((result = exchange_read_body(&exchange->response, server, &exchange->unfiltered)) < 0)
                break;
            exchange->response_read = result == WIRE_COMPLETE;
        }
        if (exchange->unfiltered.length > 0 || exchange->response_read)
            result = filter_slice(exchange, &client->out);
        else if (!side_fill(server))
            break;
    }
    return result;
}

void exchange_filter_upgraded(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct side *client = &connection->client, *server = &connection->server;
    const bool is_websocket = http_head_field(&exchange->response, "Sec-WebSocket-Accept");

    do {
        if (!is_websocket) {
            concealer_feed(&exchange->concealer, server->in.data, server->in.length, &client->out);
            buffer_truncate(&server->in, 0);
        } else if (!websocket_filter_feed(&exchange->websocket, &exchange->concealer, &server->in,
                                          &client->out)) {
            server->ended = server->broken = true;
        }
        if (server->ended) {
            buffer_truncate(&server->in, 0);
            if (!is_websocket)
                concealer_finish(&exchange->concealer, &client->out);
        }
    } while (side_flush(client) && !client->unwritable && side_fill(server));
}
