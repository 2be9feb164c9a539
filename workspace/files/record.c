#include "workspace/files/record.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '%';
}

void bytes_encode(struct buffer *into, const char *bytes)
{
    while (*bytes) {
        size_t plain = 0;

        while (is_plain(bytes[plain]))
            plain++;
        buffer_append(into, bytes, plain);
        bytes += plain;
        if (*bytes)
            buffer_printf(into, "%%%02X", (unsigned char)*bytes++);
    }
}

char *bytes_decode(char *text)
{
    char *to = text;

    for (const char *from = text; *from; from++) {
        if (from[0] == '%' && from[1] && from[2]) {
            *to++ = (char)strtol((const char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return text;
}

static cJSON *json_from_bytes(const char *bytes)
{
    scoped_buffer text = {0};

    bytes_encode(&text, bytes);
    return cJSON_CreateString(buffer_text(&text));
}

void json_set_bytes(cJSON *object, const char *key, const char *bytes)
{
    json_set(object, key, bytes ? json_from_bytes(bytes) : NULL);
}

char *json_bytes(const cJSON *object, const char *key)
{
    char *text = text_copy(json_text(object, key));

    return text ? bytes_decode(text) : NULL;
}

void json_set_paths(cJSON *object, const char *key, const struct strings *paths)
{
    cJSON *list = cJSON_CreateArray();

    for (size_t i = 0; i < paths->count; i++)
        cJSON_AddItemToArray(list, json_from_bytes(paths->items[i]));
    json_set(object, key, list);
}

void json_get_paths(const cJSON *object, const char *key, struct strings *into)
{
    const size_t first = into->count;

    json_get_strings(object, key, into);
    for (size_t i = first; i < into->count; i++)
        bytes_decode(into->items[i]);
}
