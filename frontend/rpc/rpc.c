#include "frontend/rpc/rpc.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/map.h"
#include "common/write_queue.h"

enum {
    READ_SIZE = 64 * 1024,
    BACKLOG_PAUSE = 16 * 1024 * 1024, /* Past this, input waits until the peer has read its replies. */
    BATCH_MAX = 1024,
    CLOSE_PATIENCE_MS = 10000,
};

/* The replies to a batch go out together, when the last of its requests is settled. */
struct batch {
    cJSON *replies;
    size_t holders;
};

struct rpc_request {
    struct rpc *rpc;
    cJSON *id;
    char *method;
    bool was_repaired;
    struct batch *batch;
    LIST_ENTRY(rpc_request) link;
};

struct question {
    int64_t id;
    rpc_answer_handler *on_answer;
    void *context;
};

struct rpc {
    struct rpc_spec spec;
    struct write_queue *write_queue; /* NULL after rpc_end_output. */
    struct watch *input_watch;       /* NULL for a file, which input_timer reads a piece at a time. */
    struct timer *input_timer;
    struct timer *orphan_timer; /* Fails questions that were put after the input had ended. */
    struct buffer line;
    bool skipping; /* The rest of an oversized line. */
    bool paused, ended;
    bool line_was_repaired;
    struct rpc *outlet, *inlet; /* See rpc_pace_by. */
    LIST_HEAD(, rpc_request) requests;
    struct map questions;
    int64_t last_question;
};

/* ---- Sending */

static void send_message(struct rpc *rpc, const cJSON *message)
{
    if (rpc->write_queue)
        write_queue_write_json(rpc->write_queue, message);
}

static cJSON *envelope(void)
{
    cJSON *message = cJSON_CreateObject();

    json_set_text(message, "jsonrpc", "2.0");
    return message;
}

static cJSON *error_object(enum rpc_code code, const char *text)
{
    cJSON *error = cJSON_CreateObject();

    json_set_integer(error, "code", code);
    json_set_text(error, "message", text);
    return error;
}

static void batch_release(struct rpc *rpc, struct batch *batch)
{
    if (!batch || --batch->holders > 0)
        return;
    if (batch->replies->child)
        send_message(rpc, batch->replies);
    cJSON_Delete(batch->replies);
    free(batch);
}

/* Takes id, which is NULL for a notification. */
static struct rpc_request *request_new(struct rpc *rpc, cJSON *id, struct batch *batch)
{
    struct rpc_request *request = NEW(struct rpc_request);

    *request =
        (struct rpc_request){.rpc = rpc, .id = id, .was_repaired = rpc->line_was_repaired, .batch = batch};
    if (batch)
        batch->holders++;
    LIST_INSERT_HEAD(&rpc->requests, request, link);
    return request;
}

const cJSON *rpc_request_id(const struct rpc_request *request)
{
    return request->id;
}

const char *rpc_request_method(const struct rpc_request *request)
{
    return request->method;
}

bool rpc_request_was_repaired(const struct rpc_request *request)
{
    return request->was_repaired;
}

void rpc_forget(struct rpc_request *request)
{
    LIST_REMOVE(request, link);
    batch_release(request->rpc, request->batch);
    cJSON_Delete(request->id);
    free(request->method);
    free(request);
}

static void settle(struct rpc_request *request, const char *key, cJSON *value)
{
    scoped_json reply = envelope();

    json_set(reply, "id", json_copy(request->id));
    json_set(reply, key, value);
    if (request->id && request->batch)
        cJSON_AddItemToArray(request->batch->replies, TAKE(reply));
    else if (request->id)
        send_message(request->rpc, reply);
    rpc_forget(request);
}

void rpc_reply(struct rpc_request *request, cJSON *result)
{
    settle(request, "result", result ? result : cJSON_CreateObject());
}

void rpc_refuse(struct rpc_request *request, enum rpc_code code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);
    settle(request, "error", error_object(code, text));
}

void rpc_refuse_with(struct rpc_request *request, cJSON *error)
{
    settle(request, "error", error);
}

static void send_call(struct rpc *rpc, cJSON *id, const char *method, cJSON *params)
{
    scoped_json message = envelope();

    json_set(message, "id", id);
    json_set_text(message, "method", method);
    json_set(message, "params", params);
    send_message(rpc, message);
}

void rpc_notify(struct rpc *rpc, const char *method, cJSON *params)
{
    send_call(rpc, NULL, method, params);
}

