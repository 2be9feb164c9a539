#include "agent/model/stream.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    EVENT_BYTES_MAX = 4 * REPLY_BYTES_MAX, /* A terminal event may repeat the whole reply, escaped. */
    OTHER_BYTES_MAX = 16 * 1024,
};

static void fail(struct stream *stream, enum failure_kind kind, const char *why)
{
    failure_set(&stream->reply.failure, kind, "%s", why);
    stream->reply.ended = true;
}

/* Every API reports errors this way, with a status of 200. */
static bool is_error(const cJSON *event)
{
    const cJSON *error = json_get(event, "error");

    return cJSON_IsObject(error) || cJSON_IsString(error) || text_equal(json_text(event, "type"), "error");
}

static void read_json(struct stream *stream, const char *text, size_t length)
{
    scoped_json event = NULL;
    struct error err;

    if (json_parse_prose(text, length, &event, &err) < 0)
        fail(stream, FAILURE_TRANSIENT, "the model server sent an event that is not valid JSON");
    else if (is_error(event))
        reply_fail(&stream->reply, event);
    else
        stream->provider->read_event(&stream->reply, event);
}

static void end_event(struct stream *stream)
{
    struct reply *reply = &stream->reply;
    const char *data = buffer_text(&stream->data);
    const size_t blank = strspn(data, " \t\n");

    stream->has_events |= stream->data.length > 0;
    if (data[blank] == '{')
        read_json(stream, data + blank, stream->data.length - blank);
    else if (stream->provider->ends_with_done && text_starts_with(data + blank, "[DONE]"))
        reply->ended = true;
    buffer_truncate(&stream->data, 0);
    if (reply_is_too_large(reply))
        fail(stream, FAILURE_PERMANENT, "the model's reply is past the limit of 4 MiB or 1,024 parts");
}

static void end_line(struct stream *stream)
{
    if (!stream->has_events && text_starts_with(buffer_text(&stream->line), BYTE_ORDER_MARK))
        buffer_consume(&stream->line, strlen(BYTE_ORDER_MARK));

    const char *line = buffer_text(&stream->line);
    const size_t length = stream->line.length, room = OTHER_BYTES_MAX - stream->other.length;

    if (length == 0) {
        end_event(stream);
    } else if (text_starts_with(line, "data:")) {
        buffer_append(&stream->data, line + strlen("data:"), length - strlen("data:"));
        buffer_add(&stream->data, "\n");
    } else if (line[0] != ':' && !text_starts_with(line, "event:")) {
        buffer_append(&stream->other, line, length < room ? length : room);
    }
    buffer_truncate(&stream->line, 0);
}

static void finish_if_whole(struct stream *stream)
{
    if (stream->reply.ended && stream->reply.failure.kind == FAILURE_NONE)
        stream->provider->finish(&stream->reply);
}

void stream_feed(struct stream *stream, const char *bytes, size_t length)
{
    for (size_t at = 0, start; at < length && !stream->reply.ended; at++) {
        const bool completes_return = stream->after_return && bytes[at] == '\n';

        stream->after_return = false;
        if (completes_return)
            continue;
        for (start = at; at < length && bytes[at] != '\n' && bytes[at] != '\r';)
            at++;
        buffer_append(&stream->line, bytes + start, at - start);
        if (stream->line.length + stream->data.length > EVENT_BYTES_MAX) {
            fail(stream, FAILURE_PERMANENT, "the model server sent an event past the limit of 16 MiB");
        } else if (at < length) {
            stream->after_return = bytes[at] == '\r';
            end_line(stream);
            finish_if_whole(stream);
        }
    }
}

static void explain_other_body(struct stream *stream)
{
    scoped_json body = NULL;
    struct error err;

    if (json_parse_prose(stream->other.data, stream->other.length, &body, &err) == 0 &&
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
    if (!stream->has_events && stream->other.length > 0)
        explain_other_body(stream);
    else if (!stream->reply.may_end)
        fail(stream, FAILURE_TRANSIENT, "the model's reply broke off");
    stream->reply.ended = true;
    finish_if_whole(stream);
}

void stream_free(struct stream *stream)
{
    reply_free(&stream->reply);
    buffer_free(&stream->line);
    buffer_free(&stream->data);
    buffer_free(&stream->other);
    stream->after_return = stream->has_events = false;
}
