/* What the proxy says about connections. A message that a sound proxy would never send ends it. One about a
 * call or a connection that has just gone is no fault: it has crossed the news. */
#include <errno.h>
#include <string.h>

#include "supervisor/network/credentials.h"

static struct connection *find_connection(const struct network *network, const cJSON *body)
{
    const int64_t number = json_integer(body, "link", 0);

    return map_find(&network->connections, &number, sizeof number);
}

static bool is_being_judged(const struct connection *connection)
{
    return connection->waiter || connection->dial.job || connection->dials_inside || connection->after_login;
}

static bool has_space_or_control(const char *text)
{
    while ((unsigned char)*text > ' ' && *text != 0x7f)
        text++;
    return *text != '\0';
}

/* Method and target may end up in a request line for an upstream proxy. Takes the message's body. */
static int read_request(struct connection *connection, struct message *message, struct error *err)
{
    const char *method = json_text(message->body, "method"),
               *target = json_text_or(message->body, "target", "");

    connection_request_clear(connection);
    if (!method)
        return 0;
    if (!*method || strlen(method) > NETPROXY_METHOD_MAX || has_space_or_control(method) ||
        target[0] != '/' || has_space_or_control(target))
        return error_say(err, EPROTO, "it asked about a malformed request");
    memcpy(connection->request.method, method, strlen(method) + 1);
    connection->request.details = TAKE(message->body);
    return 0;
}

static int read_destination(struct connection *connection, const struct network_listener *listener,
                            const cJSON *body, struct error *err)
{
    const struct live_policy *policy = connection->network->policy;
    const bool is_port = listener->kind == LISTENER_PORT;
    const char *host = is_port ? "localhost" : json_text_or(body, "host", "");
    const int64_t port = is_port ? listener->port : json_integer(body, "port", 0),
                  via = json_integer(body, "via", -1);

    connection->query = (size_t)json_integer(body, "query", 0);
    if (connection->query >= ARRAY_COUNT(dns_services) || via < 0 || via > VIA_PORT ||
        (via == VIA_PORT) != is_port || port < 1 || port > UINT16_MAX ||
        host_parse(host, strlen(host), &connection->host, err) < 0)
        return error_say(err, EPROTO, "it asked for a malformed destination");
    connection->via = (enum via)via;
    connection->port = (uint16_t)port;
    connection->client_port = (uint16_t)json_integer(body, "client_port", 0);
    /* A rule without a port is for the web's, and that lets the name be looked up already. */
    if (via == VIA_DNS &&
        decide_host(live_policy_current(policy), live_policy_grants(policy), &connection->host, 443)
                .verdict == VERDICT_ALLOW)
        connection->port = 443;
    return 0;
}

static struct call *find_call(const struct environment *environment, int64_t serial)
{
    struct call *call;

    TAILQ_FOREACH(call, &environment->calls, link)
        if ((int64_t)call->serial == serial)
            break;
    return call;
}

int connections_on_open(void *context, struct message *message, struct error *err)
{
    struct network *network = context;
    const cJSON *body = message->body;
    const int64_t number = json_integer(body, "door", 0), serial = json_integer(body, "call", 0);
    const struct network_listener *listener = map_find(&network->listeners, &number, sizeof number);

    if (find_connection(network, body))
        return error_say(err, EPROTO, "it used a link's number twice");
    if (!listener)
        return 0;

    struct connection *connection = connection_new(listener, json_integer(body, "link", 0));

    if (!connection->call)
        connection->call = find_call(connection->environment, serial);
    if (read_destination(connection, listener, body, err) < 0 || read_request(connection, message, err) < 0)
        return error_result(err);
    if (serial != 0 && !connection->call)
        connection_end(connection, NULL);
    else if (network->connections.count > network->connection_limit)
        connection_deny_by_system(
            connection, REFUSAL_LIMIT, "the session is at its limit of %zu open connections%s",
            network->connection_limit,
            network->connection_limit < NETPROXY_CONNECTIONS_MAX ? ", which `ulimit -Hn` sets" : "");
    else
        connection_judge(connection);
    return 0;
}

int connections_on_request(void *context, struct message *message, struct error *err)
{
    struct connection *connection = find_connection(context, message->body);

    if (!connection)
        return 0;
    if (is_being_judged(connection) || connection->forwarded || !json_text(message->body, "method"))
        return error_say(err, EPROTO, "it asked about a request out of turn");
    if (read_request(connection, message, err) < 0)
        return error_result(err);
    connection_judge(connection);
    return 0;
}

int connections_on_misnamed(void *context, struct message *message, UNUSED struct error *err)
{
    struct connection *connection = find_connection(context, message->body);
    const char *name = json_text(message->body, "name");

    if (connection)
        connection_deny_by_system(connection, REFUSAL_DENIED, "its TLS hello %s%.*s",
                                  name ? "names another host, " : "is malformed, so its host is not known",
                                  HOST_SIZE, name ? name : "");
    return 0;
}

int connections_on_renewed(void *context, struct message *message, struct error *err)
{
    struct connection *connection = find_connection(context, message->body);

    return connection ? login_renew(connection, message->body, err) : 0;
}

int connections_on_close(void *context, struct message *message, UNUSED struct error *err)
{
    struct connection *connection = find_connection(context, message->body);
    const char *given = json_text(message->body, "error");
    scoped_text error = given ? text_format("%.*s", ASK_REASON_SIZE, given) : NULL;

    if (!connection)
        return 0;
    if (connection->socket < 0 && (connection->waiter || (connection->dial.job && connection->verdict)))
        connection->deserted = true;
    else if (json_flag(message->body, "keep") && !is_being_judged(connection))
        connection_drop_server(connection, NULL);
    else if (error)
        connection_fail(connection, error);
    else
        connection_end(connection, NULL);
    return 0;
}
