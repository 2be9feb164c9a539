#include "frontend/tools/job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/write_queue.h"

enum {
    CHUNK = 64 * 1024,
    LAST_CHUNKS =
        1024, /* More than a pipe holds. A bound, as another call could have been handed the pipe. */
    UNREAD_INPUT_MAX = 1024 * 1024,
};

static void stream_stop(struct job_stream *stream)
{
    watch_close(TAKE(stream->watch));
    fd_drop(&stream->fd);
}

static bool stream_read(struct job_stream *stream)
{
    static char chunk[CHUNK];
    struct job *job = stream->job;
    const ssize_t got = stream->fd < 0 ? 0 : read(stream->fd, chunk, sizeof chunk);

    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        stream_stop(stream);
    if (got <= 0)
        return false;

    const size_t length = job->on_terminal ? text_drop_returns(chunk, (size_t)got) : (size_t)got;

    output_add(&stream->output, chunk, length);
    if (job->whole && stream == &job->out && job->whole->length <= job->whole_limit)
        buffer_append(job->whole, chunk, length);
    return true;
}

static void on_readable(void *context, UNUSED int events)
{
    stream_read(context);
}

static void stream_start(struct job_stream *stream, struct job *job, int fd)
{
    *stream = (struct job_stream){.job = job, .fd = fd};
    if (fd >= 0)
        stream->watch = watch_new(uv_default_loop(), fd, UV_READABLE, on_readable, stream);
}

static void stream_finish(struct job_stream *stream)
{
    for (int i = 0; i < LAST_CHUNKS && stream_read(stream); i++)
        continue;
    stream_stop(stream);
}

static void stop_feeding(struct job *job)
{
    write_queue_close(TAKE(job->feeder), 0);
    fd_drop(&job->input);
}

static void on_fed(void *context, enum write_queue_news news)
{
    struct job *job = context;

    if (news == WRITE_QUEUE_BROKEN || job->close_input_when_fed)
        stop_feeding(job);
}

static void on_exit_of(void *context, int status)
{
    struct job *job = context;

    job->status = status;
    stop_feeding(job);
    stream_finish(&job->out);
    stream_finish(&job->err);
    call_close(TAKE(job->call), CALL_ABANDONED, &job->notes);
    if (job->on_end)
        job->on_end(job->context);
}

struct job *job_open(struct call *call, const int fds[3])
{
    struct job *job = NEW(struct job);

    call->on_exit = on_exit_of;
    call->context = job;
    job->call = call;
    job->on_terminal = fds[STDOUT_FILENO] < 0;
    job->input = fds[STDIN_FILENO];
    stream_start(&job->out, job,
                 job->on_terminal ? fcntl(job->input, F_DUPFD_CLOEXEC, 0) : fds[STDOUT_FILENO]);
    stream_start(&job->err, job, fds[STDERR_FILENO]);
    return job;
}

int job_feed(struct job *job, const char *text, struct error *err)
{
    if (job->input < 0)
        return error_say(err, EPIPE, "the process takes no more input");
    if (!job->feeder)
        job->feeder = write_queue_open(uv_default_loop(), job->input, on_fed, job);
    if (write_queue_backlog(job->feeder) > UNREAD_INPUT_MAX)
        return error_say(err, EAGAIN, "the process has not read its earlier input");
    write_queue_write(job->feeder, text, strlen(text));
    return 0;
}

void job_close_input(struct job *job)
{
    struct error ignored;

    if (job->on_terminal) { /* A terminal can't be half closed, but it has a key that ends one read. */
        job_feed(job, "\x04", &ignored);
        return;
    }
    job->close_input_when_fed = true;
    if (!job->feeder || write_queue_backlog(job->feeder) == 0)
        stop_feeding(job);
}

void job_take_output(struct job *job, struct buffer *into)
{
    const size_t before = into->length;

    output_take(&job->out.output, into);
    if (into->length > before && into->data[into->length - 1] != '\n')
        buffer_add(into, "\n");
}

void job_take_notes(struct job *job, struct buffer *into)
{
    if (job->call)
        call_drain_notes(job->call, &job->notes);
    for (size_t i = 0; i < job->notes.count; i++) {
        scoped_text note = text_escape(job->notes.items[i]);

        buffer_printf(into, "postern: %s\n", note);
    }
    strings_free(&job->notes);
}

void job_close(struct job *job, enum call_end why)
{
    if (!job)
        return;
    if (job->call)
        call_close(job->call, why, NULL);
    stop_feeding(job);
    stream_stop(&job->out);
    stream_stop(&job->err);
    output_free(&job->out.output);
    output_free(&job->err.output);
    strings_free(&job->notes);
    free(job);
}
