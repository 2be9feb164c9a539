#include "common/write_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"

/* A reader that lets this much pile up has stopped reading. */
enum {
    BACKLOG_MAX = 128 * 1024 * 1024
};

struct write_queue {
    int fd;
    struct watch *watch; /* NULL for a file, which never makes a writer wait. */
    struct timer *report_broken;
    struct buffer queue;
    size_t sent;
    bool broken, held;
    void (*on_news)(void *context, enum write_queue_news news);
    void *context;
};

struct watch *watch_shared(uv_loop_t *loop, int fd, int events, watch_handler *on_ready, void *context)
{
    const int flags = fcntl(fd, F_GETFL);
    struct watch *watch = watch_new(loop, fd, events, on_ready, context);

    fcntl(fd, F_SETFL, flags);
    return watch;
}

/* Other processes share the flags of our standard streams. Two that each set O_NONBLOCK for a write, and put
 * back what they found, would leave it set. Opening the pipe or terminal anew gives flags of our own;
 * but not the master side of a terminal, which would be a new one. */
int shared_copy_for_writing(int fd)
{
    struct stat status;
    const bool shared = fd <= STDERR_FILENO && fstat(fd, &status) == 0 &&
                        (S_ISFIFO(status.st_mode) || (isatty(fd) && ioctl(fd, TIOCGPTN, &(int){0}) < 0));
    scoped_text path = text_format("/proc/self/fd/%d", fd);
    const int own = shared && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY
                        ? open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                        : -1;

    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

size_t write_queue_backlog(const struct write_queue *write_queue)
{
    return write_queue->queue.length - write_queue->sent;
}

static void give_up(struct write_queue *write_queue)
{
    write_queue->broken = true;
    write_queue->sent = 0;
    buffer_free(&write_queue->queue);
    timer_start(write_queue->report_broken, 0);
}

static void write_queued(struct write_queue *write_queue)
{
    while (!write_queue->held && write_queue_backlog(write_queue) > 0) {
        const ssize_t written = fd_write_now(write_queue->fd, write_queue->queue.data + write_queue->sent,
                                             write_queue_backlog(write_queue));

        if (written == -EAGAIN)
            break;
        if (written > 0)
            write_queue->sent += (size_t)written;
        else if (written != -EINTR)
            give_up(write_queue);
    }
    if (write_queue->sent >
        write_queue_backlog(write_queue)) { /* Seldom enough for the moves to cost linear time. */
        buffer_consume(&write_queue->queue, write_queue->sent);
        write_queue->sent = 0;
    }
    if (write_queue->watch)
        watch_set(write_queue->watch,
                  !write_queue->held && write_queue_backlog(write_queue) > 0 ? UV_WRITABLE : 0);
}

static void on_writable(void *context, UNUSED int events)
{
    struct write_queue *write_queue = context;

    write_queued(write_queue);
    if (write_queue_backlog(write_queue) == 0 && !write_queue->broken && write_queue->on_news)
        write_queue->on_news(write_queue->context, WRITE_QUEUE_DRAINED);
}

static void on_broken(void *context)
{
    struct write_queue *write_queue = context;

    if (write_queue->on_news)
        write_queue->on_news(write_queue->context, WRITE_QUEUE_BROKEN);
}

struct write_queue *write_queue_open(uv_loop_t *loop, int fd,
                                     void (*on_news)(void *context, enum write_queue_news news),
                                     void *context)
{
    struct write_queue *write_queue = NEW(struct write_queue);

    *write_queue =
        (struct write_queue){.fd = shared_copy_for_writing(fd), .on_news = on_news, .context = context};
    write_queue->watch = watch_shared(loop, write_queue->fd, 0, on_writable, write_queue);
    write_queue->report_broken = timer_new(loop, on_broken, write_queue);
    return write_queue;
}

void write_queue_write(struct write_queue *write_queue, const void *bytes, size_t length)
{
    const size_t waiting = write_queue_backlog(write_queue);

    if (write_queue->broken)
        return;
    if (waiting > BACKLOG_MAX) {
        give_up(write_queue);
        return;
    }
    buffer_append(&write_queue->queue, bytes, length);
    if (waiting == 0)
        write_queued(write_queue);
}

void write_queue_write_json(struct write_queue *write_queue, const cJSON *value)
{
    scoped_text line = json_print(value);
    const size_t length = strlen(line);

    line[length] = '\n'; /* One write, so that a message on a shared stderr can't split the line. */
    write_queue_write(write_queue, line, length + 1);
}

void write_queue_hold(struct write_queue *write_queue, bool held)
{
    write_queue->held = held;
    write_queued(write_queue);
}

bool write_queue_close(struct write_queue *write_queue, int patience_ms)
{
    if (!write_queue)
        return true;
    write_queue->held = false;
    while (write_queue_backlog(write_queue) > 0 &&
           poll(&(struct pollfd){.fd = write_queue->fd, .events = POLLOUT}, 1, patience_ms) != 0)
        write_queued(write_queue);

    const bool delivered = !write_queue->broken && write_queue_backlog(write_queue) == 0;

    watch_close(write_queue->watch);
    fd_drop(&write_queue->fd);
    timer_close(write_queue->report_broken);
    buffer_free(&write_queue->queue);
    free(write_queue);
    return delivered;
}
