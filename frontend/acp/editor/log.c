#include "frontend/acp/editor/log.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/write_queue.h"

enum {
    LAST_WORDS_MAX = 2000,
    BACKLOG_MAX = 1024 * 1024, /* An editor that reads no log loses lines, and holds nothing up. */
    LAST_READS = 64,
    CLOSE_PATIENCE_MS = 200,
};

struct child_log {
    int fd;
    struct watch *watch;
    struct write_queue *ours;
    struct buffer last_words;
    void (*on_end)(void *context);
    void *context;
};

static char *printable(const char *bytes, size_t length)
{
    scoped_text text = utf8_repair(bytes, length);

    return text_escape_lines(text);
}

static ssize_t pass_on(struct child_log *log)
{
    char bytes[16 * 1024];
    const ssize_t length = read(log->fd, bytes, sizeof bytes);

    if (length <= 0)
        return length;

    scoped_text text = printable(bytes, (size_t)length);

    if (write_queue_backlog(log->ours) < BACKLOG_MAX)
        write_queue_write(log->ours, text, strlen(text));
    buffer_append(&log->last_words, bytes, (size_t)length);
    if (log->last_words.length > LAST_WORDS_MAX)
        buffer_consume(&log->last_words, log->last_words.length - LAST_WORDS_MAX);
    return length;
}

static void on_readable(void *context, UNUSED int events)
{
    struct child_log *log = context;
    const ssize_t length = pass_on(log);

    if (length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR)))
        return;
    watch_set(log->watch, 0);
    if (log->on_end)
        log->on_end(log->context);
}

struct child_log *child_log_open(int fd, void (*on_end)(void *context), void *context)
{
    struct child_log *log = NEW(struct child_log);

    *log = (struct child_log){fd, watch_new(uv_default_loop(), fd, UV_READABLE, on_readable, log),
                              write_queue_open(uv_default_loop(), STDERR_FILENO, NULL, NULL),
                              .on_end = on_end, .context = context};
    return log;
}

char *child_log_last_words(struct child_log *log)
{
    struct buffer *words = &log->last_words;

    for (int i = 0; i < LAST_READS && pass_on(log) > 0; i++)
        continue;
    while (words->length > 0 && words->data[words->length - 1] == '\n')
        buffer_truncate(words, words->length - 1);
    return printable(buffer_text(words), words->length);
}

void child_log_close(struct child_log *log)
{
    if (!log)
        return;
    watch_close(log->watch);
    fd_drop(&log->fd);
    write_queue_close(log->ours, CLOSE_PATIENCE_MS);
    buffer_free(&log->last_words);
    free(log);
}
