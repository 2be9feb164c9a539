#include "supervisor/model/sockets.h"

#include <errno.h>
#include <sys/queue.h>

#include "common/file.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/dial/dial.h"

enum {
    CERTIFICATES_BYTES_MAX = 4 * 1024 * 1024,
    DIALS_MAX = 256,
    BACKLOG_BYTES_MAX = 8 * 1024, /* Each answer that waits holds a socket. */
};

struct wanted_socket {
    struct model_link *link;
    int64_t id;
    struct dial *dial;
    LIST_ENTRY(wanted_socket) entry;
};

struct model_link {
    const struct policy *policy;
    char *host;
    uint16_t port;
    struct channel *channel;
    channel_end_handler *on_end;
    void *context;
    LIST_HEAD(, wanted_socket) wanted;
    size_t wanted_count;
};

static int add_certificates(cJSON *setup, struct error *err)
{
    const char *path = getenv("SSL_CERT_FILE");
    scoped_buffer certificates = {0};

    if (!path || !*path)
        return 0;
    if (file_read(AT_FDCWD, path, CERTIFICATES_BYTES_MAX, &certificates, err) < 0)
        return error_wrap(err, "SSL_CERT_FILE");
    json_set_text(setup, "certificates", buffer_text(&certificates));
    return 0;
}

int model_link_setup(const struct model_settings *settings, cJSON **ret, struct error *err)
{
    scoped_json setup = json_typed("model.setup");
    cJSON *chosen = cJSON_AddObjectToObject(setup, "settings");

    json_set_text(setup, "provider", settings->provider);
    json_set_text(setup, "base_url", settings->base_url);
    json_set_text(setup, "key", settings->key);
    json_set_text(setup, "key_variable", settings->key_variable);
    json_set_integer(setup, "idle_seconds", (int64_t)settings->idle_seconds);
    json_set_integer(setup, "retries", (int64_t)settings->retries);
    json_set_text(chosen, "model", settings->model);
    json_set_text(chosen, "fallback_model", settings->fallback_model);
    json_set_integer(chosen, "context_tokens", (int64_t)settings->context_tokens);
    if (settings->options) {
        json_set_text(chosen, "effort", settings->options->effort);
        json_set_integer(chosen, "max_steps", (int64_t)settings->options->max_steps);
        json_set_integer(chosen, "max_tokens", (int64_t)settings->options->max_tokens);
    }
    if (text_starts_with(settings->base_url, "https:") && add_certificates(setup, err) < 0)
        return error_result(err);
    *ret = TAKE(setup);
    return 0;
}

static void answer(struct model_link *link, int64_t id, int socket, const char *error)
{
    cJSON *message = json_typed("model.socket");

    json_set_integer(message, "id", id);
    json_set_text(message, "error", error);
    channel_send_fds(link->channel, message, &socket, socket >= 0);
}

static void on_dialled(void *context, int socket, const struct error *why)
{
    struct wanted_socket *wanted = context;

    answer(wanted->link, wanted->id, socket, socket < 0 ? why->text : NULL);
    wanted->link->wanted_count--;
    LIST_REMOVE(wanted, entry);
    free(wanted);
}

static int on_dial(void *context, struct message *message, struct error *err)
{
    struct model_link *link = context;
    const int64_t id = json_integer(message->body, "id", -1);

    if (channel_backlog(link->channel) > BACKLOG_BYTES_MAX)
        return error_say(err, EPROTO, "it asks for connections and does not take them");
    if (link->wanted_count == DIALS_MAX) {
        answer(link, id, -1, "256 connections are being made already");
        return 0;
    }

    struct wanted_socket *wanted = NEW(struct wanted_socket);

    *wanted = (struct wanted_socket){.link = link, .id = id};
    LIST_INSERT_HEAD(&link->wanted, wanted, entry);
    link->wanted_count++;
    wanted->dial = dial_endpoint(link->policy, link->host, link->port, on_dialled, wanted);
    return 0;
}

static void on_channel_end(void *context, const struct error *why)
{
    const struct model_link *link = context;

    link->on_end(link->context, why);
}

static const struct channel_route routes[] = {{"model.dial", on_dial, 0}, {0}};

struct model_link *model_link_open(const struct policy *policy, const char *host, uint16_t port, int socket,
                                   cJSON *setup, int channel, channel_end_handler *on_end, void *context)
{
    struct model_link *link = NEW(struct model_link);

    *link = (struct model_link){
        .policy = policy,
        .host = text_copy(host),
        .port = port,
        .channel = boundary_open(&model_boundary, socket, routes, on_channel_end, link),
        .on_end = on_end,
        .context = context,
    };
    channel_send_fds(link->channel, setup, &channel, 1);
    return link;
}

void model_link_close(struct model_link *link)
{
    if (!link)
        return;
    for (struct wanted_socket *wanted = LIST_FIRST(&link->wanted), *next; wanted; wanted = next) {
        next = LIST_NEXT(wanted, entry);
        dial_cancel(wanted->dial);
        free(wanted);
    }
    channel_close(link->channel);
    free(link->host);
    free(link);
}
