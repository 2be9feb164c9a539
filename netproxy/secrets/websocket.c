#include "netproxy/secrets/websocket.h"

#include <endian.h>
#include <sys/param.h>

#include "netproxy/wire/wire.h"

enum {
    FINAL = 0x80,
    EXTENSION_BITS = 0x70,
    CONTROL = 0x08,
    OPCODE_BITS = 0x0f,
    MASKED = 0x80,
    LENGTH_IN_2 = 126,
    LENGTH_IN_8 = 127,
};

static void write_frame(uint8_t first, const struct buffer *payload, struct buffer *out)
{
    const uint64_t length = payload->length, big_endian = htobe64(length);
    const size_t extra = length < LENGTH_IN_2 ? 0 : length <= UINT16_MAX ? 2 : 8;

    buffer_append(out, (uint8_t[]){first, extra == 0 ? length : extra == 2 ? LENGTH_IN_2 : LENGTH_IN_8}, 2);
    buffer_append(out, (const char *)&big_endian + sizeof big_endian - extra, extra);
    buffer_append(out, buffer_text(payload), length);
}

/* It may come in the middle of a message, and can't grow. */
static void pass_control(const struct concealer *concealer, const uint8_t *frame, struct buffer *out)
{
    struct concealer own = *concealer;

    own.held = (struct buffer){0};
    own.keeps_length = true;
    buffer_append(out, frame, 2);
    concealer_feed(&own, (const char *)frame + 2, frame[1], out);
    concealer_finish(&own, out);
    buffer_free(&own.held);
}

/* Consumes the head of a data frame, or a whole control frame. */
static enum wire_result read_head(struct websocket_filter *filter, const struct concealer *concealer,
                                  const uint8_t **at, const uint8_t *end, struct buffer *out)
{
    const uint8_t *frame = *at;

    if (end - frame < 2)
        return WIRE_INCOMPLETE;

    const bool is_control = frame[0] & CONTROL;
    const int extra = frame[1] == LENGTH_IN_2 ? 2 : frame[1] == LENGTH_IN_8 ? 8 : 0;
    const int size = 2 + (is_control ? frame[1] : extra);

    if (frame[0] & EXTENSION_BITS || frame[1] & MASKED || (is_control && extra > 0))
        return WIRE_MALFORMED;
    if (end - frame < size)
        return WIRE_INCOMPLETE;
    *at += size;
    if (is_control) {
        pass_control(concealer, frame, out);
        return WIRE_COMPLETE;
    }
    filter->left = extra ? 0 : frame[1];
    for (int i = 0; i < extra; i++)
        filter->left = filter->left << 8 | frame[2 + i];
    filter->opcode |= frame[0] & OPCODE_BITS;
    filter->ends_message = frame[0] & FINAL;
    return WIRE_COMPLETE;
}

static void pass_data(struct websocket_filter *filter, struct concealer *concealer, const uint8_t *bytes,
                      size_t length, struct buffer *out)
{
    scoped_buffer payload = {0};
    const bool is_last = (filter->left -= length) == 0 && filter->ends_message;

    concealer_feed(concealer, (const char *)bytes, length, &payload);
    if (is_last)
        concealer_finish(concealer, &payload);
    if (payload.length == 0 && !is_last)
        return;
    write_frame(filter->opcode | (is_last ? FINAL : 0), &payload, out);
    filter->opcode = 0;
    filter->ends_message &= !is_last;
}

bool websocket_filter_feed(struct websocket_filter *filter, struct concealer *concealer, struct buffer *in,
                           struct buffer *out)
{
    const uint8_t *start = (const uint8_t *)buffer_text(in), *at = start, *end = start + in->length;
    enum wire_result result = WIRE_COMPLETE;

    while (at < end && (filter->left > 0 || (result = read_head(filter, concealer, &at, end, out)) > 0)) {
        const size_t length = MIN(filter->left, (size_t)(end - at));

        pass_data(filter, concealer, at, length, out);
        at += length;
    }
    buffer_consume(in, (size_t)(at - start));
    return result != WIRE_MALFORMED;
}
