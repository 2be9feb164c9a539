/* One request to the model: dial, stream, and try again where that can help. */
#include <inttypes.h>
#include <string.h>

#include "agent/model/client.h"
#include "agent/model/quirks.h"
#include "agent/model/stream.h"
#include "agent/model/transfer.h"
#include "common/digest.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/random.h"

enum {
    ERROR_BODY_MAX = 64 * 1024,
    RETRY_WAIT_MAX_MS = 120 * 1000,
    TAG_SIZE = 17,
};

enum request_state {
    REQUEST_DIALLING,
    REQUEST_STREAMING,
    REQUEST_WAITING, /* For its next attempt. */
};

struct model_request {
    struct model_client *client;
    int64_t serial;
    struct model_handlers handlers;
    struct model_prompt prompt; /* Points into `kept`. */
    cJSON *kept;

    cJSON *origin; /* What each "native" of the reply is stamped with. */
    char *body;
    unsigned quirks;
    bool without_reasoning;
    unsigned retries;

    enum request_state state;
    struct timer *timer; /* The idle deadline, or the wait for the next attempt. */
    struct transfer *transfer;
    struct stream stream;
    bool *cancelled; /* Set while deltas are handed over, since their handler may cancel the request. */
};

/* ---- The body */

static void keep_prompt(struct model_request *request, const struct model_prompt *prompt)
{
    cJSON *kept = request->kept = cJSON_CreateObject();
    char cache_key[DIGEST_SIZE]; /* A digest fits every server's limit, and reveals no agent's name. */

    if (prompt->cache_key)
        digest_hex(prompt->cache_key, strlen(prompt->cache_key), cache_key);
    json_set_text(kept, "cache_key", prompt->cache_key ? cache_key : NULL);
    json_set_text(kept, "model", prompt->model);
    json_set_text(kept, "system", text_is_blank(prompt->system) ? NULL : prompt->system);
    json_set(kept, "history", json_copy(prompt->history));
    json_set(kept, "tools", prompt->tools && prompt->tools->child ? json_copy(prompt->tools) : NULL);
    json_set(kept, "output_schema", json_copy(prompt->output_schema));
    request->prompt = (struct model_prompt){
        .model = json_text_or(kept, "model", ""),
        .system = json_text(kept, "system"),
        .history = json_get(kept, "history"),
        .tools = json_get(kept, "tools"),
        .output_schema = json_get(kept, "output_schema"),
        .cache_key = json_text(kept, "cache_key"),
        .impatient = prompt->impatient,
    };
}

/* Returns whether the body differs from the last one. */
static bool write_body(struct model_request *request)
{
    const struct model_client *client = request->client;
    SCOPED(conversation_free) struct conversation conversation = {0};
    scoped_json body = cJSON_CreateObject();
    scoped_text before = request->body;

    json_set_text(body, "model", request->prompt.model);
    json_set_flag(body, "stream", true);
    conversation_read(&conversation, request->prompt.history, request->origin,
                      request->without_reasoning ? NULL : &client->refused_replies);
    client->provider->write_request(&request->prompt, &conversation, body, request->origin);
    quirks_apply(request->quirks, body);
    request->body = json_print(body);
    return !text_equal(before, request->body);
}

/* Changes the body to meet the server's objection, if there is a way. */
static bool adapt_body(struct model_request *request, const char *objection)
{
    const unsigned quirks = request->quirks | quirks_named_by(objection);

    if (quirks != request->quirks) {
        request->quirks = quirks;
        if (write_body(request))
            return true;
    }
    if (request->without_reasoning || !blames_reasoning(objection))
        return false;
    request->without_reasoning = true;
    return write_body(request);
}

/* Later requests start with the adaptations that made this one work, which spares them a refusal. */
static void remember_adaptations(const struct model_request *request)
{
    struct model_client *client = request->client;
    unsigned *quirks = NEW(unsigned);
    const cJSON *item;

    *quirks = request->quirks;
    free(map_put(&client->quirks, request->prompt.model, quirks));
    if (request->without_reasoning)
        cJSON_ArrayForEach(item, request->prompt.history)
            map_put(&client->refused_replies, json_text_or(json_get(item, "native"), "reply", ""), client);
}

/* ---- Ending */

