/* A connection's postern-login, which chooses and fetches the credentials for each of its requests. */
#include <errno.h>

#include "common/helper.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/network/credentials.h"
#include "supervisor/settings/settings.h"

enum {
    HELPERS_MAX = 512
};

struct login_use {
    struct channel *helper;
    cJSON *request;     /* The proxy's message. */
    cJSON *credentials; /* The helper's answer. */
    void (*next)(struct connection *connection);
    bool is_busy, may_do_without;
};

static size_t helper_count;

void login_use_forget(struct connection *connection)
{
    struct login_use *use = TAKE(connection->login);

    if (!use)
        return;
    helper_count -= use->helper != NULL;
    channel_close(use->helper);
    cJSON_Delete(use->request);
    cJSON_Delete(use->credentials);
    free(use);
}

void login_use_read(struct connection *connection, const cJSON *request)
{
    connection->login = connection->login ? connection->login : NEW(struct login_use);
    json_drop(&connection->login->request);
    connection->login->request = json_copy(request);
}

bool login_use_is_busy(const struct connection *connection)
{
    return connection->login && connection->login->is_busy;
}

cJSON *login_use_credentials(const struct connection *connection)
{
    return connection->login ? TAKE(connection->login->credentials) : NULL;
}

static void on_verdict(void *context, const struct approval *verdict)
{
    struct connection *connection = context;

    connection->waiter = NULL;
    if (!verdict->allowed && !connection->login->may_do_without) {
        connection_deny(connection, verdict, NULL);
        return;
    }
    if (!verdict->allowed)
        refusals_add(connection->call ? &connection->call->refusals : &connection->environment->refusals,
                     "the use of your token", verdict->reason, NULL);

    cJSON *answer = json_typed("verdict");

    json_set_flag(answer, "allowed", verdict->allowed);
    channel_send(connection->login->helper, answer);
}

static int on_ask(void *context, struct message *message, UNUSED struct error *err)
{
    struct connection *connection = context;
    const struct identity_request request = {connection->environment, connection->call,
                                             json_get(message->body, "asked"), connection->program};
    struct approval verdict;

    connection->login->may_do_without = json_flag(message->body, "is_optional");
    connection->asking = true;
    connection->waiter =
        approvals_ask_identity(connection->network->approvals, &request, on_verdict, connection, &verdict);
    connection->asking = false;
    if (connection->waiter)
        drains_check(connection->network);
    else
        on_verdict(connection, &verdict);
    return 0;
}

static int on_secret(void *context, struct message *message, UNUSED struct error *err)
{
    const struct connection *connection = context;
    const int socket = settings_ask_for_secret(json_text(message->body, "placeholder"));

    return channel_send_fds(connection->login->helper, json_typed("secret"), &socket, socket >= 0);
}

static int on_filled(void *context, struct message *message, struct error *err)
{
    struct connection *connection = context;
    struct login_use *use = connection->login;

    if (json_text(message->body, "failure"))
        return error_say(err, EPERM, "%s", json_text(message->body, "failure"));
    use->is_busy = false;
    use->credentials = json_copy(json_get(message->body, "credentials"));
    if (use->next)
        TAKE(use->next)(connection);
    else
        proxy_process_tell(connection->network, connection_message(connection, "saved"), -1);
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
    connection->login->helper = boundary_open(&login_boundary, socket, routes, on_helper_end, connection);
    return 0;
}

void login_use_judge(struct connection *connection, void (*next)(struct connection *connection))
{
    struct login_use *use = connection->login;
    scoped_json credentials = credentials_at(connection);
    struct error err;

    if (!credentials && !json_get(use->request, "git")) {
        next(connection);
    } else if (!use->helper && start_helper(connection, &err) < 0) {
        connection_deny_by_system(connection, REFUSAL_LIMIT, "%s", err.text);
    } else {
        cJSON *job = json_typed("use");

        json_set_text(job, "host", connection->host.text);
        json_set_integer(job, "port", connection->port);
        json_set_text(job, "program", connection->program);
        json_set_text(job, "path", connection->request.path);
        json_set(job, "request", TAKE(use->request));
        json_set(job, "credentials", TAKE(credentials));
        json_set_flag(job, "has_git_helper", git_helper_is_for(connection));
        json_set_strings(job, "writable", approvals_writable(connection->network->approvals));
        use->next = next;
        use->is_busy = true;
        channel_send(use->helper, job);
    }
}

/* The helper saves them even if the session ends, so that the user stays logged in. */
int login_use_renew(struct connection *connection, const cJSON *renewed, struct error *err)
{
    struct login_use *use = connection->login;

    if (!use || !use->helper || use->is_busy || connection->socket < 0)
        return error_say(err, EPROTO, "it brought tokens that nobody asked for");
    use->is_busy = true;
    return channel_send(use->helper, json_copy(renewed));
}
