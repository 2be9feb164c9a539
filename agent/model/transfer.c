/* Each transfer has a multi handle of its own. It has one socket and shares no connection, so nothing is
 * lost, and its owner is only ever called once libcurl has returned. */
#include "agent/model/transfer.h"

#include <curl/curl.h>
#include <string.h>

#include "common/fd.h"
#include "common/loop.h"

struct transfer {
    struct transfer_state state;
    void (*on_progress)(void *context);
    void *context;
    int socket;
    bool socket_given;
    struct watch *watch;
    struct timer *timer;
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers, *connect_to;
    char fault[CURL_ERROR_SIZE];
};

static curl_socket_t give_socket(void *context, UNUSED curlsocktype purpose,
                                 UNUSED struct curl_sockaddr *address)
{
    struct transfer *transfer = context;
    const bool again = transfer->socket_given;

    transfer->socket_given = true;
    return again ? CURL_SOCKET_BAD : transfer->socket;
}

static int say_connected(UNUSED void *context, UNUSED curl_socket_t socket, UNUSED curlsocktype purpose)
{
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static int keep_socket(UNUSED void *context, UNUSED curl_socket_t socket)
{
    return 0;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    buffer_append(&((struct transfer *)context)->state.received, bytes, size * count);
    return size * count;
}

static int want_events(UNUSED CURL *easy, curl_socket_t socket, int what, void *context, UNUSED void *mark)
{
    const struct transfer *transfer = context;
    const int events = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);

    if (socket == transfer->socket && transfer->watch)
        watch_set(transfer->watch, what == CURL_POLL_REMOVE ? 0 : events);
    return 0;
}

static int want_time(UNUSED CURLM *multi, long after_ms, void *context)
{
    const struct transfer *transfer = context;

    if (after_ms < 0)
        timer_stop(transfer->timer);
    else /* libuv runs a timer of 0 again before it polls. */
        timer_start(transfer->timer, after_ms ? (uint64_t)after_ms : 1);
    return 0;
}

static void record_end(struct transfer *transfer, CURLcode code)
{
    transfer->state.ended = true;
    if (code == CURLE_OK)
        return;
    transfer->state.fault = transfer->fault[0] ? transfer->fault : curl_easy_strerror(code);
    transfer->state.fault_is_transient = code != CURLE_PEER_FAILED_VERIFICATION &&
                                         code != CURLE_SSL_CACERT_BADFILE &&
                                         code != CURLE_UNSUPPORTED_PROTOCOL && code != CURLE_URL_MALFORMAT;
}

static void advance(struct transfer *transfer, curl_socket_t socket, int events)
{
    const size_t length_before = transfer->state.received.length;
    const CURLMsg *message;
    int count;

    curl_multi_socket_action(transfer->multi, socket, events, &count);
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &transfer->state.status);
    if ((message = curl_multi_info_read(transfer->multi, &count)))
        record_end(transfer, message->data.result);
    if (message || transfer->state.received.length > length_before)
        transfer->on_progress(transfer->context);
}

static void on_ready(void *context, int events)
{
    struct transfer *transfer = context;

    advance(transfer, transfer->socket,
            (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_time(void *context)
{
    advance(context, CURL_SOCKET_TIMEOUT, 0);
}

/* libcurl is told an address so that it looks nothing up. TLS still checks the name in the URL. */
static void use_our_socket(struct transfer *transfer)
{
    CURL *easy = transfer->easy;

    transfer->connect_to = must_have(curl_slist_append(NULL, "::127.0.0.1:"));
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, transfer->connect_to);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, give_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, say_connected);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, keep_socket);
}

static void describe_request(struct transfer *transfer, const struct transfer_spec *spec)
{
    CURL *easy = transfer->easy;

    for (size_t i = 0; i < spec->headers->count; i++)
        transfer->headers = must_have(curl_slist_append(transfer->headers, spec->headers->items[i]));
    curl_easy_setopt(easy, CURLOPT_URL, spec->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, spec->body);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->fault);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1); /* Nothing is multiplexed. */
    if (spec->certificates) {
        struct curl_blob blob = {(void *)spec->certificates, strlen(spec->certificates), CURL_BLOB_NOCOPY};

        curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &blob);
    }
}

struct transfer *transfer_start(uv_loop_t *loop, int socket, const struct transfer_spec *spec)
{
    struct transfer *transfer = NEW(struct transfer);

    transfer->on_progress = spec->on_progress;
    transfer->context = spec->context;
    transfer->socket = socket;
    transfer->watch = watch_new(loop, socket, 0, on_ready, transfer);
    transfer->timer = timer_new(loop, on_time, transfer);
    transfer->easy = must_have(curl_easy_init());
    transfer->multi = must_have(curl_multi_init());
    use_our_socket(transfer);
    describe_request(transfer, spec);
    curl_multi_setopt(transfer->multi, CURLMOPT_SOCKETFUNCTION, want_events);
    curl_multi_setopt(transfer->multi, CURLMOPT_SOCKETDATA, transfer);
    curl_multi_setopt(transfer->multi, CURLMOPT_TIMERFUNCTION, want_time);
    curl_multi_setopt(transfer->multi, CURLMOPT_TIMERDATA, transfer);
    curl_multi_add_handle(transfer->multi, transfer->easy);
    return transfer;
}

struct transfer_state *transfer_state(struct transfer *transfer)
{
    return &transfer->state;
}

char *transfer_header(const struct transfer *transfer, const char *name)
{
    struct curl_header *header;

    if (!transfer || curl_easy_header(transfer->easy, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return text_copy(header->value);
}

void transfer_close(struct transfer *transfer)
{
    if (!transfer)
        return;
    curl_multi_remove_handle(transfer->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_multi_cleanup(transfer->multi);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->connect_to);
    watch_close(transfer->watch);
    timer_close(transfer->timer);
    fd_drop(&transfer->socket);
    buffer_free(&transfer->state.received);
    free(transfer);
}
