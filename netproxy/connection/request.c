/* Reading an HTTP request's head, asking about it, and writing it anew for the server. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "netproxy/connection/exchange.h"
#include "netproxy/secrets/swap.h"

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    http_head_free(&exchange->request);
    http_head_free(&exchange->response);
    free(exchange->target);
    free(exchange->authority);
    cJSON_Delete(exchange->question);
    cJSON_Delete(exchange->answer);
    git_request_free(&exchange->git);
    buffer_free(&exchange->read_ahead);
    concealer_free(&exchange->concealer);
    body_filter_free(&exchange->filter);
    buffer_free(&exchange->unfiltered);
    free(exchange);
}

bool exchange_wants_head_only(const struct exchange *exchange)
{
    return exchange && text_equal(exchange->request.method, "HEAD");
}

/* `names` ends in NULL. */
static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcasecmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

enum progress request_refuse(struct connection *connection, int status, const char *fault)
{
    scoped_text text = text_format("Postern refused this request: %s.", fault);

    return closing_refuse(connection, status, "bad-request", text);
}

static enum progress ask_for_tunnel(struct connection *connection)
{
    const struct buffer *authority = &connection->exchange->request.start;
    struct error err;

    connection_release(connection, NULL);
    if (endpoint_parse(buffer_text(authority), authority->length, 0, &connection->host, &connection->port,
                       &err) < 0)
        return request_refuse(connection, HTTP_STATUS_BAD_REQUEST, err.text);
    exchange_free(TAKE(connection->exchange));
    connection->via = VIA_CONNECT;
    return connection_ask(connection, NULL);
}

static void name_own_host(struct connection *connection)
{
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(&connection->host, connection->port, endpoint);
    free(connection->exchange->authority);
    if (connection->port == (connection->exchange->secure ? 443 : 80))
        *strrchr(endpoint, ':') = '\0';
    connection->exchange->authority = text_copy(endpoint);
}

/* A proxy goes by the URL, and puts the Host header right (RFC 9112, section 3.2.2). */
static int follow_url(struct connection *connection, struct error *err)
{
    struct exchange *exchange = connection->exchange;
    struct host host;
    uint16_t port;

    if (http_split_url(buffer_text(&exchange->request.start), &host, &port, &exchange->target, err) < 0)
        return error_result(err);
    exchange->secure = http_url_is_secure(buffer_text(&exchange->request.start));
    stub_names_restore(&connection->pool->names, connection->owner.environment, &host);
    if (port != connection->port || !host_equal(&host, &connection->host) ||
        exchange->secure != (connection->server.layer != NULL))
        connection_release(connection, NULL);
    connection->host = host;
    connection->port = port;
    name_own_host(connection);
    return 0;
}

/* A URL here would overrule the Host header that the supervisor checks. */
static int follow_tunnel(struct exchange *exchange, struct error *err)
{
    const char *target = buffer_text(&exchange->request.start);

    if (target[0] != '/')
        return error_say(err, EINVAL, "its target must be a path, as this host is inspected");
    exchange->target = text_copy(target);
    exchange->authority = text_copy(http_head_field(&exchange->request, "Host"));
    return 0;
}

/* Java and curl offer HTTP/2 with ordinary requests, and do as well without. */
static bool needs_upgrade(const struct http_head *head)
{
    return head->parser.upgrade && !text_equal(http_head_field(head, "Upgrade"), "h2c");
}

/* Many servers take the method from one of these headers. */
static void add_method_overrides(const struct http_head *head, cJSON *request)
{
    static const char *const names[] = {"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", NULL};
    scoped_strings methods = {0};

    for (size_t i = 0; i < head->fields.count; i += 2)
        if (is_one_of(head->fields.items[i], names))
            strings_add(&methods, head->fields.items[i + 1]);
    if (methods.count > 0)
        json_set_strings(request, "overrides", &methods);
}

static enum progress ask_about_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct error err;

    exchange->secure = connection->client.layer != NULL;
    if (connection->via == VIA_HTTP && text_equal(exchange->request.method, "CONNECT"))
        return ask_for_tunnel(connection);
    if ((connection->via == VIA_HTTP ? follow_url(connection, &err) : follow_tunnel(exchange, &err)) < 0)
        return request_refuse(connection, HTTP_STATUS_BAD_REQUEST, err.text);

    cJSON *request = exchange->question = cJSON_CreateObject();

    json_set_text(request, "method", exchange->request.method);
    json_set_text(request, "target", exchange->target);
    json_set_text(request, "authority", exchange->authority);
    json_set_integer(request, "minor_version", exchange->request.parser.http_minor);
    json_set_flag(request, "tls", exchange->secure);
    json_set_flag(request, "upgrade", needs_upgrade(&exchange->request));
    add_method_overrides(&exchange->request, request);
    return login_ask(connection);
}

/* A server that sends anything between requests is closing, so its connection can't be used again. */
static void watch_idle_server(struct connection *connection)
{
    struct side *server = &connection->server;

    if (server->fd >= 0 && (server->in.length > 0 || server->ended || side_fill(server)))
        connection_release(connection, NULL);
}

