#include "agent/model/stream.h"

#include <errno.h>
#include <string.h>

#include "common/json_exact.h"

static void fail(struct stream *stream, enum failure_kind kind, const char *why)
{
    failure_set(&stream->reply.failure, kind, "%s", why);
    stream->reply.ended = true;
}

/* Every API reports errors this way, with a status of 200. Some servers put an empty one in each event. */
static bool is_error(const cJSON *event)
{
    const cJSON *error = json_get(event, "error"), *member;

    cJSON_ArrayForEach(member, error)
        if (!text_is_blank(cJSON_GetStringValue(member)) || member->valuedouble != 0 || member->child)
            return true;
    return !text_is_blank(cJSON_GetStringValue(error)) || text_equal(json_text(event, "type"), "error");
}

static void read_json(struct stream *stream, const char *text, size_t length)
{
    scoped_json event = NULL;
    struct error err;
    const int parsed = json_parse_exact(json_parse_prose, text, length, &event, &err);

    if (parsed == -E2BIG)
        fail(stream, FAILURE_PERMANENT, "the model server sent an event past the limit of 250,000 values");
    else if (parsed < 0)
        fail(stream, FAILURE_TRANSIENT, "the model server sent an event that is not valid JSON");
    else if (is_error(event))
        reply_fail(&stream->reply, event);
    else
        stream->provider->read_event(&stream->reply, event);
}

static void end_event(struct stream *stream)
{
    struct reply *reply = &stream->reply;
    const char *data = buffer_text(&stream->events.data);
    const size_t blank = strspn(data, " \t\n");

    if (data[blank] == '{')
        read_json(stream, data + blank, stream->events.data.length - blank);
    else if (stream->provider->ends_with_done && text_starts_with(data + blank, "[DONE]"))
        reply->ended = true;
    if (reply_is_too_large(reply))
        fail(stream, FAILURE_PERMANENT, "the model's reply is past the limit of 4 MiB or 1,024 parts");
}

static void finish_if_whole(struct stream *stream)
{
    if (stream->reply.ended && stream->reply.failure.kind == FAILURE_NONE)
        stream->provider->finish(&stream->reply);
}

void stream_feed(struct stream *stream, const char *bytes, size_t length)
{
    for (int found; !stream->reply.ended && (found = event_stream_next(&stream->events, &bytes, &length));) {
        if (found < 0)
            fail(stream, FAILURE_PERMANENT, "the model server sent an event past the limit of 16 MiB");
        else
            end_event(stream);
        finish_if_whole(stream);
    }
}

static void explain_other_body(struct stream *stream)
{
    scoped_json body = NULL;
    struct error err;

    if (json_parse_prose(stream->events.other.data, stream->events.other.length, &body, &err) == 0 &&
        is_error(cJSON_IsArray(body) ? body->child : body))
        reply_fail(&stream->reply, body);
    else
        fail(stream, FAILURE_PERMANENT, "the model server sent no stream of events; check the base URL");
}

void stream_end(struct stream *stream)
{
    stream_feed(stream, "\n\n\n", 3); /* The last event may lack its blank line. */
    if (stream->reply.ended)
        return;
    if (!stream->events.has_events && stream->events.other.length > 0)
        explain_other_body(stream);
    else if (!stream->reply.may_end)
        fail(stream, FAILURE_TRANSIENT, "the model's reply broke off");
    stream->reply.ended = true;
    finish_if_whole(stream);
}

void stream_free(struct stream *stream)
{
    reply_free(&stream->reply);
    event_stream_free(&stream->events);
}
