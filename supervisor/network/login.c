/* A connection's postern-login, which chooses and fetches the credentials for each of its requests. */
#include <errno.h>

#include "common/helper.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/network/credentials.h"
#include "supervisor/settings/settings.h"

enum {
    HELPERS_MAX = 512
};

static size_t helper_count;

void login_close(struct connection *connection)
{
    helper_count -= connection->login != NULL;
    channel_close(connection->login);
}

static void on_verdict(void *context, const struct approval *verdict)
{
    struct connection *connection = context;

    connection->waiter = NULL;
    if (!verdict->allowed && !connection->may_do_without) {
        connection_deny(connection, verdict, NULL);
        return;
    }
    if (!verdict->allowed)
        connection_note_refusal(connection, "the use of your token", verdict->reason, NULL);

    cJSON *answer = json_typed("verdict");

    json_set_flag(answer, "allowed", verdict->allowed);
    channel_send(connection->login, answer);
}

static int on_ask(void *context, struct message *message, UNUSED struct error *err)
{
    struct connection *connection = context;
    const struct identity_request request = {connection->environment, connection->call,
                                             json_get(message->body, "asked"), connection->program};
    struct approval verdict;

    connection->may_do_without = json_flag(message->body, "is_optional");
    connection->waiter =
        approvals_ask_identity(connection->network->approvals, &request, on_verdict, connection, &verdict);
    if (connection->waiter)
        connection_tell(connection, "held");
    else
        on_verdict(connection, &verdict);
    return 0;
}

static int on_secret(void *context, struct message *message, UNUSED struct error *err)
{
    const struct connection *connection = context;
    const int socket = settings_ask_for_secret(json_text(message->body, "placeholder"));

    return channel_send_fds(connection->login, json_typed("secret"), &socket, socket >= 0);
}

static int on_filled(void *context, struct message *message, struct error *err)
{
    struct connection *connection = context;

    if (json_text(message->body, "failure") || !connection->after_login)
        return error_say(err, EPERM, "%s", json_text_or(message->body, "failure", "it answered out of turn"));
    connection->request.credentials = cJSON_DetachItemFromObjectCaseSensitive(message->body, "credentials");
    TAKE(connection->after_login)(connection);
    return 0;
}

static void on_helper_end(void *connection, const struct error *why)
{
    connection_deny_by_system(connection, REFUSAL_DENIED, "%s", why->text);
}

static int start_helper(struct connection *connection, struct error *err)
{
    static const struct channel_route routes[] = {
        {"ask", on_ask}, {"secret", on_secret}, {"filled", on_filled}, {0}};
    const struct helper_spec spec = {(const char *const[]){LOGIN_PROGRAM, NULL},
                                     (const char *const[]){"", NULL}};
    const int socket =
        helper_count < HELPERS_MAX
            ? helper_start(&spec, NULL, err)
            : error_say(err, EMFILE, "the session is at its limit of %d connections with credentials",
                        HELPERS_MAX);

    if (socket < 0)
        return socket;
    helper_count++;
    connection->login = boundary_open(&login_boundary, socket, routes, on_helper_end, connection);
    return 0;
}

void login_judge(struct connection *connection, void (*next)(struct connection *connection))
{
    const bool is_first = !connection->login;
    struct error err;

    if (!credential_is_for(connection) && !json_get(connection->request.details, "git")) {
        next(connection);
    } else if (is_first && start_helper(connection, &err) < 0) {
        connection_deny_by_system(connection, REFUSAL_LIMIT, "%s", err.text);
    } else {
        cJSON *job = json_typed("use");

        json_set_text(job, "host", connection->host.text);
        json_set_integer(job, "port", connection->port);
        json_set_text(job, "program", connection->program);
        json_set_text(job, "path", connection->request.path);
        json_set(job, "request", json_copy(connection->request.details));
        json_set(job, "credentials", is_first ? json_copy(connection->network->credentials) : NULL);
        json_set_flag(job, "has_git_helper", git_helper_is_for(connection));
        json_set_text(job, "workspace", connection->environment->workspace);
        json_set_strings(job, "writable", approvals_writable(connection->network->approvals));
        connection->after_login = next;
        channel_send(connection->login, job);
    }
}

static void report_saved(struct connection *connection)
{
    connection_tell(connection, "saved");
}

/* The helper saves them even if the session ends, so that the user stays logged in. */
int login_renew(struct connection *connection, const cJSON *renewed, struct error *err)
{
    if (!connection->login || connection->after_login || connection->socket < 0)
        return error_say(err, EPROTO, "it brought tokens that nobody asked for");
    connection->after_login = report_saved;
    return channel_send(connection->login, json_copy(renewed));
}
