#include "frontend/supervisor/link.h"

#include <errno.h>

#include "common/helper.h"
#include "common/loop.h"
#include "common/status.h"
#include "frontend/frontend.h"

struct listener {
    const char *type;
    news_handler *handle;
    void *context;
};

static struct {
    struct message_reader reader;
    struct watch *watch; /* NULL once the supervisor has gone. */
    struct timer *dispatcher;
    cJSON *facts, *queued;
    struct listener *listeners;
    size_t listener_count;
} peer;

static struct listener *listener_of(const char *type)
{
    for (size_t i = 0; i < peer.listener_count; i++)
        if (text_equal(peer.listeners[i].type, type))
            return &peer.listeners[i];
    return NULL;
}

void supervisor_listen(const char *type, news_handler *handler, void *context)
{
    struct listener *listener = listener_of(type);

    *(listener ? listener : ARRAY_APPEND(peer.listeners, peer.listener_count)) =
        (struct listener){type, handler, context};
}

static void dispatch(const cJSON *news)
{
    const struct listener *listener = listener_of(json_text(news, "type"));

    if (listener && listener->handle)
        listener->handle(listener->context, news);
    else if (text_equal(json_text(news, "type"), "notice"))
        tell_user("%s", json_text(news, "text"));
    else if (text_equal(json_text(news, "type"), "terminal.release"))
        supervisor_tell(json_typed("terminal.released"));
}

static void dispatch_queued(UNUSED void *context)
{
    for (cJSON *news; (news = cJSON_DetachItemFromArray(peer.queued, 0)); cJSON_Delete(news))
        dispatch(news);
}

static void queue(cJSON *news)
{
    cJSON_AddItemToArray(peer.queued, news);
    timer_start(peer.dispatcher, 0);
}

static void lose_supervisor(void)
{
    if (peer.watch)
        queue(json_typed("lost"));
    watch_close(TAKE(peer.watch));
}

static cJSON *take_body(struct message *message)
{
    if (message->fd_count > 0)
        json_set(message->body, "fds", cJSON_CreateIntArray(message->fds, (int)message->fd_count));
    message->fd_count = 0;
    return TAKE(message->body);
}

static void take_news(struct message *message)
{
    if (text_equal(message->type, "record") || text_equal(message->type, "notice"))
        dispatch(message->body);
    else
        queue(take_body(message));
    message_free(message);
}

static void take_what_has_come(void)
{
    for (struct message message; message_reader_next(&peer.reader, &message, &(struct error){0}) > 0;)
        take_news(&message);
}

static void on_readable(UNUSED void *context, UNUSED int events)
{
    const int result = message_reader_fill(&peer.reader, HELPER_CHANNEL_FD, &(struct error){0});

    take_what_has_come();
    if (result < 0 && result != -EAGAIN)
        lose_supervisor();
    dispatch_queued(NULL);
}

int supervisor_tell(cJSON *message)
{
    scoped_json owned = message;

    return message_send(HELPER_CHANNEL_FD, owned, NULL, 0, &(struct error){0});
}

int supervisor_ask(cJSON *request, struct message *ret, struct error *err)
{
    scoped_message unwanted = {0};
    struct message *reply = ret ? ret : &unwanted;

    *reply = (struct message){0};
    if (supervisor_tell(request) == -EMSGSIZE)
        return error_say(err, EINVAL, "the request is longer than the limit of 16 MiB");
    while (!text_equal(reply->type, "reply")) {
        if (message_receive(&peer.reader, HELPER_CHANNEL_FD, -1, reply, err) < 0) {
            lose_supervisor();
            return error_say(err, ECONNRESET, "the supervisor has gone");
        }
        if (!text_equal(reply->type, "reply"))
            take_news(reply);
    }
    timer_start(peer.dispatcher, 0); /* More may have been read along with the reply. */
    if (json_text(reply->body, "error"))
        return error_say(err, (int)json_integer(reply->body, "code", EIO), "%s",
                         json_text(reply->body, "error"));
    return 0;
}

cJSON *supervisor_await_news_of(int64_t call)
{
    timer_start(peer.dispatcher, 0);
    for (struct message message = {0};
         message_receive(&peer.reader, HELPER_CHANNEL_FD, -1, &message, &(struct error){0}) == 0;
         take_news(&message))
        if (json_integer(message.body, "call", 0) == call)
            return take_body(&message);
    lose_supervisor();
    return NULL;
}

static void on_dispatch_due(UNUSED void *context)
{
    take_what_has_come();
    dispatch_queued(NULL);
}

int supervisor_receive_start(cJSON **ret, struct error *err)
{
    scoped_message start = {0};

    if (message_receive(&peer.reader, HELPER_CHANNEL_FD, -1, &start, err) < 0)
        return error_say(err, EINVAL, FRONTEND_PROGRAM " is run by postern, not by hand");
    peer.queued = cJSON_CreateArray();
    *ret = peer.facts = TAKE(start.body);
    return 0;
}

void supervisor_watch(void)
{
    peer.dispatcher = timer_new(uv_default_loop(), on_dispatch_due, NULL);
    peer.watch = watch_new(uv_default_loop(), HELPER_CHANNEL_FD, UV_READABLE, on_readable, NULL);
}

void supervisor_open_session(void)
{
    scoped_message reply = {0};

    if (supervisor_ask(json_typed("open"), &reply, &(struct error){0}) < 0)
        exit(EXIT_NO);
    json_move_all(peer.facts, reply.body);
}

const cJSON *session_facts(void)
{
    return peer.facts;
}

void supervisor_set_next(const char *session)
{
    json_set_text(peer.facts, "next", session);
}

void supervisor_end(int status)
{
    cJSON *end = json_typed("end");

    json_set_integer(end, "status", status);
    json_set_text(end, "next", json_text(peer.facts, "next"));
    supervisor_tell(end);
    peer.listener_count = 0;
}

void notice(const char *format, ...)
{
    scoped_json news = json_typed("notice");
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    json_set_text(news, "text", text);
    dispatch(news);
}

int supervisor_answer(const char *ask, const char *decision, const char *scope, struct error *err)
{
    cJSON *answer = json_typed("ask.answer");

    json_set_text(answer, "ask", ask);
    json_set_text(answer, "decision", decision);
    json_set_text(answer, "scope", scope);
    return supervisor_ask(answer, NULL, err);
}

void supervisor_give_up(const char *ask, const char *reason)
{
    cJSON *message = json_typed("ask.give_up");

    json_set_text(message, "ask", ask);
    json_set_text(message, "reason", reason);
    supervisor_tell(message);
}
