/* Each message of the client is a POST, which the server answers with one message or a stream of them. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/event_stream.h"
#include "common/fd.h"
#include "common/json_exact.h"
#include "common/map.h"
#include "common/mcp_query.h"
#include "sandbox/tool/http/http.h"
#include "sandbox/tool/http/mcp_headers.h"

#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"

enum {
    READ_SIZE = 64 * 1024,
    POLL_MS = 60 * 1000,
    RECONNECT_MS = 1000,
    REPEATS_MAX = 4, /* Of one exchange, without a message in between. */
    QUOTED_MAX = 300,
};

struct bridge {
    char *url;
    char **header_names;
    CURLM *multi;
    struct map exchanges; /* A set, oldest first. */
    struct map schemas;   /* For mcp_headers.h. */
    struct buffer input;
    char *session, *version;
    char *handshake; /* The client's `initialize`, to be sent again when the session has expired. */
    bool has_answered;
    struct error failure; /* Set once the server is of no use. */
};

struct exchange {
    struct bridge *bridge;
    char *message; /* NULL for the stream on which the server may speak first. */
    cJSON *outline;
    bool is_own; /* The client knows nothing of it. */
    bool is_answered, resumes;
    int repeats;
    uint64_t due_ms;

    CURL *curl; /* NULL while it waits. */
    struct curl_slist *headers;
    char *session; /* As it was sent. */
    struct event_stream events;
    struct buffer body; /* If it is no stream. */
    char fault[CURL_ERROR_SIZE];
};

static bool has_method(const struct exchange *exchange, const char *method)
{
    return text_equal(json_text(exchange->outline, "method"), method);
}

/* NULL unless the message is a request. */
static const cJSON *request_id(const struct exchange *exchange)
{
    return json_text(exchange->outline, "method") ? json_get(exchange->outline, "id") : NULL;
}

static struct exchange *add_exchange(struct bridge *bridge, const char *message)
{
    struct exchange *exchange = NEW(struct exchange);

    *exchange = (struct exchange){bridge, text_copy(message)};
    if (message)
        json_parse_outline(message, strlen(message), 3, &exchange->outline, &(struct error){0});
    map_store(&bridge->exchanges, (const void *)&exchange, sizeof(struct exchange *), exchange);
    return exchange;
}

static void hang_up(struct exchange *exchange)
{
    if (exchange->curl)
        curl_multi_remove_handle(exchange->bridge->multi, exchange->curl);
    curl_easy_cleanup(TAKE(exchange->curl));
    curl_slist_free_all(TAKE(exchange->headers));
    free(TAKE(exchange->session));
    buffer_free(&exchange->body);
}

static void exchange_free(struct exchange *ended)
{
    struct exchange *exchange =
        map_delete(&ended->bridge->exchanges, (const void *)&ended, sizeof(struct exchange *));

    hang_up(exchange);
    event_stream_free(&exchange->events);
    cJSON_Delete(exchange->outline);
    free(exchange->message);
    free(exchange);
}

/* ---- From the server */

