#include "cli/audit/check/lines.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/line_reader.h"
#include "state/audit_log.h"

int lines_read(int fd, line_handler *on_line, void *context, struct error *err)
{
    SCOPED(line_reader_free) struct line_reader reader = {.fd = fd, .limit = AUDIT_LINE_MAX};
    struct hashed_line line;
    char *text;
    int result;

    while ((result = line_reader_next(&reader, &text, &line.length, err)) > 0) {
        line.text = text;
        digest_hex(text, line.length, line.hash);
        if (!on_line(context, &line))
            return 0;
    }
    return result < 0 ? result : (int)line_reader_leftover(&reader);
}

static bool take_first(void *record, const struct hashed_line *line)
{
    (void)json_parse(line->text, line->length, record, &(struct error){0});
    return false;
}

cJSON *log_first_record(const char *path)
{
    scoped_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    cJSON *record = NULL;

    (void)lines_read(fd, take_first, &record, &(struct error){0});
    return record;
}
