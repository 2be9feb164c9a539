#include "common/json_exact.h"

#include <errno.h>
#include <string.h>

#include "common/buffer.h"

#define DIGITS "0123456789"

enum {
    EXACT_DIGITS_MAX = 15
};

/* The text of each number in order, or NULL for one that a double holds. */
struct numbers {
    char **texts;
    size_t count, used;
};

static void numbers_free(struct numbers *numbers)
{
    for (size_t i = 0; i < numbers->count; i++)
        free(numbers->texts[i]);
    free(numbers->texts);
}

/* The offset of the quote that ends the string which starts at `at`, or of the last byte. */
static size_t string_end(const char *text, size_t at, size_t length)
{
    for (at++; at < length && text[at] != '"'; at++)
        at += text[at] == '\\';
    return at < length ? at : length - 1;
}

/* cJSON also takes 01 and 1., which must not be passed on as they are. */
static bool is_well_formed(const char *number, size_t length)
{
    const char *at = number + (*number == '-');
    size_t digits = strspn(at, DIGITS);

    if (digits == 0 || (*at == '0' && digits > 1))
        return false;
    at += digits;
    if (*at == '.' && (digits = strspn(at + 1, DIGITS)) > 0)
        at += 1 + digits;
    if (*at == 'e' || *at == 'E') {
        at += 1 + (at[1] == '-' || at[1] == '+');
        if ((digits = strspn(at, DIGITS)) == 0)
            return false;
        at += digits;
    }
    return at == number + length;
}

/* Returns the number's length. One that is kept as text gives way to a 0, as cJSON refuses long ones. */
static size_t take_number(char *number, struct numbers *numbers)
{
    const size_t length = strspn(number, DIGITS "+-.eE");
    char **text = ARRAY_APPEND(numbers->texts, numbers->count);

    if ((length > EXACT_DIGITS_MAX || strspn(number, "-" DIGITS) < length) &&
        is_well_formed(number, length)) {
        *text = text_copy_part(number, length);
        memset(number, ' ', length);
        *number = '0';
    }
    return length;
}

static void restore_numbers(cJSON *value, struct numbers *numbers)
{
    if (cJSON_IsNumber(value) && numbers->texts && numbers->used < numbers->count &&
        (value->valuestring = TAKE(numbers->texts[numbers->used])))
        value->type = cJSON_Raw;
    numbers->used += cJSON_IsNumber(value) || cJSON_IsRaw(value);
    for (cJSON *child = value->child; child; child = child->next)
        restore_numbers(child, numbers);
}

int json_parse_exact(json_parser *parse, const char *text, size_t length, cJSON **ret, struct error *err)
{
    SCOPED(numbers_free) struct numbers numbers = {0};
    scoped_buffer copy = {0};
    size_t values = 0;

    buffer_append(&copy, text, length);
    for (size_t at = 0; at < length; at++) {
        const char byte = copy.data[at];

        values += byte == ',' || byte == '[' || byte == '{';
        if (values > JSON_VALUES_MAX || numbers.count > JSON_VALUES_MAX)
            return error_say(err, E2BIG, "JSON past the limit of 250,000 values");
        if (byte == '"')
            at = string_end(copy.data, at, length);
        else if (byte == '-' || (byte >= '0' && byte <= '9'))
            at += take_number(copy.data + at, &numbers) - 1;
    }
    if (parse(buffer_text(&copy), length, ret, err) < 0)
        return error_result(err);
    restore_numbers(*ret, &numbers);
    return 0;
}

int json_parse_outline(const char *text, size_t length, int levels, cJSON **ret, struct error *err)
{
    scoped_buffer outline = {0};
    int64_t depth = 0;

    for (size_t at = 0, end; at < length; at = end + 1) {
        end = text[at] == '"' ? string_end(text, at, length) : at;
        depth -= text[at] == ']' || text[at] == '}';
        if (depth <= levels)
            buffer_append(&outline, text + at, end + 1 - at);
        depth += text[at] == '[' || text[at] == '{';
    }
    return json_parse_exact(json_parse_prose, buffer_text(&outline), outline.length, ret, err);
}

bool json_as_number(const cJSON *value, long double *ret)
{
    if (!value || (!cJSON_IsNumber(value) && !cJSON_IsRaw(value)))
        return false;
    if (ret)
        *ret = cJSON_IsRaw(value) ? strtold(value->valuestring, NULL) : value->valuedouble;
    return true;
}
