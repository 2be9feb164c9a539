#include "supervisor/calls/identity.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/loop.h"
#include "identity/identity.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/calls/environment.h"

struct helper {
    struct identity_port *port;
    struct channel *channel; /* NULL while the slot is free. */
    pid_t pid;
    struct ask_waiter *waiter;
    cJSON *host_record; /* While a host is being decided. */
};

struct identity_port {
    struct call *call;
    int listener;
    struct sockaddr_in proxy;
    struct watch *watch;
    struct helper helpers[CALL_SSH_MAX];
};

static void reply(void *context, int socket, const struct error *why)
{
    struct helper *helper = context;
    cJSON *message = json_typed("reply");
    struct sockaddr_in own = {0};

    if (getsockname(socket, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0)
        helper->port->call->ssh_ports[helper - helper->port->helpers] = ntohs(own.sin_port);
    json_set_text(message, "error", why ? why->text : NULL);
    channel_set_state(helper->channel, STATE_STARTING);
    channel_send_fds(helper->channel, message, &socket, socket >= 0);
}

static void on_verdict(void *context, const struct approval *approval)
{
    struct helper *helper = context;
    struct call *call = helper->port->call;
    struct error why = {0};

    helper->waiter = NULL;
    if (helper->host_record) {
        approval_to_fields(approval, helper->host_record);
        if (record_event("net.decision", NULL, call, TAKE(helper->host_record)) < 0)
            error_say(&why, EIO, "refused, because the audit log can't be written");
    }
    if (!approval->allowed)
        error_say(&why, EPERM, "refused: %s", approval->reason);
    reply(helper, -1, why.code ? &why : NULL);
}

static int on_question(void *context, struct message *message, struct error *err)
{
    struct helper *helper = context;
    struct call *call = helper->port->call;
    struct approvals *approvals = call->environment->all->approvals;
    const char *name = json_text(message->body, "host");
    const uint16_t port = (uint16_t)json_integer(message->body, "port", 0);
    struct approval approval = {0};
    struct host host;

    channel_set_state(helper->channel, STATE_AWAITS_REPLY);
    if (!name) {
        helper->waiter = approvals_ask_identity(
            approvals, &(struct identity_request){call->environment, call, message->body}, on_verdict, helper,
            &approval);
    } else if (host_parse(name, strlen(name), &host, err) < 0) {
        return error_result(err);
    } else {
        helper->host_record = cJSON_CreateObject();
        json_set_text(helper->host_record, "host", host.text);
        json_set_integer(helper->host_record, "port", port);
        json_set_text(helper->host_record, "via", "jump_host");
        helper->waiter = approvals_ask_network(
            approvals,
            &(struct network_request){call->environment, call, &host, port, .program = "/usr/bin/git"},
            on_verdict, helper, &approval);
    }
    if (!helper->waiter)
        on_verdict(helper, &approval);
    return 0;
}

static int on_proxy(void *context, UNUSED struct message *message, struct error *err)
{
    struct helper *helper = context;
    struct sandbox *sandbox = helper->port->call->environment->sandbox;

    if (!sandbox)
        return error_say(err, ESRCH, "the sandbox has gone");
    channel_set_state(helper->channel, STATE_AWAITS_REPLY);
    sandbox_socket(sandbox, "127.0.0.1", ntohs(helper->port->proxy.sin_port), false, reply, helper);
    return 0;
}

static void let_go(void *context, UNUSED const struct error *why)
{
    struct helper *helper = context;
    struct identity_port *port = helper->port;

    if (port->call->environment->sandbox)
        sandbox_cancel(port->call->environment->sandbox, helper);
    approvals_hang_up(helper->waiter);
    cJSON_Delete(helper->host_record);
    channel_close(helper->channel);
    helper_release(helper->pid);
    port->call->ssh_ports[helper - port->helpers] = 0;
    *helper = (struct helper){0};
    watch_set(port->watch, UV_READABLE);
}

static void on_connection(void *context, UNUSED int events)
{
    static const struct channel_route routes[] = {
        {"proxy", on_proxy}, {"host", on_question}, {"use", on_question}, {0}};
    const struct helper_spec spec = {(const char *const[]){IDENTITY_PROGRAM, NULL},
                                     (const char *const[]){"", NULL}};
    struct identity_port *port = context;
    const struct environment *environment = port->call->environment;
    struct helper *helper = port->helpers;

    while (helper < port->helpers + CALL_SSH_MAX && helper->channel)
        helper++;

    scoped_fd connection =
        helper < port->helpers + CALL_SSH_MAX ? accept4(port->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    const int socket = connection < 0 ? -1 : helper_start(&spec, &helper->pid, &(struct error){0});

    if (helper == port->helpers + CALL_SSH_MAX)
        watch_set(port->watch, 0);
    if (socket < 0)
        return;

    cJSON *order = json_typed("serve");

    json_set_text(order, "workspace", environment->workspace);
    json_set_strings(order, "writable", approvals_writable(environment->all->approvals));
    helper->port = port;
    helper->channel = boundary_open(&identity_boundary, socket, routes, let_go, helper);
    channel_send_fds(helper->channel, order, (int[]){fd_take(&connection)}, 1);
}

struct identity_port *identity_port_open(struct call *call, int listener, int proxy_listener)
{
    struct identity_port *port = NEW(struct identity_port);

    *port = (struct identity_port){
        call, listener, .watch = watch_new(uv_default_loop(), listener, UV_READABLE, on_connection, port)};
    getsockname(proxy_listener, (struct sockaddr *)&port->proxy, &(socklen_t){sizeof port->proxy});
    return port;
}

void identity_port_close(struct identity_port *port)
{
    if (!port)
        return;
    for (size_t i = 0; i < CALL_SSH_MAX; i++)
        if (port->helpers[i].channel)
            let_go(&port->helpers[i], NULL);
    watch_close(port->watch);
    fd_drop(&port->listener);
    free(port);
}
