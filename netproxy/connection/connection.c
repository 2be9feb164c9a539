#include "netproxy/connection/connection.h"

#include <sys/param.h>

enum {
    QUICK_ANSWER_MS = 5, /* Most answers come sooner, and until then a new client is not worth waking for. */
    DRAIN_CHECK_MS = NETPROXY_DRAIN_MS / 2,
    STALLS_MAX = 5,
};

static bool is_drained_by(const struct connection *connection, const struct drain *drain)
{
    return connection->owner.environment == drain->call.environment &&
           (connection->owner.call == drain->call.call || (drain->ownerless && connection->owner.call == 0));
}

static bool has_more_to_carry(const struct connection_pool *pool, const struct drain *drain)
{
    MAP_FOREACH(entry, &pool->by_server_id)
        if (is_drained_by(entry->value, drain) && !((struct connection *)entry->value)->is_held)
            return true;
    return false;
}

static void report_drain(struct connection_pool *pool, const struct drain *drain, bool has_more)
{
    cJSON *drained = json_typed("drained");

    json_set_integer(drained, "call", drain->call.call);
    json_set_flag(drained, "more", has_more);
    channel_send(pool->supervisor, drained);
}

static void end_drains(struct connection_pool *pool)
{
    for (size_t i = pool->drain_count; i-- > 0;) {
        if (has_more_to_carry(pool, &pool->drains[i]))
            continue;
        report_drain(pool, &pool->drains[i], false);
        pool->drains[i] = pool->drains[--pool->drain_count];
    }
}

static void connection_free(struct connection *connection)
{
    const uintptr_t key = (uintptr_t)connection;

    side_close(&connection->client);
    connection_release(connection, NULL);
    map_delete(&connection->pool->connections, &key, sizeof key);
    exchange_free(connection->exchange);
    buffer_free(&connection->refusal);
    timer_close(connection->timer);
    end_drains(connection->pool);
    free(connection);
}

static void advance(struct connection *connection, enum progress progress)
{
    while (progress == PROGRESS_AGAIN) {
        progress = connection->step(connection);
        if (connection->server.is_over_limit)
            progress = closing_reset(connection);
    }
    if (progress == PROGRESS_END) {
        connection_free(connection);
        return;
    }
    side_arm(&connection->client);
    side_arm(&connection->server);
    if (!connection->server_id)
        end_drains(connection->pool);
}

static void on_ready(void *context)
{
    advance(context, PROGRESS_AGAIN);
}

static void on_deadline(void *context)
{
    struct connection *connection = context;

    connection->overdue = true;
    advance(connection, PROGRESS_AGAIN);
}

enum progress connection_go(struct connection *connection, connection_step *step, uint64_t deadline_ms)
{
    connection->step = step;
    connection->overdue = false;
    if (deadline_ms > 0)
        timer_start(connection->timer, deadline_ms);
    else
        timer_stop(connection->timer);
    return PROGRESS_AGAIN;
}

void connection_accept(struct connection_pool *pool, int64_t listener, enum listener_kind kind,
                       struct owner owner, int client, uint16_t client_port)
{
    struct connection *connection = NEW(struct connection);
    const uintptr_t key = (uintptr_t)connection;
    connection_step *first = kind == LISTENER_PROXY     ? opening_proxy
                             : kind == LISTENER_CAPTURE ? opening_capture
                                                        : opening_port;

    *connection = (struct connection){
        .pool = pool, .listener = listener, .owner = owner, .client_port = client_port, .server.fd = -1};
    connection->timer = timer_new(&pool->loop, on_deadline, connection);
    side_open(&connection->client, &pool->loop, client, on_ready, connection);
    side_expect_input(&connection->client);
    map_store(&pool->connections, &key, sizeof key, connection);
    advance(connection, connection_go(connection, first, CLIENT_TIMEOUT_MS));
}

/* The supervisor answers in a bounded time. A client that only half-closes meanwhile still wants to hear. */
static enum progress await_answer(struct connection *connection)
{
    struct side *client = &connection->client;
    const bool believes_it_is_connected = connection->via == VIA_CAPTURE || connection->via == VIA_PORT;