int64_t rpc_ask(struct rpc *rpc, const char *method, cJSON *params, rpc_answer_handler *on_answer,
                void *context)
{
    struct question *question = NEW(struct question);

    *question = (struct question){.id = ++rpc->last_question, .on_answer = on_answer, .context = context};
    map_store(&rpc->questions, &question->id, sizeof question->id, question);
    send_call(rpc, cJSON_CreateNumber((double)question->id), method, params);
    if (rpc->ended)
        timer_start(rpc->orphan_timer, 0);
    return question->id;
}

void rpc_withdraw(struct rpc *rpc, int64_t id)
{
    free(map_delete(&rpc->questions, &id, sizeof id));
}

/* ---- Receiving */

static void answer_question(struct rpc *rpc, int64_t id, const cJSON *result, const cJSON *error)
{
    struct question *question = map_delete(&rpc->questions, &id, sizeof id);

    if (question)
        question->on_answer(question->context, error ? NULL : result, error);
    free(question);
}

static void fail_questions(void *context)
{
    struct rpc *rpc = context;
    scoped_json error = error_object(RPC_FAILED, "the peer has gone");

    while (rpc->questions.first)
        answer_question(rpc, ((struct question *)rpc->questions.first->value)->id, NULL, error);
}

static bool is_valid_id(const cJSON *id)
{
    return cJSON_IsString(id) || cJSON_IsNumber(id) || cJSON_IsNull(id);
}

static const char *fault_of(const cJSON *message)
{
    const cJSON *id = json_get(message, "id");

    if (!cJSON_IsObject(message))
        return "a message must be an object";
    if (!text_equal(json_text(message, "jsonrpc"), "2.0"))
        return "\"jsonrpc\" must be \"2.0\"";
    if (id && !is_valid_id(id))
        return "\"id\" must be a string or a number";
    return json_text(message, "method") ? NULL : "\"method\" must be a string";
}

static void call_method(struct rpc_request *request, const char *name, const cJSON *params)
{
    const struct rpc_spec *spec = &request->rpc->spec;
    const struct rpc_method *method = spec->methods;
    scoped_json none = cJSON_CreateObject();

    request->method = text_copy(name);
    while (method->name && !text_equal(method->name, name) && !text_equal(method->name, "*"))
        method++;
    if (!method->name)
        rpc_refuse(request, RPC_NO_SUCH_METHOD, "there is no method \"%.100s\"", name);
    else if (!params || cJSON_IsNull(params))
        method->handle(spec->context, request, none);
    else if (cJSON_IsObject(params))
        method->handle(spec->context, request, params);
    else
        rpc_refuse(request, RPC_INVALID_PARAMS, "\"params\" must be an object");
}

static void take_message(struct rpc *rpc, const cJSON *message, struct batch *batch)
{
    const cJSON *id = json_get(message, "id");
    const cJSON *result = json_get(message, "result");
    const cJSON *error = json_get(message, "error");
    const char *fault = fault_of(message);

    if (cJSON_IsNull(error))
        error = NULL;
    if (!json_get(message, "method") && (result || error))
        answer_question(rpc, json_integer(message, "id", 0), result, error);
    else if (fault)
        rpc_refuse(request_new(rpc, is_valid_id(id) ? json_copy(id) : cJSON_CreateNull(), batch),
                   RPC_INVALID_REQUEST, "%s", fault);
    else
        call_method(request_new(rpc, json_copy(id), batch), json_text(message, "method"),
                    json_get(message, "params"));
}

/* Stands for a line whose id can't be known. */
static struct rpc_request *unknown_request(struct rpc *rpc)
{
    return request_new(rpc, cJSON_CreateNull(), NULL);
}

static void take_batch(struct rpc *rpc, const cJSON *messages)
{
    const int count = cJSON_GetArraySize(messages);
    const cJSON *message;

    if (count == 0 || count > BATCH_MAX) {
        rpc_refuse(unknown_request(rpc), RPC_INVALID_REQUEST, "a batch holds 1 to %d messages", BATCH_MAX);
        return;
    }

    struct batch *batch = NEW(struct batch);

    *batch = (struct batch){.replies = cJSON_CreateArray(), .holders = 1};
    cJSON_ArrayForEach(message, messages)
        take_message(rpc, message, batch);
    batch_release(rpc, batch); /* NOLINT(*.Malloc): this holder has kept it alive */
}

static void take_line(struct rpc *rpc)
{
    scoped_buffer line = rpc->line;
    scoped_json message = NULL;
    struct error err;

    rpc->line = (struct buffer){0};
    rpc->skipping = false;
    if (strspn(buffer_text(&line), " \t\r") == line.length)
        return;

    const bool is_sound = json_parse(line.data, line.length, &message, &err) == 0;

    rpc->line_was_repaired =
        !is_sound && rpc->spec.repairs_text && json_parse_prose(line.data, line.length, &message, &err) == 0;
    if (!message)
        rpc_refuse(unknown_request(rpc), RPC_PARSE_ERROR, "%s", err.text);
    else if (cJSON_IsArray(message))
        take_batch(rpc, message);
    else
        take_message(rpc, message, NULL);
}

