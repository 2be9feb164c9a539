/* The steps of a request that uses one of the user's logins. Nothing reaches the server during them. */
#include <string.h>

#include "netproxy/connection/exchange.h"
#include "netproxy/secrets/oauth.h"
#include "netproxy/secrets/swap.h"

enum {
    READ_AHEAD_MS = 120 * 1000,
    GIT_BODY_MAX = 16 * 1024 * 1024,
    TOKEN_REQUEST_MAX = 64 * 1024,
    USER_MAX = 256,
    REMEMBERED_MAX = 32, /* Credentials for one host. */
};

/* Complete means that nothing more will be read ahead. */
static enum wire_result read_ahead(struct connection *connection, size_t limit)
{
    struct exchange *exchange = connection->exchange;
    struct side *client = &connection->client;
    enum wire_result result;

    if (!exchange->continued && http_head_field(&exchange->request, "Expect"))
        buffer_add(&client->out, "HTTP/1.1 100 Continue\r\n\r\n");
    exchange->continued = true;
    side_flush(client);
    do
        result = exchange_read_body(&exchange->request, client, &exchange->read_ahead);
    while (result == WIRE_INCOMPLETE && exchange->read_ahead.length < limit && side_fill(client));
    exchange->request_read = result == WIRE_COMPLETE;
    if (result == WIRE_INCOMPLETE && (exchange->read_ahead.length >= limit || connection->overdue))
        return WIRE_COMPLETE;
    return result;
}

static enum progress ask(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;

    json_set(exchange->question, "git", TAKE(exchange->git.description));
    git_request_free(&exchange->git);
    return connection_ask(connection, TAKE(exchange->question));
}

static enum progress read_git_body(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct error err = {.text = "its body is malformed"};
    enum wire_result result = read_ahead(connection, GIT_BODY_MAX);

    if (result != WIRE_MALFORMED)
        result = git_request_read(&exchange->git, &exchange->read_ahead, result == WIRE_COMPLETE, &err);
    if (result != WIRE_COMPLETE)
        return result == WIRE_INCOMPLETE ? PROGRESS_WAIT
                                         : request_refuse(connection, HTTP_STATUS_BAD_REQUEST, err.text);
    /* A server may hang up while a person decides, and git can't send a push twice. So it is dialled anew. */
    if (json_get(exchange->git.description, "refs"))
        connection_release(connection, NULL);
    return ask(connection);
}

/* The user that the remote's address names, for those who have several accounts on one host. */
static void add_git_user(struct exchange *exchange)
{
    const char *header = http_head_field(&exchange->request, "Authorization");
    scoped_text pair = header ? basic_decode(header) : NULL;
    char *rest = pair;
    const char *user = strsep(&rest, ":");

    if (user && *user && strlen(user) < USER_MAX && !text_equal(user, GIT_USER))
        json_set_text(exchange->git.description, "user", user);
}

static enum progress describe_git_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    const struct http_head *head = &exchange->request;
    struct error err;

    if (git_request_begin(&exchange->git, head->method, exchange->target, &err) < 0)
        return request_refuse(connection, HTTP_STATUS_FORBIDDEN, err.text);
    if (http_head_field(head, "X-Original-URL") || http_head_field(head, "X-Rewrite-URL") ||
        json_get(exchange->question, "overrides") || head->parser.upgrade ||
        (exchange->git.body != GIT_BODY_UNREAD && http_head_field(head, "Content-Encoding")))
        return request_refuse(connection, HTTP_STATUS_FORBIDDEN, "git sends no such headers");
    add_git_user(exchange);
    return exchange->git.body == GIT_BODY_UNREAD ? ask(connection)
                                                 : connection_go(connection, read_git_body, READ_AHEAD_MS);
}

enum progress login_ask(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    const struct strings *fields = &exchange->request.fields;
    scoped_strings placeholders = {0};

    for (size_t i = 1; exchange->secure && i < fields->count; i += 2)
        swap_find(fields->items[i], &placeholders);
    if (placeholders.count > 0)
        json_set_strings(exchange->question, "placeholders", &placeholders);
    return strings_contain(&placeholders, GIT_PLACEHOLDER) ? describe_git_request(connection)
                                                           : ask(connection);
}

static enum progress read_token_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    const enum wire_result result = read_ahead(connection, TOKEN_REQUEST_MAX);

    if (result != WIRE_COMPLETE)
        return result == WIRE_INCOMPLETE
                   ? PROGRESS_WAIT
                   : request_refuse(connection, HTTP_STATUS_BAD_REQUEST, "its body is malformed");
    exchange->renews = exchange->request_read &&
                       oauth_reveal(&exchange->read_ahead, json_get(exchange->answer, "credentials"));
    return exchange_send(connection);
}

static void remember(struct connection *connection, const cJSON *credential)
{
    struct map *sent = &connection->pool->credentials_sent;
    cJSON *list = map_get(sent, connection->host.text), *earlier;

    if (!list)
        map_put(sent, connection->host.text, list = cJSON_CreateArray());
    cJSON_ArrayForEach(earlier, list)
        if (text_equal(json_text(earlier, "value"), json_text(credential, "value")))
            break;
    if (earlier || cJSON_GetArraySize(list) == REMEMBERED_MAX)
        cJSON_Delete(cJSON_DetachItemViaPointer(list, earlier ? earlier : list->child));
    cJSON_AddItemToArray(list, json_copy(credential));
}

static enum progress refuse_header(struct connection *connection, const char *name)
{
    scoped_text fault =
        text_format("%.64s is no header for a login; to send a token in it, give that as one of "
                    "the policy's `credentials`",
                    name);

    return request_refuse(connection, HTTP_STATUS_FORBIDDEN, fault);
}

enum progress login_begin(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    const struct strings *fields = &exchange->request.fields;
    const cJSON *credentials = json_get(exchange->answer, "credentials"), *credential;
    const cJSON *sent_before = map_get(&connection->pool->credentials_sent, connection->host.text);
    bool may_renew = false;

    for (size_t i = 0; credentials && i < fields->count; i += 2)
        if (swap_is_misplaced(fields->items[i], fields->items[i + 1], credentials))
            return refuse_header(connection, fields->items[i]);
    exchange->conceals = credentials || sent_before;
    concealer_add_credentials(&exchange->concealer, credentials);
    concealer_add_credentials(&exchange->concealer, sent_before);
    cJSON_ArrayForEach(credential, credentials) {
        may_renew |= json_flag(credential, "renews");
        if (json_flag(credential, "swap") || json_flag(credential, "renews"))
            remember(connection, credential);
    }
    exchange->request.keeps_alive &= !may_renew; /* Other refreshes wait until this connection has ended. */
    return may_renew && !exchange->continued ? connection_go(connection, read_token_request, READ_AHEAD_MS)
                                             : exchange_send(connection);
}
