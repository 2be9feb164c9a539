#include "netproxy/proxy.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "common/fd.h"
#include "netproxy/confine.h"
#include "netproxy/connection/connection.h"
#include "netproxy/listener.h"
#include "netproxy/queries.h"
#include "netproxy/tls/tls.h"

static struct owner read_owner(const cJSON *body)
{
    return (struct owner){json_integer(body, "environment", 0), json_integer(body, "call", 0)};
}

static int on_certify(void *context, UNUSED struct message *message, struct error *err)
{
    struct connection_pool *pool = context;
    scoped_json ready = json_typed("ready");

    if (trust_is_pending() && trust_open(ready, err) < 0)
        return error_result(err);
    return channel_send(pool->supervisor, TAKE(ready));
}

/* Making the authority takes as long as the rest of the proxy's start, and most sessions never use it. */
static int on_trust(void *context, struct message *message, struct error *err)
{
    struct connection_pool *pool = context;

    trust_keep(message);
    return json_flag(message->body, "can_wait") ? channel_send(pool->supervisor, json_typed("ready"))
                                                : on_certify(pool, message, err);
}

static int on_listener(void *context, struct message *message, struct error *err)
{
    if (message->fd_count != 1)
        return error_say(err, EPROTO, "a listener came without its socket");
    proxy_listener_open(context, json_integer(message->body, "door", 0),
                        json_integer(message->body, "kind", 0), read_owner(message->body),
                        fd_take(&message->fds[0]));
    return 0;
}

static int on_drain(void *context, struct message *message, UNUSED struct error *err)
{
    const struct owner call = read_owner(message->body);

    proxy_listeners_accept(call.environment);
    connections_drain(context, (struct drain){call, json_flag(message->body, "ownerless")});
    return 0;
}

static int on_forget(void *context, struct message *message, UNUSED struct error *err)
{
    struct connection_pool *pool = context;
    const struct owner group = read_owner(message->body);

    proxy_listeners_close(group);
    stub_names_forget(&pool->names, group);
    for (struct map_entry *entry = pool->connections.first, *later; entry; entry = later) {
        struct connection *connection = entry->value;

        later = entry->later;
        if (owner_is_within(connection->owner, group))
            connection_cut(connection);
    }
    return 0;
}

/* An answer may cross the `close` of a client that gave up, so an unknown id is no fault. */
static struct connection *find_connection(struct connection_pool *pool, const struct message *message)
{
    const int64_t server_id = json_integer(message->body, "link", 0);

    return map_find(&pool->by_server_id, &server_id, sizeof server_id);
}

static int on_allowed(void *context, struct message *message, struct error *err)
{
    struct connection *connection = find_connection(context, message);

    if (json_flag(message->body, "inspect") && trust_is_pending() && on_certify(context, message, err) < 0)
        return error_result(err);
    if (connection)
        connection_allowed(connection, message->body, message->fd_count ? fd_take(&message->fds[0]) : -1);
    else if (message->fd_count > 0 && query_settle(json_integer(message->body, "link", 0), message->fds[0]))
        fd_take(&message->fds[0]);
    return 0;
}

static int on_refused(void *context, struct message *message, UNUSED struct error *err)
{
    struct connection *connection = find_connection(context, message);

    if (connection && json_integer(message->body, "kind", 0) == REFUSAL_CUT)
        connection_cut(connection);
    else if (connection)
        connection_refused(connection, message->body);
    else
        query_settle(json_integer(message->body, "link", 0), -1);
    return 0;
}

static int on_news(void *context, struct message *message, UNUSED struct error *err)
{
    struct connection *connection = find_connection(context, message);

    if (connection && text_equal(message->type, "saved"))
        connection_saved(connection);
    else if (connection)
        connection_held(connection);
    return 0;
}

/* Exit handlers would need what the confinement has taken away. */
static _Noreturn void leave(UNUSED void *context, const struct error *why)
{
    cJSON *failed = json_typed("failed");
    struct error err;

    json_set_text(failed, "text", why->text);
    message_send(NETPROXY_CHANNEL_FD, failed, NULL, 0, &err);
    _exit(why->code != ECONNRESET);
}

void proxy_run(void)
{
    static const struct channel_route routes[] = {
        {"trust", on_trust, 2},     {"door", on_listener, 1},
        {"drain", on_drain},        {"forget", on_forget},
        {"allowed", on_allowed, 1}, {"refused", on_refused},
        {"saved", on_news},         {"held", on_news},
        {"certify", on_certify},    {0},
    };
    static struct connection_pool pool;
    struct error err;

    signal(SIGPIPE, SIG_IGN);
    if (proxy_confine(&err) < 0)
        leave(NULL, &err);

    const int made = uv_loop_init(&pool.loop); /* Under the filter, so that libuv does without io_uring. */

    if (made < 0) {
        error_record(&err, ERROR_WITH_STRERROR, -made, "make the event loop");
        leave(NULL, &err);
    }
    pool.supervisor = channel_open(&pool.loop, NETPROXY_CHANNEL_FD, routes, leave, &pool);
    _exit(uv_run(&pool.loop, UV_RUN_DEFAULT));
}
