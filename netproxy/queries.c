#include "netproxy/queries.h"

#include <arpa/nameser.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    QUERIES_MAX = 256
};

struct query {
    struct connection_pool *pool;
    struct query_origin origin;
    int64_t link;
    struct buffer reply;
    int socket;
    struct watch *watch;
};

static struct map queries; /* By link. */

static void query_free(struct query *query)
{
    map_delete(&queries, &query->link, sizeof query->link);
    watch_close(query->watch);
    fd_drop(&query->socket);
    buffer_free(&query->reply);
    free(query);
}

static void finish(struct query *query)
{
    const struct query_origin *origin = &query->origin;

    sendto(origin->fd, query->reply.data, query->reply.length, 0, (const struct sockaddr *)&origin->sender,
           origin->sender_size);
    query_free(query);
}

void query_begin(struct connection_pool *pool, const struct query_origin *origin,
                 const struct dns_wanted *wanted, const uint8_t *reply, size_t length)
{
    if (queries.count == QUERIES_MAX) /* The client asks again. */
        return;

    struct query *query = NEW(struct query);
    cJSON *open = json_typed("open");

    *query = (struct query){pool, *origin, ++pool->last_server_id, .socket = -1};
    buffer_append(&query->reply, reply, length);
    map_store(&queries, &query->link, sizeof query->link, query);
    json_set_integer(open, "link", query->link);
    json_set_integer(open, "door", origin->listener);
    json_set_integer(open, "call", origin->call);
    json_set_integer(open, "via", VIA_DNS);
    json_set_text(open, "host", wanted->host.text);
    json_set_integer(open, "port", dns_services[wanted->service].port);
    json_set_integer(open, "query", (int64_t)wanted->service);
    channel_send(pool->supervisor, open);
}

static void on_answer(void *context, UNUSED int events)
{
    static uint8_t answer[NS_MAXMSG];
    struct query *query = context;
    const ssize_t length = read(query->socket, answer, sizeof answer);

    dns_add_records(&query->reply, answer, length > 0 ? (size_t)length : 0);
    finish(query);
}

bool query_settle(int64_t link, int socket)
{
    struct query *query = map_find(&queries, &link, sizeof link);

    if (!query)
        return false;
    query->socket = socket;
    if (socket >= 0) {
        query->watch = must_have(watch_new(&query->pool->loop, socket, UV_READABLE, on_answer, query));
    } else {
        dns_refuse(&query->reply);
        finish(query);
    }
    return true;
}

void queries_forget(int64_t listener)
{
    for (struct map_entry *entry = queries.first, *later; entry; entry = later) {
        struct query *query = entry->value;

        later = entry->later;
        if (query->origin.listener == listener)
            query_free(query);
    }
}
