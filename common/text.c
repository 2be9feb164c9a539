#include "common/text.h"

#include <stdio.h>
#include <string.h>

#include "common/buffer.h"

char *text_copy(const char *text)
{
    return text ? must_have(strdup(text)) : NULL;
}

char *text_copy_part(const char *text, size_t length)
{
    return must_have(strndup(text, length));
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text;

    return must_have(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? *a == *b && strcmp(a, b) == 0 : a == b;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text), suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_to_number(const char *text, uint64_t most, uint64_t *ret)
{
    uint64_t number = 0;

    if (!*text)
        return false;
    for (; *text; text++)
        if (*text < '0' || *text > '9' || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *text - '0', &number) || number > most)
            return false;
    *ret = number;
    return true;
}

size_t text_drop_returns(char *bytes, size_t length)
{
    size_t kept = 0;

    for (size_t at = 0; at < length; at++)
        if (bytes[at] != '\r' || at + 1 == length || bytes[at + 1] != '\n')
            bytes[kept++] = bytes[at];
    return kept;
}

size_t utf8_decode(const char *bytes, size_t length, uint32_t *ret_code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)bytes;

    if (length == 0)
        return 0;

    const size_t size = at[0] < 0x80 ? 1 : at[0] < 0xc0 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;

    if (size == 0 || size > length || at[0] > 0xf4)
        return 0;

    uint32_t code = size == 1 ? at[0] : at[0] & (0x7fU >> size);

    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    if (code < least[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    if (ret_code)
        *ret_code = code;
    return size;
}

size_t utf8_valid_length(const char *bytes, size_t length)
{
    size_t at = 0;

    while (at < length && bytes[at]) {
        const size_t size = (unsigned char)bytes[at] < 0x80 ? 1 : utf8_decode(bytes + at, length - at, NULL);

        if (size == 0)
            break;
        at += size;
    }
    return at;
}

bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *text, bool keep_lines)
{
    struct buffer safe = {0};
    const size_t length = strlen(text);

    buffer_reserve(&safe, length);
    for (size_t at = 0; at < length;) {
        uint32_t code = (unsigned char)text[at];
        const size_t size = utf8_decode(text + at, length - at, &code);

        if (size > 0 && (!steers_terminal(code) || (keep_lines && (code == '\n' || code == '\t'))))
            buffer_append(&safe, text + at, size);
        else if (code == '\n' || code == '\t' || code == '\r')
            buffer_add(&safe, code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r");
        else
            buffer_printf(&safe, size > 1 ? "\\u%04x" : "\\x%02x", code);
        at += size ? size : 1;
    }
    return buffer_take(&safe);
}

char *text_escape(const char *text)
{
    return escape(text, false);
}

char *text_escape_lines(const char *text)
{
    return escape(text, true);
}

void strings_add_owned(struct strings *list, char *text)
{
    if (!list->items)
        list->items = array_grow(NULL, 0, sizeof(char *));
    list->items = array_grow(list->items, list->count + 1, sizeof(char *));
    list->items[list->count++] = text;
}

void strings_add(struct strings *list, const char *text)
{
    strings_add_owned(list, text_copy(text));
}

void strings_add_all(struct strings *list, const struct strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        strings_add(list, more->items[i]);
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i], text))
            return true;
    return false;
}

char *strings_join(const struct strings *list, const char *separator)
{
    struct buffer joined = {0};

    for (size_t i = 0; i < list->count; i++) {
        buffer_add(&joined, i ? separator : "");
        buffer_add(&joined, list->items[i]);
    }
    return buffer_take(&joined);
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

static void add_quoted(struct buffer *line, const char *word)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%+,-./:=@_";

    if (*word && word[strspn(word, plain)] == '\0') {
        buffer_add(line, word);
        return;
    }
    buffer_add(line, "'");
    for (; *word; word++)
        if (*word == '\'')
            buffer_add(line, "'\\''");
        else
            buffer_append(line, word, 1);
    buffer_add(line, "'");
}

char *shell_quote(const char *const *words)
{
    struct buffer line = {0};

    for (size_t i = 0; words[i]; i++) {
        buffer_add(&line, i ? " " : "");
        add_quoted(&line, words[i]);
    }
    return buffer_take(&line);
}

bool text_is_one_of(const char *word, const char *const *list)
{
    while (*list && !text_equal(word, *list))
        list++;
    return *list;
}
