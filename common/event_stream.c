#include "common/event_stream.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    OTHER_BYTES_MAX = 16 * 1024
};

/* NULL if the line is not that field. */
static const char *field_value(const char *line, const char *name)
{
    const char *value = text_starts_with(line, name) ? line + strlen(name) : NULL;

    return value && *value == ' ' ? value + 1 : value;
}

static void end_line(struct event_stream *stream)
{
    if (!stream->has_events && text_starts_with(buffer_text(&stream->line), BYTE_ORDER_MARK))
        buffer_consume(&stream->line, strlen(BYTE_ORDER_MARK));

    const char *line = buffer_text(&stream->line), *value;
    const size_t length = stream->line.length, room = OTHER_BYTES_MAX - stream->other.length;

    if (length == 0) {
        stream->data_is_whole = stream->data.length > 0;
        stream->has_events |= stream->data_is_whole;
    } else if ((value = field_value(line, "data:"))) {
        buffer_append(&stream->data, value, length - (size_t)(value - line));
        buffer_add(&stream->data, "\n");
    } else if ((value = field_value(line, "id:"))) {
        buffer_truncate(&stream->id, 0);
        buffer_add(&stream->id, value);
    } else if ((value = field_value(line, "retry:"))) {
        text_to_number(value, UINT32_MAX, &stream->retry_ms);
    } else if (line[0] != ':' && !field_value(line, "event:")) {
        buffer_append(&stream->other, line, length < room ? length : room);
    }
    buffer_truncate(&stream->line, 0);
}

int event_stream_next(struct event_stream *stream, const char **bytes, size_t *length)
{
    if (stream->data_is_whole)
        buffer_truncate(&stream->data, 0);
    for (stream->data_is_whole = false; *length > 0 && !stream->data_is_whole;) {
        const bool completes_return = stream->after_return && **bytes == '\n';
        size_t taken = 0;

        while (taken < *length && (*bytes)[taken] != '\n' && (*bytes)[taken] != '\r')
            taken++;
        if (stream->line.length + stream->data.length + taken > EVENT_BYTES_MAX)
            return -EMSGSIZE;
        buffer_append(&stream->line, *bytes, taken);
        stream->after_return = taken < *length && (*bytes)[taken] == '\r';
        if (taken < *length && !completes_return)
            end_line(stream);
        taken += taken < *length;
        *bytes += taken;
        *length -= taken;
    }
    return stream->data_is_whole;
}

void event_stream_restart(struct event_stream *stream)
{
    const struct event_stream kept = {.id = stream->id, .retry_ms = stream->retry_ms};

    stream->id = (struct buffer){0};
    event_stream_free(stream);
    *stream = kept;
}

void event_stream_free(struct event_stream *stream)
{
    buffer_free(&stream->data);
    buffer_free(&stream->id);
    buffer_free(&stream->other);
    buffer_free(&stream->line);
    *stream = (struct event_stream){0};
}
