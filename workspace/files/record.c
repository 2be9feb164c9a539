#include "workspace/files/record.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/random.h"
#include "workspace/files/paths.h"

enum {
    RECORD_BYTES_MAX = 256 * 1024 * 1024
};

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

int file_publish(int dir, const char *path, const void *bytes, size_t length)
{
    char suffix[9];

    random_hex(suffix, sizeof suffix);

    scoped_text draft = text_format("%s.%s", path, suffix);
    scoped_fd fd = or_errno(openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    int result = fd < 0 ? fd : fd_write_all(fd, bytes, length);

    if (result == 0)
        result = or_errno(renameat(dir, draft, dir, path));
    if (result < 0)
        unlinkat(dir, draft, 0);
    return result;
}

int record_write(int dir, const char *path, const cJSON *record)
{
    scoped_text text = json_print(record);

    return file_publish(dir, path, text, strlen(text));
}

int record_read(int dir, const char *path, int newest, cJSON **ret, struct error *err)
{
    scoped_buffer text = {0};
    scoped_json record = NULL;

    if (file_read(dir, path, RECORD_BYTES_MAX, &text, err) < 0)
        return error_result(err);
    if (json_parse(buffer_text(&text), text.length, &record, err) < 0 ||
        json_integer(record, "version", 0) < 1)
        return error_say(err, EBADMSG, "%s is damaged", path);
    if (json_integer(record, "version", 0) > newest)
        return error_say(err, ENOTSUP, "%s was written by a newer Postern; use that one", path);
    *ret = TAKE(record);
    return 0;
}
