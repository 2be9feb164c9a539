/* The sockets that sandboxes reach the proxy at. The supervisor keeps each for the next proxy, and reads
 * none. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/fd.h"
#include "common/loop.h"
#include "supervisor/base/recorder.h"
#include "supervisor/network/state.h"

/* With no proxy to be had, a client had better fail than wait. */
static void on_first_packet(void *context, UNUSED int events)
{
    const struct network_listener *listener = context;

    if (proxy_process_ensure(listener->network))
        return;
    if (listener->kind == LISTENER_DNS)
        recv(listener->fd, NULL, 0, MSG_DONTWAIT);
    else
        fd_drop(&(int){accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC)});
}

static void assign(struct network_listener *listener)
{
    watch_close(TAKE(listener->watch));
    if (listener->fd < 0)
        return;
    if (!listener->network->proxy) {
        listener->watch = watch_new(uv_default_loop(), listener->fd, UV_READABLE, on_first_packet, listener);
        return;
    }

    cJSON *message = json_typed("door");

    json_set_integer(message, "door", listener->number);
    json_set_integer(message, "kind", listener->kind);
    json_set_integer(message, "environment", (int64_t)listener->environment->serial);
    json_set_integer(message, "call", listener->call ? (int64_t)listener->call->serial : 0);
    proxy_process_tell(listener->network, message, listener->fd);
}

void listeners_assign(struct network *network)
{
    MAP_FOREACH(entry, &network->listeners)
        assign(entry->value);
}

struct network_listener *listeners_add(const struct network_listener *listener)
{
    struct network_listener *added = NEW(struct network_listener);

    *added = *listener;
    added->number = ++added->network->last_listener;
    map_store(&added->network->listeners, &added->number, sizeof added->number, added);
    assign(added);
    return added;
}

void listeners_remove(struct network *network, const struct environment *environment, const struct call *call)
{
    for (struct map_entry *entry = network->listeners.first, *later; entry; entry = later) {
        struct network_listener *listener = entry->value;

        later = entry->later;
        if (listener->environment != environment || (call && listener->call != call))
            continue;
        map_delete(&network->listeners, &listener->number, sizeof listener->number);
        watch_close(listener->watch);
        if (listener->fd < 0 && listener->kind == LISTENER_PORT)
            sandbox_cancel(environment->sandbox, listener);
        if (listener->leads_in)
            shutdown(listener->fd, SHUT_RDWR); /* Frees the port now, though the proxy has a copy still. */
        fd_drop(&listener->fd);
        free(listener);
    }
}

bool listeners_have_client(const struct network *network, const struct call *call)
{
    MAP_FOREACH(entry, &network->listeners) {
        const struct network_listener *listener = entry->value;

        if (listener->environment == call->environment && !listener->call && !listener->leads_in &&
            poll(&(struct pollfd){.fd = listener->fd, .events = POLLIN}, 1, 0) > 0)
            return true;
    }
    return false;
}

/* The zygote serves in order, so the port listens before any later call starts. A machine may have no IPv6.
 */
static void on_listening_inside(void *context, int socket, const struct error *why)
{
    struct network_listener *listener = context;

    listener->fd = socket;
    assign(listener);
    if (why && why->code != EAFNOSUPPORT && why->code != EADDRNOTAVAIL)
        notice("could not forward the machine's port %u: %s", listener->port, why->text);
}

static int listen_on(struct network_listener listener, const char *loopback, struct error *err)
{
    struct address address;
    struct sockaddr_storage at;

    if (!listener.leads_in) {
        listener.fd = -1;
        sandbox_socket(listener.environment->sandbox, loopback, listener.port, true, on_listening_inside,
                       listeners_add(&listener));
        return 0;
    }
    address_parse(loopback, &address);

    const socklen_t size = address_to_socket(&address, listener.port, &at);
    scoped_fd fd = socket(at.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&at, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set(err, errno, "listen on %s", loopback);
    listener.fd = fd_take(&fd);
    listeners_add(&listener);
    return 0;
}

static int add_ports(struct network_listener listener, const struct policy_ports *ports, struct error *err)
{
    for (size_t i = 0; i < ports->count; i++) {
        listener.port = ports->items[i];
        /* "localhost" may mean either address, but a machine may have no IPv6. */
        if (listen_on(listener, "127.0.0.1", err) < 0 ||
            (listen_on(listener, "::1", err) < 0 && err->code == EADDRINUSE))
            return error_wrap(err, "publish port %u", listener.port);
    }
    return 0;
}

int listeners_add_ports(struct network *network, struct environment *environment, struct error *err)
{
    const struct policy *policy = live_policy_current(network->policy);
    const struct policy_ports *outward = &policy->network.host_ports, *inward = &policy->network.publish;
    struct network_listener listener = {network, .kind = LISTENER_PORT, environment};

    if (add_ports(listener, outward, err) < 0)
        return error_result(err);
    listener.leads_in = true;
    /* The machine has each port only once. */
    return text_equal(environment->name, "main") ? add_ports(listener, inward, err) : 0;
}
