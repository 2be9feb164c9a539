#include "frontend/tools/output.h"

#include <inttypes.h>

#include "common/text.h"

enum {
    HALF = OUTPUT_MAX / 2 - 32, /* The rest is for the line between the halves. */
    REPLACEMENT_SIZE = 3,
};

void output_add(struct output *output, const char *bytes, size_t length)
{
    const size_t room = OUTPUT_MAX - output->head.length;
    const size_t for_tail = length < OUTPUT_MAX ? length : OUTPUT_MAX;

    output->total += length;
    buffer_append(&output->head, bytes, length < room ? length : room);
    buffer_append(&output->tail, bytes + length - for_tail, for_tail);
    if (output->tail.length > 2 * OUTPUT_MAX)
        buffer_consume(&output->tail, output->tail.length - OUTPUT_MAX);
}

/* Passes the character at *at, and returns how long it is once it is repaired. */
static size_t pass_character(const struct buffer *bytes, size_t *at)
{
    const size_t size = bytes->data[*at] ? utf8_decode(bytes->data + *at, bytes->length - *at, NULL) : 0;

    *at += size ? size : 1;
    return size ? size : REPLACEMENT_SIZE;
}

/* Where the longest start ends that is at most `budget` long once it is repaired. */
static size_t start_within(const struct buffer *bytes, size_t budget)
{
    size_t end = 0;

    for (size_t at = 0, used = 0; at < bytes->length && (used += pass_character(bytes, &at)) <= budget;)
        end = at;
    return end;
}

/* Where the longest such end starts. */
static size_t end_within(const struct buffer *bytes, size_t budget)
{
    size_t left = 0, start = 0;

    for (size_t at = 0; at < bytes->length;)
        left += pass_character(bytes, &at);
    while (left > budget)
        left -= pass_character(bytes, &start);
    return start;
}

static void add_repaired(struct buffer *into, const char *bytes, size_t length)
{
    scoped_text text = utf8_repair(bytes, length);

    buffer_add(into, text);
}

void output_take(struct output *output, struct buffer *into)
{
    if (start_within(&output->head, OUTPUT_MAX) == output->total) {
        add_repaired(into, buffer_text(&output->head), output->head.length);
    } else {
        const size_t head = start_within(&output->head, HALF);
        const size_t tail = output->tail.length - end_within(&output->tail, HALF);

        add_repaired(into, output->head.data, head);
        buffer_printf(into, "\n[%" PRIu64 " bytes left out]\n", output->total - head - tail);
        add_repaired(into, output->tail.data + output->tail.length - tail, tail);
    }
    output_free(output);
}

void output_free(struct output *output)
{
    buffer_free(&output->head);
    buffer_free(&output->tail);
    output->total = 0;
}
