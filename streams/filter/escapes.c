#include "streams/filter/escapes.h"

#include <string.h>
#include <sys/param.h>

#include "common/text.h"

enum {
    ENQ = 0x05, /* The terminal would type its answerback. */
    BEL = 0x07,
    CAN = 0x18, /* Outside a sequence its one use is to start a ZMODEM transfer. */
    SUB = 0x1a,
    ESC = 0x1b,
    DEL = 0x7f,
    C1_LEAD = 0xc2,
    SEQUENCE_BYTES_MAX = 256,
    STRING_BYTES_MAX = 16 * 1024 * 1024, /* A picture can be large. */
};

/* Titles, colours, the current folder, links, progress, the pointer's shape, and a shell's prompt marks. */
static const char *const harmless_commands[] = {"0",   "1",   "2",   "4",   "5",   "7",   "8",   "10",
                                                "11",  "12",  "17",  "19",  "22",  "104", "105", "110",
                                                "111", "112", "117", "119", "133", NULL};

static bool is_harmless_string(const char *string)
{
    const char *body = string + 1;

    if (string[0] == ']') {
        scoped_text command = text_copy_part(body, strcspn(body, ";"));

        return text_is_one_of(command, harmless_commands) || text_starts_with(body, "9;4;");
    }
    /* Some terminals type a question's own text back, so it may hold next to nothing. */
    return string[0] == 'P' &&
           (body[strspn(body, "0123456789;")] == 'q' || /* A sixel picture. */
            (text_starts_with(body, "$q") && strlen(body) <= 4) ||
            (text_starts_with(body, "+q") && !body[2 + strspn(body + 2, "0123456789abcdefABCDEF;")]));
}

/* These print, or write the screen to a file; type the title back; or leave UTF-8. */
static bool is_harmless_sequence(const char *sequence, size_t length)
{
    const unsigned long first = strtoul(sequence + 1, NULL, 10);
    const char last = sequence[length - 1];

    if (sequence[0] == '[')
        return last != 'i' && !(last == 't' && (first == 20 || first == 21));
    return sequence[0] != '%' || text_equal(sequence, "%G");
}

static void begin(struct escapes *escapes)
{
    escapes->state = IN_ESCAPE;
    escapes->is_spoiled = false;
    buffer_truncate(&escapes->sequence, 0);
}

static void keep(struct escapes *escapes, unsigned char byte, size_t limit)
{
    escapes->is_spoiled |= escapes->sequence.length >= limit;
    if (!escapes->is_spoiled)
        buffer_append(&escapes->sequence, &byte, 1);
}

/* `terminator` is NULL unless it is a string. */
static void finish(struct escapes *escapes, const char *terminator, struct buffer *into)
{
    const struct buffer *sequence = &escapes->sequence;

    escapes->state = IN_TEXT;
    if (escapes->is_spoiled ||
        !(terminator ? is_harmless_string(sequence->data) &&
                           utf8_valid_length(sequence->data, sequence->length) == sequence->length
                     : is_harmless_sequence(sequence->data, sequence->length)))
        return;
    buffer_add(into, "\033");
    buffer_append(into, sequence->data, sequence->length);
    buffer_add(into, terminator ? terminator : "");
}

static void take_in_sequence(struct escapes *escapes, unsigned char byte, struct buffer *into)
{
    const bool is_first = escapes->sequence.length == 0;

    escapes->is_spoiled |= byte > DEL;
    keep(escapes, byte, SEQUENCE_BYTES_MAX);
    if (is_first && strchr("]PX^_", byte))
        escapes->state = IN_STRING;
    else if (is_first && byte == '[')
        escapes->state = IN_CONTROL_SEQUENCE;
    else if (byte >= (escapes->state == IN_ESCAPE ? '0' : '@'))
        finish(escapes, NULL, into);
}

static void take(struct escapes *escapes, unsigned char byte, struct buffer *into)
{
    if (escapes->state == AT_STRING_END && byte == '\\') {
        finish(escapes, "\033\\", into);
        return;
    }
    if (escapes->state == AT_STRING_END)
        begin(escapes);
    if (byte == ESC && escapes->state == IN_STRING)
        escapes->state = AT_STRING_END;
    else if (byte == ESC)
        begin(escapes);
    else if (byte == CAN || byte == SUB)
        escapes->state = IN_TEXT;
    else if (escapes->state == IN_STRING && byte == BEL && escapes->sequence.data[0] == ']')
        finish(escapes, "\a", into);
    else if (escapes->state == IN_STRING && byte >= ' ')
        keep(escapes, byte, STRING_BYTES_MAX);
    else if (escapes->state == IN_STRING || byte == ENQ || (byte == DEL && escapes->state != IN_TEXT))
        return;
    else if (escapes->state == IN_TEXT ||
             byte < ' ') /* A control character acts at once, even in a sequence. */
        buffer_append(into, &byte, 1);
    else
        take_in_sequence(escapes, byte, into);
}

/* An 8-bit control, bare or in UTF-8, is short for ESC and a letter. */
static void decode(struct escapes *escapes, unsigned char byte, struct buffer *into)
{
    const bool is_continuation = (byte & 0xc0) == 0x80;
    const bool is_control =
        is_continuation && byte < 0xa0 && (escapes->holds_lead || !escapes->continuations);

    /* A lead byte without the rest of its character is dropped, or it could join a later byte. */
    if (escapes->holds_lead && is_continuation && !is_control)
        take(escapes, C1_LEAD, into);
    /* A bare one is more often a stray byte, which must not swallow the text after it. */
    if (is_control && escapes->holds_lead) {
        take(escapes, ESC, into);
        take(escapes, byte - 0x40, into);
    } else if (!is_control && byte != C1_LEAD) {
        take(escapes, byte, into);
    }
    escapes->holds_lead = byte == C1_LEAD;
    escapes->continuations = is_continuation ? escapes->continuations - (escapes->continuations > 0)
                             : byte >= 0xf0  ? 3
                             : byte >= 0xe0  ? 2
                                             : byte >= 0xc0;
}

/* The length of the whole character or colour at `at`, if it passes as it is; otherwise 0. */
static size_t plain_length(const unsigned char *at, size_t left)
{
    size_t length = 1;

    if ((*at >= ' ' && *at < DEL) || *at == '\n' || *at == '\r' || *at == '\t')
        return 1;
    if (*at == ESC && left > 2 && at[1] == '[') {
        for (length = 2;
             length < MIN(left - 1, SEQUENCE_BYTES_MAX - 1) && at[length] >= '0' && at[length] <= ';';)
            length++;
        return at[length] == 'm' ? length + 1 : 0;
    }

    const size_t wanted = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;

    while (*at > C1_LEAD && length < MIN(wanted, left) && (at[length] & 0xc0) == 0x80)
        length++;
    return length == wanted ? length : 0;
}

void escapes_filter(struct escapes *escapes, const char *bytes, size_t length, struct buffer *into)
{
    for (const unsigned char *at = (const unsigned char *)bytes, *end = at + length; at < end;) {
        const unsigned char *start = at;

        if (escapes->state == IN_TEXT && !escapes->continuations)
            for (size_t plain; at < end && (plain = plain_length(at, (size_t)(end - at)));)
                at += plain;
        if (at > start)
            buffer_append(into, start, (size_t)(at - start));
        else
            decode(escapes, *at++, into);
    }
}
