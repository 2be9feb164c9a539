#include "netproxy/secrets/body.h"

#include <sys/param.h>

enum {
    UNCLEARED_MAX = 16 * 1024 * 1024
};

static void conceal(struct body_filter *filter, const char *bytes, size_t length, bool is_last,
                    struct buffer *out)
{
    filter->concealer->keeps_length = filter->keeps_length;
    concealer_feed(filter->concealer, bytes, length, out);
    if (is_last)
        concealer_finish(filter->concealer, out);
}

/* Coded bytes pass as they came, once the concealer has let go of all that they stand for. */
static bool pass_cleared(struct body_filter *filter, const char *bytes, size_t length, size_t decoded,
                         struct buffer *out)
{
    const size_t held = filter->concealer->held.length;
    const size_t cleared = held > decoded ? 0 : filter->uncleared.length + (held == 0 ? length : 0);

    if (filter->concealer->has_replaced)
        return false;
    buffer_append(&filter->uncleared, bytes, length);
    buffer_append(out, filter->uncleared.data, cleared);
    buffer_consume(&filter->uncleared, cleared);
    return filter->uncleared.length <= UNCLEARED_MAX;
}

bool body_filter_feed(struct body_filter *filter, const char *bytes, size_t length, bool is_last,
                      struct buffer *out)
{
    scoped_buffer decoded = {0};
    scoped_buffer concealed = {0};

    if (filter->coding == CODING_NONE) {
        conceal(filter, bytes, length, is_last, out);
        return true;
    }
    if (!inflater_feed(&filter->inflater, bytes, length, &decoded) || (is_last && filter->inflater.is_midway))
        return false;
    filter->concealer->has_replaced = false;
    conceal(filter, buffer_text(&decoded), decoded.length, is_last, &concealed);
    if (filter->keeps_length)
        return pass_cleared(filter, bytes, length, decoded.length, out);
    if (concealed.length > 0 || is_last)
        deflater_feed(&filter->deflater, filter->coding, &concealed, is_last, out);
    return true;
}

void body_filter_free(struct body_filter *filter)
{
    inflater_free(&filter->inflater);
    deflater_free(&filter->deflater);
    buffer_free(&filter->uncleared);
}

bool body_is_clean(struct concealer *concealer, enum coding coding, const struct buffer *body)
{
    SCOPED(body_filter_free) struct body_filter filter = {concealer, coding, .keeps_length = true};
    scoped_buffer out = {0};
    bool is_clean = true;

    for (size_t at = 0, length; is_clean && at < body->length; at += length) {
        length = MIN(body->length - at, CODING_SLICE);
        concealer->has_replaced = false;
        is_clean = body_filter_feed(&filter, body->data + at, length, at + length == body->length, &out) &&
                   !concealer->has_replaced;
        buffer_truncate(&out, 0);
    }
    buffer_truncate(&concealer->held, 0);
    return is_clean;
}

bool body_decode(enum coding coding, const struct buffer *body, size_t limit, struct buffer *out)
{
    SCOPED(inflater_free) struct inflater inflater = {0};

    if (coding == CODING_NONE)
        buffer_append(out, buffer_text(body), body->length);
    for (size_t at = 0; coding != CODING_NONE && at < body->length; at += CODING_SLICE)
        if (!inflater_feed(&inflater, body->data + at, MIN(body->length - at, CODING_SLICE), out) ||
            out->length > limit)
            return false;
    return !inflater.is_midway && out->length <= limit;
}