static void end_attempt(struct model_request *request)
{
    transfer_close(TAKE(request->transfer));
    stream_free(&request->stream);
}

void model_request_cancel(struct model_request *request)
{
    if (!request)
        return;
    if (request->cancelled)
        *request->cancelled = true;
    map_delete(&request->client->requests, &request->serial, sizeof request->serial);
    end_attempt(request);
    timer_close(request->timer);
    cJSON_Delete(request->kept);
    cJSON_Delete(request->origin);
    free(request->body);
    free(request);
}

static void finish(struct model_request *request, const struct model_result *result)
{
    const struct model_handlers handlers = request->handlers;

    model_request_cancel(request);
    handlers.on_done(handlers.context, result);
}

static void succeed(struct model_request *request)
{
    const struct reply *reply = &request->stream.reply;
    scoped_json items = reply_items(reply, request->origin, request->prompt.history);
    scoped_text message = reply->outcome == MODEL_TRUNCATED
                              ? text_format("the model's reply was cut short by %s", reply->cut_short_by)
                              : NULL;
    scoped_buffer text = {0};

    for (size_t i = 0; i < reply->part_count; i++)
        if (reply->parts[i].kind == PART_TEXT)
            buffer_add(&text, buffer_text(&reply->parts[i].text));
    remember_adaptations(request);
    finish(request, &(struct model_result){reply->outcome, items, buffer_text(&text), message, reply->usage});
}

static void give_up(struct model_request *request, const struct failure *failure)
{
    scoped_json none = cJSON_CreateArray();

    finish(request, &(struct model_result){
                        .outcome = failure->kind == FAILURE_OVERFLOW ? MODEL_OVERFLOW : MODEL_FAILED,
                        .items = none,
                        .text = "",
                        .message = failure->text,
                    });
}

/* ---- Attempts */

static int64_t idle_seconds(const struct model_request *request)
{
    return json_integer(request->client->setup, "idle_seconds", 0);
}

static void restart_idle_deadline(struct model_request *request)
{
    timer_start(request->timer, (uint64_t)idle_seconds(request) * 1000);
}

static void dial(struct model_request *request)
{
    cJSON *message = json_typed("model.dial");

    request->state = REQUEST_DIALLING;
    restart_idle_deadline(request);
    json_set_integer(message, "id", request->serial);
    channel_send(request->client->supervisor, message);
}

static bool should_retry(const struct model_request *request, const struct failure *failure)
{
    scoped_text advice = transfer_header(request->transfer, "x-should-retry");
    const int64_t allowed = json_integer(request->client->setup, "retries", 0);

    if (request->retries >= allowed || (request->prompt.impatient && request->retries > 0))
        return false;
    if (text_equal(advice, "true") || text_equal(advice, "false"))
        return text_equal(advice, "true") && failure->kind != FAILURE_OVERFLOW;
    return failure->kind == FAILURE_TRANSIENT;
}

/* Servers quote the key that they refuse, and the message is shown and stored. */
static void hide_key(const struct model_request *request, char *text)
{
    const char *key = json_text_or(request->client->setup, "key", "");

    /* A short one is a local server's placeholder, and could be any word. */
    for (char *found; strlen(key) >= 8 && (found = strstr(text, key)); text = found + strlen(key))
        memset(found, '*', strlen(key));
}

static void fail_attempt(struct model_request *request, struct failure failure)
{
    scoped_text after_ms = transfer_header(request->transfer, "retry-after-ms");
    scoped_text after = transfer_header(request->transfer, "retry-after");
    const uint64_t wait_ms = retry_wait_ms(after_ms, after, request->retries);
    const bool retry = should_retry(request, &failure) && wait_ms <= RETRY_WAIT_MAX_MS;

    end_attempt(request);
    hide_key(request, failure.text);
    if (failure.kind == FAILURE_INVALID && adapt_body(request, failure.text)) {
        dial(request);
    } else if (retry) {
        request->retries++;
        request->state = REQUEST_WAITING;
        timer_start(request->timer, wait_ms);
        if (request->handlers.on_retry)
            request->handlers.on_retry(request->handlers.context, failure.text, wait_ms);
    } else {
        give_up(request, &failure);
    }
}

