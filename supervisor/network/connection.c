#include "supervisor/network/connection.h"

#include <stdio.h>

#include "common/fd.h"
#include "supervisor/base/recorder.h"
#include "supervisor/network/credentials.h"
#include "supervisor/network/traffic.h"

struct connection *connection_new(const struct network_listener *listener, int64_t number)
{
    struct connection *connection = NEW(struct connection);

    *connection = (struct connection){
        listener->network, number, listener->environment, listener->call, .leads_in = listener->leads_in,
        .socket = -1};
    map_store(&listener->network->connections, &number, sizeof number, connection);
    return connection;
}

void connection_request_clear(struct connection *connection)
{
    cJSON_Delete(connection->request.details);
    cJSON_Delete(connection->request.credentials);
    free(connection->request.path);
    connection->request = (struct connection_request){0};
}

cJSON *connection_message(const struct connection *connection, const char *type)
{
    cJSON *message = json_typed(type);

    json_set_integer(message, "link", connection->number);
    return message;
}

void connection_tell(const struct connection *connection, const char *type)
{
    proxy_process_tell(connection->network, connection_message(connection, type), -1);
}

static cJSON *endpoint_fields(const struct connection *connection)
{
    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "host", connection->host.text);
    json_set_integer(fields, "port", connection->port);
    return fields;
}

int connection_record(struct connection *connection, const struct approval *verdict)
{
    static const char *const routes[] = {
        [VIA_CAPTURE] = "capture", [VIA_CONNECT] = "connect", [VIA_HTTP] = "http",
        [VIA_SOCKS] = "socks",     [VIA_DNS] = "dns",         [VIA_PORT] = "host_port",
    };
    cJSON *fields = endpoint_fields(connection);

    json_set_text(fields, "via", connection->leads_in ? "publish" : routes[connection->via]);
    json_set_text(fields, "program", connection->program);
    approval_to_fields(verdict, fields);
    if (connection->request.path) {
        json_set_text(fields, "method", connection->request.method);
        json_set_text(fields, "path", connection->request.path);
    }
    return record_event("net.decision", connection->environment, connection->call, fields);
}

void connection_drop_server(struct connection *connection, const char *error)
{
    if (connection->allowed) {
        cJSON *fields = endpoint_fields(connection);
        const struct traffic traffic = traffic_of(connection->socket);
        char address[ADDRESS_SIZE];

        address_format(&connection->peer, address);
        json_set_text(fields, "address", connection->socket >= 0 ? address : NULL);
        if (connection->through_upstream)
            json_set_flag(fields, "upstream", true);
        cJSON_Delete(connection_meters(connection, traffic.up));
        json_set_integer(fields, "bytes_up", (int64_t)traffic.up);
        json_set_integer(fields, "bytes_down", (int64_t)traffic.down);
        json_set_text(fields, "error", error);
        record_event("net.close", connection->environment, connection->call, fields);
    }
    if (connection->socket >= 0)
        shutdown(connection->socket, SHUT_RDWR);
    fd_drop(&connection->socket);
    connection->allowed = false;
}

void connection_end(struct connection *connection, const char *error)
{
    map_delete(&connection->network->connections, &connection->number, sizeof connection->number);
    approvals_hang_up(connection->waiter);
    dial_cancel(&connection->dial);
    if (connection->dials_inside)
        sandbox_cancel(connection->environment->sandbox, connection);
    connection_drop_server(connection, error);
    connection_request_clear(connection);
    login_close(connection);
    free(connection->verdict);
    free(connection->program);
    free(connection);
}

void connections_end(struct network *network, const struct environment *environment, const struct call *call)
{
    for (struct map_entry *entry = network->connections.first, *later; entry; entry = later) {
        struct connection *connection = entry->value;

        later = entry->later;
        if ((!environment || connection->environment == environment) && (!call || connection->call == call))
            connection_end(connection, NULL);
    }
}

void connection_note_refusal(const struct connection *connection, const char *subject, const char *reason,
                             const char *cure)
{
    refusals_add(connection->call ? &connection->call->refusals : &connection->environment->refusals, subject,
                 reason, cure);
}

void connection_refuse(struct connection *connection, enum refusal_kind kind, const char *reason,
                       const char *cure)
{
    const struct connection_request *request = &connection->request;
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(&connection->host, connection->port, endpoint);

    scoped_text subject = request->path && kind == REFUSAL_DENIED
                              ? text_format("%s %s%.200s", request->method, endpoint, request->path)
                              : text_copy(endpoint);
    cJSON *message = connection_message(connection, "refused");

    json_set_integer(message, "kind", kind);
    json_set_text(message, "subject", subject);
    json_set_text(message, "reason", reason);
    json_set_text(message, "cure", cure);
    proxy_process_tell(connection->network, message, -1);
    connection_note_refusal(connection, subject, reason, cure);
    connection_end(connection, kind == REFUSAL_UNREACHABLE || kind == REFUSAL_CUT ? reason : NULL);
}

void connection_deny(struct connection *connection, const struct approval *verdict, const char *cure)
{
    connection_record(connection, verdict);
    connection_refuse(connection, REFUSAL_DENIED, verdict->reason, cure);
}

void connection_deny_by_system(struct connection *connection, enum refusal_kind kind, const char *format, ...)
{
    struct approval verdict = {.by = "system"};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(verdict.reason, sizeof verdict.reason, format, arguments);
    va_end(arguments);
    connection_record(connection, &verdict);
    connection_refuse(connection, kind, verdict.reason, NULL);
}

void connection_fail(struct connection *connection, const char *error)
{
    connection_refuse(connection, REFUSAL_UNREACHABLE, error, NULL);
}
