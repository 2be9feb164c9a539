#include "netproxy/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "common/fd.h"
#include "netproxy/connection/connection.h"
#include "netproxy/queries.h"

enum {
    ACCEPT_PAUSE_MS = 100,
    BACKLOG_MAX = 4096,
    /* A client past the session's limit is accepted and told so. Past this number it is only reset. */
    CLIENTS_MAX = NETPROXY_CONNECTIONS_MAX + 512,
};

struct proxy_listener {
    struct connection_pool *pool;
    int64_t number;
    enum listener_kind kind;
    struct owner owner;
    int fd;
    struct watch *watch;
    struct timer *pause;
};

static struct map listeners; /* By number. */

static struct address look_up(void *context, const struct host *name)
{
    struct proxy_listener *listener = context;

    if (host_is_localhost(name))
        return (struct address){{[10] = 0xff, 0xff, 127, 0, 0, 1}};
    return stub_names_assign(&listener->pool->names, listener->owner, name);
}

static void answer_query(struct proxy_listener *listener)
{
    uint8_t query[4096], reply[DNS_REPLY_MAX];
    struct query_origin origin = {listener->number, listener->owner.call, listener->fd,
                                  .sender_size = sizeof origin.sender};
    struct sockaddr *sender = (struct sockaddr *)&origin.sender;
    struct dns_wanted wanted;
    const ssize_t got = recvfrom(listener->fd, query, sizeof query, 0, sender, &origin.sender_size);
    const size_t length = got > 0 ? dns_answer(query, (size_t)got, look_up, listener, reply, &wanted) : 0;

    if (length > 0 && *wanted.host.text)
        query_begin(listener->pool, &origin, &wanted, reply, length);
    else if (length > 0)
        sendto(listener->fd, reply, length, 0, sender, origin.sender_size);
}

static bool accept_client(struct proxy_listener *listener)
{
    struct sockaddr_in6 peer = {0}; /* Has room for either family, and both keep the port in one place. */
    scoped_fd client = accept4(listener->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer},
                               SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (client < 0 && errno != EAGAIN && errno != ECONNABORTED) { /* Out of descriptors: don't spin. */
        watch_set(listener->watch, 0);
        timer_start(listener->pause, ACCEPT_PAUSE_MS);
    }
    if (client < 0)
        return false;
    if (listener->pool->connections.count < CLIENTS_MAX) {
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        /* Loopback has no congestion, and a machine's default, such as BBR, may pace what is sent. */
        setsockopt(client, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
        connection_accept(listener->pool, listener->number, listener->kind, listener->owner, fd_take(&client),
                          ntohs(peer.sin6_port));
    }
    return true;
}

static void on_readable(void *context, UNUSED int events)
{
    struct proxy_listener *listener = context;

    if (listener->kind == LISTENER_DNS)
        answer_query(listener);
    else
        accept_client(listener);
}

static void on_pause_over(void *context)
{
    struct proxy_listener *listener = context;

    watch_set(listener->watch, UV_READABLE);
}

void proxy_listener_open(struct connection_pool *pool, int64_t number, enum listener_kind kind,
                         struct owner owner, int fd)
{
    struct proxy_listener *listener = NEW(struct proxy_listener);

    *listener = (struct proxy_listener){pool, number, kind, owner, fd};
    listener->watch = must_have(watch_new(&pool->loop, fd, UV_READABLE, on_readable, listener));
    listener->pause = timer_new(&pool->loop, on_pause_over, listener);
    map_store(&listeners, &number, sizeof number, listener);
}

void proxy_listeners_accept(int64_t environment)
{
    MAP_FOREACH(entry, &listeners) {
        struct proxy_listener *listener = entry->value;

        if (listener->owner.environment == environment && listener->kind != LISTENER_DNS)
            for (int taken = 0; taken < BACKLOG_MAX && accept_client(listener);)
                taken++;
    }
}

void proxy_listeners_close(struct owner group)
{
    for (struct map_entry *entry = listeners.first, *later; entry; entry = later) {
        struct proxy_listener *listener = entry->value;

        later = entry->later;
        if (!owner_is_within(listener->owner, group))
            continue;
        map_delete(&listeners, &listener->number, sizeof listener->number);
        queries_forget(listener->number);
        watch_close(listener->watch);
        timer_close(listener->pause);
        fd_drop(&listener->fd);
        free(listener);
    }
}
