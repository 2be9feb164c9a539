#include "supervisor/model/sockets.h"

#include <errno.h>
#include <string.h>

#include "supervisor/dial/dial.h"

enum {
    DIALS_MAX = 256,
    BACKLOG_BYTES_MAX = 8 * 1024, /* Each answer that waits holds a socket. */
};

struct wanted_socket {
    struct model_sockets *sockets;
    int64_t id;
    struct dial dial;
};

static void answer(struct channel *channel, int64_t id, int socket, const char *error)
{
    cJSON *message = json_typed("model.socket");

    json_set_integer(message, "id", id);
    json_set_text(message, "error", error);
    channel_send_fds(channel, message, &socket, socket >= 0);
}

static void on_dialled(void *context, const struct dial_result *result)
{
    struct wanted_socket *wanted = context;

    answer(wanted->sockets->channel, wanted->id, result->socket, result->failure);
    free(map_delete(&wanted->sockets->wanted, &wanted->id, sizeof wanted->id));
}

static int on_dial(void *context, struct message *message, struct error *err)
{
    struct model_sockets *sockets = context;
    const int64_t id = json_integer(message->body, "id", -1);
    const char *name = json_text_or(sockets->setup, "host", "");
    const uint16_t port = (uint16_t)json_integer(sockets->setup, "port", 0);
    struct host host;

    if (channel_backlog(sockets->channel) > BACKLOG_BYTES_MAX)
        return error_say(err, EPROTO, "it asks for connections and does not take them");
    if (sockets->wanted.count == DIALS_MAX) {
        answer(sockets->channel, id, -1, "256 connections are being made already");
    } else if (host_parse(name, strlen(name), &host, err) < 0) {
        answer(sockets->channel, id, -1, err->text);
    } else if (!map_find(&sockets->wanted, &id, sizeof id)) { /* One that is under way answers a retry too. */
        struct wanted_socket *wanted = NEW(struct wanted_socket);

        *wanted = (struct wanted_socket){sockets, id, {on_dialled, wanted}};
        map_store(&sockets->wanted, &id, sizeof id, wanted);
        dial_name(&wanted->dial, &host, port, upstream_for(sockets->policy, &host, port, false), NULL);
    }
    return 0;
}

const struct channel_route model_sockets_routes[] = {{"model.dial", on_dial, 0}, {0}};

void model_sockets_close(struct model_sockets *sockets)
{
    MAP_FOREACH(entry, &sockets->wanted)
        dial_cancel(&((struct wanted_socket *)entry->value)->dial);
    map_free(&sockets->wanted, free);
    channel_close(TAKE(sockets->channel));
}
