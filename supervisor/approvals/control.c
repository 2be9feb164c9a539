/* The session's side of state/control.h. */
#include "state/control.h"

#include <errno.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/work.h"
#include "supervisor/approvals/state.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"

enum {
    CLIENTS_MAX = 64,
    ACCEPT_PAUSE_MS = 100,
};

struct client {
    struct approvals *approvals;
    struct channel *channel; /* NULL once it has been let go. */
    int socket;              /* The channel's. */
    cJSON *reply;            /* Set while its request waits for the disk. */
    TAILQ_ENTRY(client) link;
};

struct control {
    int folder, socket;
    struct watch *watch;
    struct timer *pause;
    TAILQ_HEAD(, client) clients;
    size_t client_count;
};

static void let_go(struct client *client)
{
    struct control *control = client->approvals->control;

    TAILQ_REMOVE(&control->clients, client, link);
    control->client_count--;
    channel_close(TAKE(client->channel));
    if (!client->reply)
        free(client);
}

static void on_client_end(void *client, UNUSED const struct error *why)
{
    let_go(client);
}

static void set_failure(cJSON *reply, const struct error *failure)
{
    json_set_text(reply, "error", failure->text);
    json_set_integer(reply, "code", failure->code);
}

static void send_reply(void *context)
{
    struct client *client = context;

    if (!client->channel) {
        cJSON_Delete(client->reply);
        free(client);
    } else if (channel_send(client->channel, TAKE(client->reply)) < 0) {
        let_go(client);
    }
}

static void on_answered(void *context, const struct error *failure)
{
    struct client *client = context;

    if (failure)
        set_failure(client->reply, failure);
    send_reply(client);
}

static void list_asks(const struct approvals *approvals, cJSON *asks)
{
    FOREACH_ASK(ask, approvals)
        cJSON_AddItemToArray(asks, ask_view(ask));
}

static void list_grants(const struct live_policy *policy, cJSON *grants)
{
    MAP_FOREACH(entry, &live_policy_grants(policy)->by_id) {
        const struct grant *grant = entry->value;

        if (grant->scope == GRANT_SESSION) {
            cJSON *object = grant_to_json(grant);

            json_set_text(object, "session", recorder_session());
            cJSON_AddItemToArray(grants, object);
        }
    }
}

/* It also hears of a saved grant that the command has just removed, so that the cut comes before the reply.
 */
static void revoke_grant(struct approvals *approvals, const char *grant, cJSON *reply)
{
    struct error err;

    live_policy_refresh(approvals->policy);
    if (live_policy_revoke(approvals->policy, grant, &err) < 0)
        set_failure(reply, &err);
    approvals_do_deferred_work(approvals);
}

static int on_request(void *context, struct message *message, UNUSED struct error *err)
{
    struct client *client = context;
    const cJSON *request = message->body;
    const char *action = json_text(request, "action");

    if (text_equal(action, "exec") && client->approvals->adopt) {
        client->approvals->adopt(client->approvals->adopt_context, fcntl(client->socket, F_DUPFD_CLOEXEC, 0));
        let_go(client);
        return 0;
    }
    channel_set_state(client->channel, STATE_ENDED);
    client->reply = json_typed("reply");
    if (text_equal(action, "answer")) {
        approvals_answer_through(client->approvals, "command", request, on_answered, client);
        return 0;
    }
    if (text_equal(action, "list"))
        list_asks(client->approvals, cJSON_AddArrayToObject(client->reply, "asks"));
    else if (text_equal(action, "grants"))
        list_grants(client->approvals->policy, cJSON_AddArrayToObject(client->reply, "grants"));
    else if (text_equal(action, "revoke"))
        revoke_grant(client->approvals, json_text_or(request, "grant", ""), client->reply);
    else
        set_failure(client->reply, &(struct error){EPROTO, "unknown action"});
    disk_queue(NULL, send_reply, client);
    return 0;
}

static bool is_same_user(int socket)
{
    struct ucred peer;
    socklen_t length = sizeof peer;

    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

static void on_connection(void *context, UNUSED int events)
{
    static const struct channel_route routes[] = {{"request", on_request}, {0}};
    struct approvals *approvals = context;
    struct control *control = approvals->control;
    scoped_fd socket = accept4(control->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (socket < 0 && errno != EAGAIN) { /* Without a descriptor to spare, the socket would stay readable. */
        watch_set(control->watch, 0);
        timer_start(control->pause, ACCEPT_PAUSE_MS);
    }
    if (socket < 0 || !is_same_user(socket))
        return;
    if (control->client_count == CLIENTS_MAX)
        let_go(TAILQ_FIRST(&control->clients));

    struct client *client = NEW(struct client);

    client->approvals = approvals;
    client->socket = socket;
    client->channel = boundary_open(&control_boundary, fd_take(&socket), routes, on_client_end, client);
    TAILQ_INSERT_TAIL(&control->clients, client, link);
    control->client_count++;
}

static void on_pause_over(void *context)
{
    watch_set(((struct control *)context)->watch, UV_READABLE);
}

static int start_listening(struct approvals *approvals, struct error *err)
{
    scoped_text path = control_folder();

    if (folder_make(AT_FDCWD, path, 0700, err) < 0)
        return error_result(err);

    scoped_fd folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    scoped_fd listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct sockaddr_un address = control_address(folder, recorder_session());

    unlinkat(folder, recorder_session(),
             0); /* Only a crash leaves one, since this process holds the session's log. */
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, CLIENTS_MAX) < 0)
        return error_set(err, errno, "listen in %s", path);

    struct control *control = approvals->control = NEW(struct control);

    *control = (struct control){.folder = fd_take(&folder),
                                .socket = fd_take(&listener),
                                .pause = timer_new(uv_default_loop(), on_pause_over, control)};
    TAILQ_INIT(&control->clients);
    control->watch = watch_new(uv_default_loop(), control->socket, UV_READABLE, on_connection, approvals);
    return 0;
}

void approvals_listen(struct approvals *approvals)
{
    struct error err;

    if (!approvals->control && start_listening(approvals, &err) < 0)
        notice("`postern approvals` can't reach this session: %s", err.text);
}

void control_close(struct approvals *approvals)
{
    struct control *control = approvals->control;

    if (!control)
        return;
    unlinkat(control->folder, recorder_session(), 0);
    for (struct client *client = TAILQ_FIRST(&control->clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        let_go(client);
    }
    timer_close(control->pause);
    watch_close(control->watch);
    fd_drop(&control->socket);
    fd_drop(&control->folder);
    free(TAKE(approvals->control));
}
