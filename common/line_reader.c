#include "common/line_reader.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024
};

int line_reader_next(struct line_reader *reader, char **ret_line, size_t *ret_length, struct error *err)
{
    struct buffer *bytes = &reader->bytes;

    for (;;) {
        char *newline = reader->searched < bytes->length
                            ? memchr(bytes->data + reader->searched, '\n', bytes->length - reader->searched)
                            : NULL;
        const size_t end = newline ? (size_t)(newline - bytes->data) : bytes->length;

        if (end - reader->taken > reader->limit)
            return error_say(err, EMSGSIZE, "a line is longer than the limit of %zu bytes", reader->limit);
        if (newline) {
            *newline = '\0';
            *ret_line = bytes->data + reader->taken;
            *ret_length = end - reader->taken;
            reader->taken = reader->searched = end + 1;
            return 1;
        }
        buffer_consume(bytes, reader->taken);
        reader->taken = 0;
        reader->searched = bytes->length;

        const ssize_t got = read(reader->fd, buffer_reserve(bytes, READ_SIZE), READ_SIZE);

        if (got > 0)
            buffer_commit(bytes, (size_t)got);
        else if (got == 0 || errno == EAGAIN)
            return 0;
        else if (errno != EINTR)
            return error_set(err, errno, "read a line");
    }
}

size_t line_reader_leftover(const struct line_reader *reader)
{
    return reader->bytes.length - reader->taken;
}

void line_reader_free(struct line_reader *reader)
{
    buffer_free(&reader->bytes);
    reader->taken = reader->searched = 0;
}