static char *response_header(const struct exchange *exchange, const char *name)
{
    struct curl_header *header;

    return curl_easy_header(exchange->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? text_copy(header->value)
               : NULL;
}

static void write_line(struct buffer *message)
{
    for (size_t at = 0; at < message->length; at++)
        if (message->data[at] == '\n' || message->data[at] == '\r')
            message->data[at] = ' ';
    buffer_add(message, "\n");
    fd_write_all(STDOUT_FILENO, message->data, message->length);
}

static void take_handshake(struct exchange *exchange, const cJSON *reply)
{
    struct bridge *bridge = exchange->bridge;

    free(bridge->session);
    free(bridge->version);
    bridge->session = response_header(exchange, "Mcp-Session-Id");
    bridge->version = text_copy(json_text(json_get(reply, "result"), "protocolVersion"));
}

static void pass_on(struct exchange *exchange, struct buffer *message)
{
    const int levels = has_method(exchange, "initialize") ? 2 : 1;
    scoped_json outline = NULL;

    if (json_parse_outline(buffer_text(message), message->length, levels, &outline, &(struct error){0}) < 0 ||
        !json_get(outline, "jsonrpc"))
        return;

    const bool answers =
        !json_get(outline, "method") && cJSON_Compare(json_get(outline, "id"), request_id(exchange), true);

    exchange->repeats = 0;
    exchange->is_answered |= answers;
    exchange->bridge->has_answered |= answers;
    if (answers && has_method(exchange, "initialize"))
        take_handshake(exchange, outline);
    if (answers && has_method(exchange, "tools/list"))
        mcp_headers_learn(&exchange->bridge->schemas, message->data, message->length);
    if (!answers || !exchange->is_own)
        write_line(message);
}

static bool is_stream(const struct exchange *exchange)
{
    const char *type = NULL;

    curl_easy_getinfo(exchange->curl, CURLINFO_CONTENT_TYPE, &type);
    return type && strcasestr(type, "text/event-stream");
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    const char *rest = bytes;
    size_t length = size * count;
    int found = 0;

    if (is_stream(exchange))
        while ((found = event_stream_next(&exchange->events, &rest, &length)) > 0)
            pass_on(exchange, &exchange->events.data);
    else
        buffer_append(&exchange->body, bytes, length);
    if (found < 0 || exchange->body.length > EVENT_BYTES_MAX) {
        snprintf(exchange->fault, sizeof exchange->fault, "it sent a message past the limit of 16 MiB");
        exchange->repeats = REPEATS_MAX;
        return 0;
    }
    return size * count;
}

/* ---- To the server */

static void add_header(struct exchange *exchange, const char *name, const char *value)
{
    scoped_text line = value && !strpbrk(value, "\r\n") ? text_format("%s: %s", name, value) : NULL;

    if (line)
        exchange->headers = must_have(curl_slist_append(exchange->headers, line));
}

static void add_headers(struct exchange *exchange)
{
    const struct bridge *bridge = exchange->bridge;
    const cJSON *params = json_get(exchange->outline, "params");
    const char *stateless_version = json_text(json_get(params, "_meta"), VERSION_KEY);
    scoped_strings lines = {0};

    add_header(exchange, "Accept", "application/json, text/event-stream");
    add_header(exchange, "Content-Type", "application/json");
    add_header(exchange, "Expect", "");
    add_header(exchange, "Mcp-Session-Id", exchange->session);
    add_header(exchange, "Last-Event-ID", exchange->resumes ? exchange->events.id.data : NULL);
    add_header(exchange, "MCP-Protocol-Version", stateless_version ? stateless_version : bridge->version);
    add_header(exchange, "Mcp-Method", stateless_version ? json_text(exchange->outline, "method") : NULL);
    if (stateless_version && json_text(params, "name"))
        mcp_headers_add(&bridge->schemas, json_text(params, "name"), exchange->message, &lines);
    for (size_t i = 0; i < lines.count; i++)
        exchange->headers = must_have(curl_slist_append(exchange->headers, lines.items[i]));
    for (char **name = bridge->header_names; *name; name++)
        add_header(exchange, *name, text_equal(*name, MCP_QUERY_NAME) ? NULL : getenv(*name));
}

static void send_exchange(struct exchange *exchange)
{
    CURL *curl = exchange->curl = http_open(exchange->bridge->url);

    exchange->session = text_copy(exchange->bridge->session);
    exchange->fault[0] = '\0';
    add_headers(exchange);
    event_stream_restart(&exchange->events);
    if (exchange->message && !exchange->resumes)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->message);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exchange->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->fault);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, exchange);
    curl_multi_add_handle(exchange->bridge->multi, curl);
}

/* The two messages of a handshake go alone, and in order. Returns how long nothing more can be due. */
static int send_what_is_due(struct bridge *bridge)
{
    const uint64_t now = clock_steady_ms();
    uint64_t wait_ms = POLL_MS;
    struct exchange *handshake = NULL;

    MAP_FOREACH(entry, &bridge->exchanges)
        if (!handshake &&
            (has_method(entry->value, "initialize") || has_method(entry->value, "notifications/initialized")))
            handshake = entry->value;
    MAP_FOREACH(entry, &bridge->exchanges) {
        struct exchange *exchange = entry->value;

        if (exchange->curl || (handshake && exchange != handshake))
            continue;
        if (exchange->due_ms <= now)
            send_exchange(exchange);
        else if (exchange->due_ms - now < wait_ms)
            wait_ms = exchange->due_ms - now;
    }
    return (int)wait_ms;
}

/* ---- When a response has ended. The first three return whether the exchange is to be sent again. */

/* Only within the server, since the headers may hold its credentials. */
static bool follow_redirect(struct exchange *exchange, long status)
{
    struct bridge *bridge = exchange->bridge;
    const char *authority = strstr(bridge->url, "//"), *target = NULL;
    const size_t length =
        authority ? (size_t)(authority + 2 - bridge->url) + strcspn(authority + 2, "/?") : 0;

    curl_easy_getinfo(exchange->curl, CURLINFO_REDIRECT_URL, &target);
    if ((status != 307 && status != 308) || !target || strncmp(target, bridge->url, length) != 0 ||
        target[length] != '/')
        return false;
    free(bridge->url);
    bridge->url = text_copy(target);
    return true;
}

/* A server answers 404 before it acts, so the request can be made again. */
static bool renew_session(struct exchange *exchange, long status)
{
    struct bridge *bridge = exchange->bridge;

    if (status != 404 || !exchange->session || !request_id(exchange) || exchange->resumes)
        return false;
    if (text_equal(exchange->session, bridge->session)) {
        free(TAKE(bridge->session));
        add_exchange(bridge, bridge->handshake)->is_own = true;
        add_exchange(bridge, "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}");
        add_exchange(bridge, NULL);
    }
    return true;
}