static enum progress read_request(struct connection *connection)
{
    struct side *client = &connection->client;
    struct http_head *head = &connection->exchange->request;
    enum wire_result result;

    if (!side_flush(client))
        return PROGRESS_WAIT;
    watch_idle_server(connection);
    do
        result = http_head_read(head, &client->in);
    while (result == WIRE_INCOMPLETE && side_fill(client));
    if (result == WIRE_COMPLETE)
        return ask_about_request(connection);
    if (result == WIRE_MALFORMED)
        return request_refuse(connection,
                              head->too_large ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE
                                              : HTTP_STATUS_BAD_REQUEST,
                              head->fault);
    if (client->ended)
        return PROGRESS_END;
    if (connection->overdue && head->size > 0)
        return request_refuse(connection, HTTP_STATUS_REQUEST_TIMEOUT, "its head did not arrive in time");
    return connection->overdue ? closing_begin(connection) : PROGRESS_WAIT;
}

enum progress exchange_await_request(struct connection *connection, uint64_t deadline_ms)
{
    exchange_free(connection->exchange);
    connection->exchange = NEW(struct exchange);
    connection->is_http = true;
    http_head_begin(&connection->exchange->request, HTTP_REQUEST);
    http_head_begin(&connection->exchange->response, HTTP_RESPONSE);
    return connection_go(connection, read_request, deadline_ms);
}

/* These concern the way to the proxy, or are written from what the proxy understood. */
static bool is_left_out(const struct exchange *exchange, const char *name)
{
    static const char *const names[] = {"Host", "Upgrade", "Content-Length", "Transfer-Encoding", NULL};

    /* An extension would compress the messages that are searched for credentials. */
    if (strcasecmp(name, "Sec-WebSocket-Extensions") == 0)
        return exchange->conceals;
    return is_one_of(name, names) || (exchange->continued && strcasecmp(name, "Expect") == 0);
}

static void write_framing(const struct exchange *exchange, struct buffer *out)
{
    const struct http_head *head = &exchange->request;

    if (head->framing == FRAMING_CHUNKS)
        buffer_add(out, "Transfer-Encoding: chunked\r\n");
    else if (http_head_field(head, "Content-Length"))
        buffer_printf(out, "Content-Length: %llu\r\n",
                      (unsigned long long)head->body_length + exchange->read_ahead.length);
    if (exchange->upgrade)
        buffer_printf(out, "Connection: Upgrade%s\r\nUpgrade: %s\r\n",
                      http_head_field(head, "HTTP2-Settings") ? ", HTTP2-Settings" : "",
                      http_head_field(head, "Upgrade"));
    else if (!exchange->forwarded && head->keeps_alive != (head->parser.http_minor > 0))
        buffer_printf(out, "Connection: %s\r\n", head->keeps_alive ? "keep-alive" : "close");
    buffer_add(out, "\r\n");
}

static void write_field(struct exchange *exchange, const char *name, const char *value, struct buffer *out)
{
    const cJSON *credentials = json_get(exchange->answer, "credentials");
    scoped_text sent = NULL;

    if (credentials && swap_is_omitted(value, credentials))
        return;
    if (exchange->conceals && strcasecmp(name, "Accept-Encoding") == 0)
        sent = coding_narrow(value);
    else if (exchange->renews && strcasecmp(name, "Accept") == 0) /* Some login servers can answer in XML. */
        sent = text_copy("application/json");
    else if (credentials && !text_equal(sent = swap_reveal(value, credentials), value))
        concealer_add_header(&exchange->concealer, sent, value);
    http_write_field(out, name, sent ? sent : value);
}

void request_write(struct connection *connection, struct buffer *out)
{
    struct exchange *exchange = connection->exchange;
    struct http_head *head = &exchange->request;
    const cJSON *answer = exchange->answer;
    const char *path = json_text(answer, "path"), *protocol = http_head_field(head, "Upgrade");

    /* Any other protocol, such as HTTP/2, would carry requests that nobody has looked at. */
    exchange->upgrade = head->parser.upgrade && protocol && !exchange->forwarded &&
                        (!json_flag(answer, "inspect") || strcasecmp(protocol, "websocket") == 0);
    if (exchange->forwarded) /* Some upstream proxies go by the Host header. */
        name_own_host(connection);
    else
        buffer_printf(out, "%s %s%s HTTP/1.%d\r\n", head->method, path ? path : "",
                      path ? strchrnul(exchange->target, '?') : exchange->target, head->parser.http_minor);
    if (exchange->authority)
        http_write_field(out, "Host", exchange->authority);
    http_head_drop_hop_fields(head, exchange->upgrade);
    for (size_t i = 0; i < head->fields.count; i += 2)
        if (!is_left_out(exchange, head->fields.items[i]))
            write_field(exchange, head->fields.items[i], head->fields.items[i + 1], out);
    write_framing(exchange, out);
    if (head->framing == FRAMING_CHUNKS)
        http_write_chunk(out, exchange->read_ahead.data, exchange->read_ahead.length, exchange->request_read);
    else
        buffer_append(out, exchange->read_ahead.data, exchange->read_ahead.length);
    buffer_free(&exchange->read_ahead);
}