static void extend_line(struct rpc *rpc, const char *bytes, size_t length)
{
    if (rpc->skipping)
        return;
    if (rpc->line.length + length <= RPC_LINE_MAX) {
        buffer_append(&rpc->line, bytes, length);
        return;
    }
    buffer_free(&rpc->line);
    rpc->skipping = true;
    rpc_refuse(unknown_request(rpc), RPC_INVALID_REQUEST, "the message is longer than the limit of %d MiB",
               RPC_LINE_MAX >> 20);
}

static void take_bytes(struct rpc *rpc, const char *bytes, const char *end)
{
    for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes))); bytes = newline + 1) {
        extend_line(rpc, bytes, (size_t)(newline - bytes));
        take_line(rpc);
    }
    extend_line(rpc, bytes, (size_t)(end - bytes));
}

static bool is_behind(const struct rpc *rpc)
{
    return rpc && rpc->write_queue && write_queue_backlog(rpc->write_queue) >= BACKLOG_PAUSE;
}

static void pace_input(struct rpc *rpc)
{
    const bool wanted = !rpc->ended && !rpc->paused && !is_behind(rpc) && !is_behind(rpc->outlet);

    if (rpc->input_watch)
        watch_set(rpc->input_watch, wanted ? UV_READABLE : 0);
    else if (wanted)
        timer_start(rpc->input_timer, 1); /* A timer of 0 would run again before the loop polls. */
    else
        timer_stop(rpc->input_timer);
}

void rpc_listen(struct rpc *rpc, bool listening)
{
    rpc->paused = !listening;
    pace_input(rpc);
}

void rpc_pace_by(struct rpc *rpc, struct rpc *outlet)
{
    if (rpc->outlet)
        rpc->outlet->inlet = NULL;
    rpc->outlet = outlet;
    if (outlet)
        outlet->inlet = rpc;
    pace_input(rpc);
}

bool rpc_has_ended(const struct rpc *rpc)
{
    return rpc->ended;
}

static void end_input(struct rpc *rpc)
{
    if (rpc->ended)
        return;
    rpc->ended = true;
    pace_input(rpc);
    fail_questions(rpc);
    if (rpc->spec.on_end)
        rpc->spec.on_end(rpc->spec.context);
}

static void read_input(void *context)
{
    struct rpc *rpc = context;
    char bytes[READ_SIZE];
    const ssize_t length = read(rpc->spec.input, bytes, sizeof bytes);

    if (length > 0) {
        take_bytes(rpc, bytes, bytes + length);
    } else if (length == 0 || (errno != EAGAIN && errno != EINTR)) {
        take_line(rpc);
        end_input(rpc);
    }
    pace_input(rpc);
}

static void on_readable(void *context, UNUSED int events)
{
    read_input(context);
}

static void on_write_queue_news(void *context, enum write_queue_news news)
{
    struct rpc *rpc = context;

    if (rpc->inlet)
        pace_input(rpc->inlet);
    if (news == WRITE_QUEUE_BROKEN)
        end_input(rpc);
    else
        pace_input(rpc);
}

struct rpc *rpc_open(uv_loop_t *loop, const struct rpc_spec *spec)
{
    struct rpc *rpc = NEW(struct rpc);

    rpc->spec = *spec;
    rpc->write_queue = write_queue_open(loop, spec->output, on_write_queue_news, rpc);
    rpc->input_watch = watch_shared(loop, spec->input, 0, on_readable, rpc);
    rpc->input_timer = timer_new(loop, read_input, rpc);
    rpc->orphan_timer = timer_new(loop, fail_questions, rpc);
    pace_input(rpc);
    return rpc;
}

void rpc_end_output(struct rpc *rpc)
{
    write_queue_close(TAKE(rpc->write_queue), 0);
    pace_input(rpc);
}

void rpc_close(struct rpc *rpc)
{
    if (!rpc)
        return;
    for (struct rpc_request *request = LIST_FIRST(&rpc->requests), *next; request; request = next) {
        next = LIST_NEXT(request, link);
        rpc_forget(request);
    }
    rpc_pace_by(rpc, NULL);
    if (rpc->inlet)
        rpc_pace_by(rpc->inlet, NULL);
    write_queue_close(rpc->write_queue, rpc->spec.is_impatient ? 0 : CLOSE_PATIENCE_MS);
    watch_close(rpc->input_watch);
    timer_close(rpc->input_timer);
    timer_close(rpc->orphan_timer);
    map_free(&rpc->questions, free);
    buffer_free(&rpc->line);
    free(rpc);
}
