/* One request to the model: dial, stream, and try again where that can help. */
#include <inttypes.h>
#include <string.h>

#include "agent/model/client.h"
#include "agent/model/stream.h"
#include "agent/model/transfer.h"
#include "agent/model/truncation.h"
#include "common/fd.h"
#include "common/loop.h"

enum {
    ERROR_BODY_MAX = 64 * 1024,
    RETRY_WAIT_MAX_MS = 120 * 1000,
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
    struct draft draft;
    unsigned retries;

    enum request_state state;
    struct timer *timer; /* The idle deadline, or the wait for the next attempt. */
    struct transfer *transfer;
    struct stream stream;
    bool *cancelled; /* Set while deltas are handed over, since their handler may cancel the request. */
};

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
    draft_close(&request->draft);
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
    scoped_json items = reply_items(reply, request->draft.origin, request->draft.prompt.history);
    scoped_text message = reply->outcome == MODEL_TRUNCATED
                              ? text_format("the model's reply was cut short by %s", reply->cut_short_by)
                              : NULL;
    scoped_buffer text = {0};

    for (size_t i = 0; i < reply->part_count; i++)
        if (reply->parts[i].kind == PART_TEXT)
            buffer_add(&text, buffer_text(&reply->parts[i].text));
    draft_succeeded(&request->draft);
    finish(request, &(struct model_result){reply->outcome, items, buffer_text(&text), message, reply->usage});
}

static void give_up(struct model_request *request, const struct failure *failure, struct model_usage usage)
{
    scoped_json none = cJSON_CreateArray();

    finish(request, &(struct model_result){
                        .outcome = failure->kind == FAILURE_OVERFLOW ? MODEL_OVERFLOW : MODEL_FAILED,
                        .items = none,
                        .text = "",
                        .message = failure->text,
                        .usage = usage,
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

    if (request->retries >= allowed || (request->draft.prompt.impatient && request->retries > 0))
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

static void explain_refused_key(const struct model_request *request, struct failure *failure)
{
    const cJSON *setup = request->client->setup;
    scoped_text refusal = text_format("%.400s", failure->text);

    if (json_text(setup, "key"))
        failure_set(failure, failure->kind, "%s; the key was that in %s", refusal,
                    json_text_or(setup, "key_variable", "the environment"));
    else
        failure_set(failure, failure->kind,
                    "%s; no key was sent: give --api-key-env NAME (agent.api_key_env) to name the variable "
                    "with this server's key, since a vendor's key goes only to that vendor",
                    refusal);
}

/* Once part of a reply has come, the request can't be redone quietly. llama.cpp objects with a 500. */
static bool adapt(struct model_request *request, const struct failure *failure, bool has_begun)
{
    const size_t dropped_before = request->draft.dropped_images.count;
    const bool objects = failure->kind == FAILURE_INVALID || failure->kind == FAILURE_OVERFLOW ||
                         failure->status == 413 || failure->status == 500 ||
                         (failure->kind == FAILURE_PERMANENT && failure->status == 0);

    if (has_begun || !objects || !draft_adapt(&request->draft, failure))
        return false;
    if (request->draft.dropped_images.count > dropped_before && request->handlers.on_notice) {
        scoped_text text = text_format("the images are left out, since %s", failure->text);

        request->handlers.on_notice(request->handlers.context, text);
    }
    return true;
}

static void fail_attempt(struct model_request *request, struct failure failure)
{
    scoped_text after_ms = transfer_header(request->transfer, "retry-after-ms");
    scoped_text after = transfer_header(request->transfer, "retry-after");
    const uint64_t usual_ms = retry_wait_ms(after_ms, after, request->retries);
    const uint64_t advised_ms = after_ms || after ? 0 : failure_wait_ms(&failure);
    const uint64_t wait_ms = advised_ms > usual_ms ? advised_ms : usual_ms;
    const bool retry = should_retry(request, &failure) && wait_ms <= RETRY_WAIT_MAX_MS;
    const bool has_begun = request->stream.reply.bytes > 0;
    const struct model_usage usage = request->stream.reply.usage;

    end_attempt(request);
    hide_key(request, failure.text);
    if (failure.status == 401 || (failure.status == 403 && !json_text(request->client->setup, "key")))
        explain_refused_key(request, &failure);
    if (adapt(request, &failure, has_begun)) {
        dial(request);
    } else if (retry) {
        request->retries++;
        request->state = REQUEST_WAITING;
        timer_start(request->timer, wait_ms);
        if (request->handlers.on_retry)
            request->handlers.on_retry(request->handlers.context, failure.text, wait_ms);
    } else {
        give_up(request, &failure, usage);
    }
}

/* Returns false if the request is gone. */
static bool deliver_text(struct model_request *request)
{
    struct reply *reply = &request->stream.reply;
    scoped_text text = reply->new_text.length ? buffer_take(&reply->new_text) : NULL;
    scoped_text reasoning = reply->new_reasoning.length ? buffer_take(&reply->new_reasoning) : NULL;
    bool cancelled = false;

    if (reasoning && request->handlers.on_reasoning)
        request->handlers.on_reasoning(request->handlers.context, reasoning);
    if (!text || !request->handlers.on_text)
        return true;
    request->cancelled = &cancelled;
    request->handlers.on_text(request->handlers.context, text);
    if (!cancelled)
        request->cancelled = NULL;
    return !cancelled; /* NOLINT(clang-analyzer-core.StackAddressEscape): a cancelled request is freed. */
}

/* On the other APIs, reasoning that can't be measured leaves the count as a conversation goes on. */
static void check_whole_prompt_was_read(struct model_request *request)
{
    struct model_client *client = request->client;
    struct reply *reply = &request->stream.reply;

    if (prompt_was_cut(client->provider == &chat_provider ? &client->measures : NULL, &request->draft.prompt,
                       reply->usage.input_tokens))
        failure_set(&reply->failure, FAILURE_OVERFLOW,
                    "the model server read only %" PRId64 " tokens of a longer prompt; raise its context "
                    "length (OLLAMA_CONTEXT_LENGTH for Ollama), and set agent.context_tokens to match",
                    reply->usage.input_tokens);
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
    if (reply->ended && reply->failure.kind == FAILURE_NONE)
        check_whole_prompt_was_read(request);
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
        client->url, &client->headers, request->draft.body, json_text(client->setup, "certificates"),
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

    request->client = client;
    request->serial = ++client->serials;
    request->handlers = *handlers;
    request->stream.provider = client->provider;
    request->timer = timer_new(client->loop, on_time, request);
    draft_open(&request->draft, client->provider, &client->lessons, prompt);
    map_store(&client->requests, &request->serial, sizeof request->serial, request);
    dial(request);
    return request;
}
