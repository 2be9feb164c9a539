/* Mending text that is not valid, for text.h and json.h. The supervisor refuses such text instead. */
#include <string.h>

#include "common/buffer.h"
#include "common/json.h"
#include "common/json_escape.h"

char *utf8_repair(const char *bytes, size_t length)
{
    struct buffer repaired = {0};

    for (size_t at = 0; at < length; at++) {
        const size_t valid = utf8_valid_length(bytes + at, length - at);

        buffer_append(&repaired, bytes + at, valid);
        at += valid;
        if (at < length)
            buffer_add(&repaired, "\xef\xbf\xbd");
    }
    return buffer_take(&repaired);
}

int json_parse_prose(const char *text, size_t length, cJSON **ret, struct error *err)
{
    scoped_text clean = utf8_repair(text, length);

    length = strlen(clean);
    for (size_t at = 0; at < length; at++) {
        if (clean[at] != '\\')
            continue;

        const long unit = json_escaped_unit(clean, at, length);

        if (unit >> 10 == 0xd800 >> 10 && json_escaped_unit(clean, at + 6, length) >> 10 == 0xdc00 >> 10)
            at += 6;
        else if (unit == 0 || (unit >= 0xd800 && unit <= 0xdfff))
            memmove(clean + at + 2, (char[]){'f', 'f', 'f', 'd'}, 4);
        at++;
    }
    return json_parse(clean, length, ret, err);
}
