#include "cli/audit/check/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "state/audit_log.h"

enum {
    READ_SIZE = 128 * 1024,
    BATCH_MAX = 512,
};

/* Returns how many it found from *at on, and moves that past them. */
static size_t split(struct buffer *bytes, size_t *at, struct hashed_line lines[BATCH_MAX])
{
    size_t count = 0;

    while (count < BATCH_MAX) {
        char *start = bytes->data + *at, *end = memchr(start, '\n', bytes->length - *at);

        if (!end || end - start > AUDIT_LINE_MAX)
            break;
        *end = '\0';
        lines[count].text = start;
        lines[count++].length = (size_t)(end - start);
        *at += (size_t)(end - start) + 1;
    }
    return count;
}

int lines_read(int fd, line_handler *on_line, void *context, struct error *err)
{
    struct hashed_line lines[BATCH_MAX];
    scoped_buffer bytes = {0};

    while (bytes.length <= AUDIT_LINE_MAX) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(&bytes, READ_SIZE), READ_SIZE));
        size_t at = 0;

        if (got <= 0)
            return got < 0 ? error_set(err, errno, "read the log") : (int)bytes.length;
        buffer_commit(&bytes, (size_t)got);
        for (size_t count; (count = split(&bytes, &at, lines)) > 0;) {
            lines_hash(lines, count);
            for (size_t i = 0; i < count; i++)
                if (!on_line(context, &lines[i]))
                    return 0;
        }
        buffer_consume(&bytes, at);
    }
    return error_say(err, EMSGSIZE, "a line is longer than the limit of %d bytes", AUDIT_LINE_MAX);
}