static bool resume_stream(struct exchange *exchange, long status)
{
    const struct event_stream *events = &exchange->events;

    if (exchange->message ? events->id.length == 0 || !request_id(exchange) : status != 200)
        return false;
    exchange->resumes = true;
    exchange->due_ms = clock_steady_ms() + (events->retry_ms ? events->retry_ms : RECONNECT_MS);
    return true;
}

static char *describe_failure(const struct exchange *exchange, long status)
{
    const struct buffer *body = &exchange->body;
    scoped_text start = utf8_repair(buffer_text(body), body->length < QUOTED_MAX ? body->length : QUOTED_MAX);
    scoped_json outline = NULL;

    if (exchange->fault[0] || status == 0)
        return text_copy(exchange->fault[0] ? exchange->fault : "the connection failed");
    if (status < 300)
        return text_copy("its response holds no answer in JSON-RPC");
    if (json_parse_outline(buffer_text(body), body->length, 2, &outline, &(struct error){0}) < 0)
        outline = NULL;
    return text_format("HTTP %ld: %.300s%s", status,
                       json_text_or(json_get(outline, "error"), "message", start),
                       status == 401 ? "; give it a token in `headers`, or through `credentials`" : "");
}

/* A server that has no handshake refuses it with a 400, and the client then tries without. */
static void report_failure(struct exchange *exchange, long status)
{
    struct bridge *bridge = exchange->bridge;
    scoped_text why = describe_failure(exchange, status);
    scoped_json reply = cJSON_CreateObject();
    scoped_buffer line = {0};

    if (exchange->is_own || (!bridge->has_answered && status != 400)) {
        error_record(&bridge->failure, ERROR_AS_WRITTEN, EIO, "%s", why);
        return;
    }
    json_set_text(reply, "jsonrpc", "2.0");
    json_set(reply, "id", json_copy(request_id(exchange)));
    json_set_text(cJSON_AddObjectToObject(reply, "error"), "message", why);

    scoped_text text = json_print(reply);

    buffer_add(&line, text);
    write_line(&line);
}

static void conclude(struct exchange *exchange)
{
    long status = 0;

    curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2 && !exchange->fault[0])
        pass_on(exchange, &exchange->body);
    if (!exchange->is_answered && exchange->repeats++ < REPEATS_MAX &&
        (follow_redirect(exchange, status) || renew_session(exchange, status) ||
         resume_stream(exchange, status))) {
        hang_up(exchange);
        return;
    }
    if (request_id(exchange) && !exchange->is_answered)
        report_failure(exchange, status);
    exchange_free(exchange);
}

/* A server may leave a stream open after its answer. */
static void end_finished(struct bridge *bridge)
{
    struct exchange *exchange = NULL;
    int left;

    for (const CURLMsg *ended; (ended = curl_multi_info_read(bridge->multi, &left));) {
        curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &exchange);
        conclude(exchange);
    }
    for (struct map_entry *entry = bridge->exchanges.first, *later; entry; entry = later) {
        later = entry->later;
        if (((struct exchange *)entry->value)->is_answered)
            exchange_free(entry->value);
    }
}

/* ---- From the client */

static void take_message(struct bridge *bridge, const char *line)
{
    const struct exchange *added = add_exchange(bridge, line);
    const cJSON *cancelled = json_get(json_get(added->outline, "params"), "requestId");

    if (has_method(added, "initialize") && !bridge->handshake)
        bridge->handshake = text_copy(line);
    if (has_method(added, "notifications/initialized"))
        add_exchange(bridge, NULL);
    MAP_FOREACH(entry, &bridge->exchanges)
        if (has_method(added, "notifications/cancelled") &&
            cJSON_Compare(request_id(entry->value), cancelled, true))
            ((struct exchange *)entry->value)->is_answered = true;
}

/* Returns false at the end of the input. */
static bool read_input(struct bridge *bridge)
{
    struct buffer *input = &bridge->input;

    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) <= 0) /* libcurl does not report a hang-up. */
        return true;

    const ssize_t got = read(STDIN_FILENO, buffer_reserve(input, READ_SIZE), READ_SIZE);

    buffer_commit(input, got > 0 ? (size_t)got : 0);
    for (char *feed; (feed = memchr(input->data, '\n', input->length));) {
        *feed = '\0';
        take_message(bridge, input->data);
        buffer_consume(input, (size_t)(feed + 1 - input->data));
    }
    return got > 0;
}

int mcp_bridge_run(const char *url, char **header_names, struct error *err)
{
    static struct bridge bridge;
    struct curl_waitfd input = {STDIN_FILENO, CURL_WAIT_POLLIN};
    const char *query = getenv(MCP_QUERY_NAME);
    int running;

    bridge = (struct bridge){text_format("%s%s", url, query ? query : ""), header_names,
                             must_have(curl_multi_init())};
    while (!bridge.failure.code && read_input(&bridge)) {
        curl_multi_perform(bridge.multi, &running);
        end_finished(&bridge);
        if (!bridge.failure.code)
            curl_multi_poll(bridge.multi, &input, 1, send_what_is_due(&bridge), NULL);
    }
    *err = bridge.failure;
    return -err->code;
}
