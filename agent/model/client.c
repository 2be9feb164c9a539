#include "agent/model/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>

#include "agent/model/sockets.filter.h"
#include "common/fd.h"
#include "common/filter.h"

static int on_socket(void *context, struct message *message, UNUSED struct error *err)
{
    const struct model_client *client = context;
    const int64_t serial = json_integer(message->body, "id", -1);
    struct model_request *request = map_find(&client->requests, &serial, sizeof serial);

    if (request)
        model_request_connected(request, message->fd_count ? fd_take(&message->fds[0]) : -1,
                                json_text_or(message->body, "error", "no connection"));
    return 0;
}

/* The process's own channel ends at the same time, and its handler stops the process. */
static void on_supervisor_gone(UNUSED void *context, UNUSED const struct error *why)
{
}

static const struct channel_route routes[] = {{"model.socket", on_socket, 1}, {0}};

/* A query stays at the end. Azure's portal shows the whole endpoint, so people paste that as the base. */
static char *endpoint_url(const char *base_url, const char *path)
{
    const char *query = strchrnul(base_url, '?');
    scoped_text base = text_copy_part(base_url, (size_t)(query - base_url));

    return text_format("%s%s%s", base, text_ends_with(base, path) ? "" : path, query);
}

/* Azure takes its own keys in a header of their own, and only Entra's tokens, which are JWTs, as a bearer. */
static const char *key_header(const struct model_client *client, const char *key)
{
    static const char *const azure[] = {"?api-version=", "&api-version=", ".azure.com/", NULL};
    const bool is_azure = client->provider != &anthropic_provider && text_holds_any(client->url, azure);

    return is_azure && !text_starts_with(key, "eyJ") ? "api-key: " : client->provider->key_header;
}

/* A key that was pasted, or read from a file with CRLF, has space around it. Any other would break a header.
 */
static void clean_key(cJSON *setup)
{
    const char *given = json_text_or(setup, "key", "");
    const char *start = given + strspn(given, " \t\r\n"), *end = start;

    while (*end > ' ' && *end < 0x7f)
        end++;

    scoped_text key = end > start && text_is_blank(end) ? text_copy_part(start, (size_t)(end - start)) : NULL;
    scoped_text fault = text_is_blank(end)
                            ? NULL
                            : text_format("%s holds a space or another character that no key has",
                                          json_text_or(setup, "key_variable", "the key"));

    cJSON_DeleteItemFromObjectCaseSensitive(setup, "key");
    json_set_text(setup, "key", key);
    if (fault)
        json_set_text(json_get(setup, "settings"), "fault", fault);
}

static void set_headers(struct model_client *client)
{
    const char *key = json_text(client->setup, "key");

    strings_add(&client->headers, "Content-Type: application/json");
    strings_add(&client->headers, "Accept: text/event-stream");
    strings_add(&client->headers, "User-Agent: postern/" POSTERN_VERSION);
    strings_add(&client->headers, "Expect:"); /* Or libcurl waits a second before a large body. */
    if (client->provider->version_header)
        strings_add(&client->headers, client->provider->version_header);
    if (key)
        strings_add_owned(&client->headers, text_format("%s%s", key_header(client, key), key));
}

int model_client_set_up(uv_loop_t *loop, int fd, struct model_client **ret, int *ret_channel,
                        struct error *err)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message setup = {0};
    scoped_fd socket = fd;

    if (message_receive(&reader, socket, -1, &setup, err) < 0)
        return error_wrap(err, "wait for the model's settings");

    const struct provider *provider = provider_find(json_text(setup.body, "provider"));

    if (!text_equal(setup.type, "model.setup") || setup.fd_count != 1 || !provider)
        return error_say(err, EPROTO, "the model's settings are malformed");
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_say(err, EIO, "libcurl could not start");

    struct model_client *client = NEW(struct model_client);

    *client = (struct model_client){.loop = loop, .provider = provider, .setup = TAKE(setup.body)};
    client->url = endpoint_url(json_text_or(client->setup, "base_url", ""), provider->path);
    client->supervisor = channel_open(loop, fd_take(&socket), routes, on_supervisor_gone, client);
    clean_key(client->setup);
    set_headers(client);
    *ret = client;
    *ret_channel = fd_take(&setup.fds[0]);
    return 0;
}

int model_pin_sockets(struct error *err)
{
    return filter_load(sockets_filter, ARRAY_COUNT(sockets_filter), err);
}

int model_client_open(uv_loop_t *loop, int fd, struct model_client **ret, int *ret_channel, struct error *err)
{
    return model_pin_sockets(err) < 0 ? error_result(err)
                                      : model_client_set_up(loop, fd, ret, ret_channel, err);
}

const cJSON *model_client_settings(const struct model_client *client)
{
    return json_get(client->setup, "settings");
}

void model_client_close(struct model_client *client)
{
    if (!client)
        return;
    while (client->requests.first)
        model_request_cancel(client->requests.first->value);
    map_free(&client->requests, NULL);
    lessons_free(&client->lessons);
    map_free(&client->measures, free);
    channel_close(client->supervisor);
    strings_free(&client->headers);
    cJSON_Delete(client->setup);
    free(client->url);
    free(client);
    curl_global_cleanup();
}