/* Returns false if the request is gone. */
static bool deliver_text(struct model_request *request)
{
    struct buffer *deltas = &request->stream.reply.new_text;
    scoped_text text = deltas->length ? buffer_take(deltas) : NULL;
    bool cancelled = false;

    if (!text || !request->handlers.on_text)
        return true;
    request->cancelled = &cancelled;
    request->handlers.on_text(request->handlers.context, text);
    if (!cancelled)
        request->cancelled = NULL;
    return !cancelled; /* NOLINT(clang-analyzer-core.StackAddressEscape): a cancelled request is freed. */
}

static void read_stream(struct model_request *request, struct transfer_state *transfer)
{
    struct reply *reply = &request->stream.reply;

    stream_feed(&request->stream, transfer->received.data, transfer->received.length);
    buffer_truncate(&transfer->received, 0);
    if (transfer->ended && !transfer->fault)
        stream_end(&request->stream);
    if (transfer->fault && !reply->ended)
        failure_set(&reply->failure, transfer->fault_is_transient ? FAILURE_TRANSIENT : FAILURE_PERMANENT,
                    "the connection to the model server failed: %s", transfer->fault);
    /* Deltas may have been shown, so the request can't be adapted and redone quietly. */
    if (reply->failure.kind == FAILURE_INVALID)
        reply->failure.kind = FAILURE_PERMANENT;
    if (!deliver_text(request))
        return;
    if (reply->failure.kind != FAILURE_NONE)
        fail_attempt(request, reply->failure);
    else if (reply->ended)
        succeed(request);
}

static void on_progress(void *context)
{
    struct model_request *request = context;
    struct transfer_state *transfer = transfer_state(request->transfer);
    struct failure failure;

    restart_idle_deadline(request);
    if (transfer->status < 300) {
        read_stream(request, transfer);
    } else if (transfer->ended || transfer->received.length > ERROR_BODY_MAX) {
        failure_from_body(&failure, transfer->status, buffer_text(&transfer->received),
                          transfer->received.length);
        fail_attempt(request, failure);
    }
}

void model_request_connected(struct model_request *request, int socket, const char *error)
{
    struct model_client *client = request->client;
    const struct transfer_spec spec = {
        client->url, &client->headers, request->body, json_text(client->setup, "certificates"),
        on_progress, request,
    };
    struct failure failure;

    if (request->state != REQUEST_DIALLING) { /* The answer came after its deadline. */
        fd_drop(&socket);
    } else if (socket >= 0) {
        client->has_connected = true;
        request->state = REQUEST_STREAMING;
        request->transfer = transfer_start(client->loop, socket, &spec);
    } else { /* A server that has never been reached is more likely misnamed than restarting. */
        failure_set(&failure, client->has_connected ? FAILURE_TRANSIENT : FAILURE_PERMANENT,
                    "the model at %s can't be reached: %s", json_text(client->setup, "base_url"), error);
        fail_attempt(request, failure);
    }
}

static void on_time(void *context)
{
    struct model_request *request = context;
    struct failure failure;

    if (request->state == REQUEST_WAITING) {
        dial(request);
        return;
    }
    failure_set(&failure, FAILURE_TRANSIENT,
                "the model server sent nothing for %" PRId64 " s (POSTERN_MODEL_IDLE_SECONDS)",
                idle_seconds(request));
    fail_attempt(request, failure);
}

struct model_request *model_request_start(struct model_client *client, const struct model_prompt *prompt,
                                          const struct model_handlers *handlers)
{
    struct model_request *request = NEW(struct model_request);
    char tag[TAG_SIZE];

    request->client = client;
    request->serial = ++client->serials;
    request->handlers = *handlers;
    request->stream.provider = client->provider;
    request->timer = timer_new(client->loop, on_time, request);
    keep_prompt(request, prompt);

    const unsigned *quirks = map_get(&client->quirks, request->prompt.model);

    request->quirks = quirks ? *quirks : 0;
    random_hex(tag, sizeof tag);
    request->origin = cJSON_CreateObject();
    json_set_text(request->origin, "provider", client->provider->name);
    json_set_text(request->origin, "model", request->prompt.model);
    json_set_text(request->origin, "reply", tag);
    map_store(&client->requests, &request->serial, sizeof request->serial, request);
    write_body(request);
    dial(request);
    return request;
}