    if (!connection->overdue && !connection->draining && !client->is_watched)
        return PROGRESS_WAIT;
    if (client->in.length == 0 && side_fill(client))
        return PROGRESS_AGAIN;
    if (connection->draining && !believes_it_is_connected)
        return PROGRESS_END;
    return client->broken && client->in.length == 0 ? PROGRESS_END : PROGRESS_WAIT;
}

enum progress connection_ask(struct connection *connection, cJSON *request)
{
    struct connection_pool *pool = connection->pool;
    cJSON *message = request ? request : cJSON_CreateObject();

    json_set_text(message, "type", connection->server_id ? "request" : "open");
    if (!connection->server_id) {
        const int64_t named_by =
            stub_names_restore(&pool->names, connection->owner.environment, &connection->host);

        if (connection->owner.call == 0)
            connection->owner.call = named_by;
        connection->server_id = ++pool->last_server_id;
        map_store(&pool->by_server_id, &connection->server_id, sizeof connection->server_id, connection);
        json_set_integer(message, "door", connection->listener);
        json_set_integer(message, "call", connection->owner.call);
        json_set_integer(message, "via", connection->via);
        json_set_text(message, "host", connection->host.text);
        json_set_integer(message, "port", connection->port);
        json_set_integer(message, "client_port", connection->client_port);
    }
    json_set_integer(message, "link", connection->server_id);
    channel_send(pool->supervisor, message);
    return connection_go(connection, await_answer, QUICK_ANSWER_MS);
}

static void forget_server(struct connection *connection)
{
    connection->is_held = false;
    side_close(&connection->server);
    map_delete(&connection->pool->by_server_id, &connection->server_id, sizeof connection->server_id);
    connection->server_id = 0;
}

void connection_release(struct connection *connection, cJSON *report)
{
    const int64_t server_id = connection->server_id;

    if (!server_id) {
        cJSON_Delete(report);
        return;
    }
    report = report ? report : json_typed("close");
    if (connection->server.is_over_limit)
        json_set_text(report, "error", "the session has reached this host's max_upload_mb");
    forget_server(connection);
    json_set_integer(report, "link", server_id);
    channel_send(connection->pool->supervisor, report);
}

void connection_release_for(struct connection *connection, const char *fault)
{
    cJSON *report = json_typed("close");

    json_set_text(report, "error", fault);
    connection_release(connection, report);
}

void connection_close_server(struct connection *connection)
{
    cJSON *report = json_typed("close");

    side_close(&connection->server);
    json_set_integer(report, "link", connection->server_id);
    json_set_flag(report, "keep", true);
    channel_send(connection->pool->supervisor, report);
}

static void set_meters(struct connection *connection, const cJSON *meters)
{
    struct side *server = &connection->server;
    const cJSON *meter;

    free(TAKE(server->meters));
    server->meter_count = 0;
    cJSON_ArrayForEach(meter, meters) {
        const char *name = meter->string;
        const int64_t stated = json_integer(meters, name, 0);
        uint64_t *left = map_get(&connection->pool->meters, name);

        if (!left) {
            map_put(&connection->pool->meters, name, left = NEW(uint64_t));
            *left = UINT64_MAX;
        }
        *left = MIN(*left, (uint64_t)MAX(stated, 0));
        *ARRAY_APPEND(server->meters, server->meter_count) = left;
    }
}

void connection_allowed(struct connection *connection, const cJSON *answer, int server)
{
    connection->is_held = false;
    if (server >= 0)
        side_open(&connection->server, &connection->pool->loop, server, on_ready, connection);
    else if (connection->server.fd < 0)
        forget_server(connection);
    set_meters(connection, json_get(answer, "meters"));
    advance(connection, connection->exchange ? exchange_begin(connection, answer, server >= 0)
                                             : tunnel_begin(connection, json_flag(answer, "inspect")));
}

