#include "netproxy/wire/url.h"

#include <ctype.h>
#include <string.h>

#include "common/buffer.h"

char *url_escape(const char *text)
{
    scoped_buffer escaped = {0};

    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_printf(&escaped, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
    return text_copy(buffer_text(&escaped));
}

static char *unescape(const char *text)
{
    char *plain = must_allocate(strlen(text) + 1, 1);

    for (char *to = plain; *text; to++) {
        const bool is_escape =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);

        *to = (char)(is_escape      ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16)
                     : *text == '+' ? ' '
                                    : *text);
        text += is_escape ? 3 : 1;
    }
    return plain;
}

cJSON *form_parse(const char *text)
{
    scoped_text copy = text_copy(text);
    cJSON *fields = cJSON_CreateObject();

    for (char *rest = copy, *field; (field = strsep(&rest, "&"));) {
        scoped_text name = unescape(strsep(&field, "="));
        scoped_text value = field ? unescape(field) : NULL;

        json_set_text(fields, name, value);
    }
    return fields;
}

char *form_print(const cJSON *fields)
{
    scoped_buffer text = {0};
    const cJSON *field;

    cJSON_ArrayForEach(field, fields) {
        scoped_text name = url_escape(field->string);
        scoped_text value = url_escape(cJSON_IsString(field) ? field->valuestring : "");

        buffer_printf(&text, "%s%s=%s", text.length ? "&" : "", name, value);
    }
    return text_copy(buffer_text(&text));
}