void connection_refused(struct connection *connection, const cJSON *answer)
{
    static const struct {
        int status;
        const char *cause, *verb;
    } kinds[] = {
        [REFUSAL_DENIED] = {403, "denied", "refused"},
        [REFUSAL_LIMIT] = {503, "limit", "refused"},
        [REFUSAL_UNREACHABLE] = {502, "unreachable", "could not reach"},
    };
    const enum refusal_kind kind = json_integer(answer, "kind", REFUSAL_DENIED);
    const char *cure = json_text(answer, "cure");
    scoped_text text =
        text_format("Postern %s %s: %s%s%s", kinds[kind].verb, json_text_or(answer, "subject", ""),
                    json_text_or(answer, "reason", ""), cure ? "\nTo allow it: " : "", cure ? cure : "");

    forget_server(connection);
    advance(connection, closing_refuse(connection, kinds[kind].status, kinds[kind].cause, text));
}

void connection_saved(struct connection *connection)
{
    exchange_saved(connection);
    advance(connection, PROGRESS_AGAIN);
}

void connection_held(struct connection *connection)
{
    connection->is_held = true;
    end_drains(connection->pool);
}

static enum progress end_at_once(struct connection *connection)
{
    side_reset_on_close(&connection->client);
    return PROGRESS_END;
}

static int count_undelivered(const struct connection *connection)
{
    if (connection->server.fd < 0) /* A captured client may have written before its server was dialled. */
        return connection->server_id && !connection->is_held ? (int)connection->client.in.length : 0;
    /* At a forwarded port, the program that ended may be the server. */
    return side_undelivered(&connection->server) +
           (connection->via == VIA_PORT ? side_undelivered(&connection->client) : 0);
}

/* Says whether the connection's peer is still taking bytes. Giving up on one is reported, as data is lost. */
static bool is_delivering(struct connection *connection, bool is_last_check)
{
    const int undelivered = count_undelivered(connection);

    connection->stalls = undelivered == connection->undelivered ? connection->stalls + 1 : 0;
    connection->undelivered = undelivered;
    if (undelivered == 0 || (connection->stalls < STALLS_MAX && !is_last_check))
        return undelivered > 0;
    connection_release_for(connection, "it was too slow to take the last bytes that the command sent");
    connection_go(connection, end_at_once, 1);
    return false;
}

/* The supervisor ends a drain that it hears nothing of. */
static void on_drain_check(void *context)
{
    struct connection_pool *pool = context;

    for (struct drain *drain = pool->drains; drain < pool->drains + pool->drain_count; drain++) {
        const bool is_last_check = ++drain->checks >= NETPROXY_DRAIN_CHECKS_MAX;
        bool has_more = false;

        MAP_FOREACH(entry, &pool->connections)
            if (is_drained_by(entry->value, drain) && ((struct connection *)entry->value)->draining)
                has_more |= is_delivering(entry->value, is_last_check);
        if (has_more)
            report_drain(pool, drain, true);
    }
    end_drains(pool);
    if (pool->drain_count > 0)
        timer_start(pool->drain_check, DRAIN_CHECK_MS);
}

void connections_drain(struct connection_pool *pool, struct drain drain)
{
    for (struct map_entry *entry = pool->connections.first, *later; entry; entry = later) {
        struct connection *connection = entry->value;

        later = entry->later;
        if (!is_drained_by(connection, &drain))
            continue;
        connection->draining = true;
        side_expect_input(&connection->client);
        advance(connection, PROGRESS_AGAIN);
    }
    *ARRAY_APPEND(pool->drains, pool->drain_count) = drain;
    if (!pool->drain_check)
        pool->drain_check = timer_new(&pool->loop, on_drain_check, pool);
    if (pool->drain_count == 1)
        timer_start(pool->drain_check, DRAIN_CHECK_MS);
    end_drains(pool);
}

void connection_cut(struct connection *connection)
{
    forget_server(connection);
    side_reset_on_close(&connection->client);
    connection_free(connection);
}
