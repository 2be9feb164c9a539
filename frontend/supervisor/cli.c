#include "frontend/supervisor/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/loop.h"
#include "common/status.h"
#include "frontend/supervisor/link.h"

struct stream {
    struct cli_run *run;
    int fd;
    struct watch *watch;
    struct buffer bytes;
    bool is_cut;
};

struct cli_run {
    int socket;
    struct stream output, messages;
    struct timer *end;
    cli_handler *on_done;
    void *context;
};

static void stream_close(struct stream *stream)
{
    watch_close(TAKE(stream->watch));
    fd_drop(&stream->fd);
}

static void on_readable(void *context, UNUSED int events)
{
    struct stream *stream = context;
    char bytes[64 * 1024];
    const ssize_t length = read(stream->fd, bytes, sizeof bytes);

    if (length > 0 && stream->bytes.length < CLI_OUTPUT_MAX)
        buffer_append(&stream->bytes, bytes, (size_t)length);
    else if (length > 0)
        stream->is_cut = true;
    else if (length == 0 || (errno != EAGAIN && errno != EINTR))
        stream_close(stream);
    if (stream->run->output.fd < 0 && stream->run->messages.fd < 0)
        timer_start(stream->run->end, 0);
}

/* Returns the end to write to. */
static int stream_open(struct stream *stream)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    stream->fd = ends[0];
    stream->watch = watch_new(uv_default_loop(), stream->fd, UV_READABLE, on_readable, stream);
    return ends[1];
}

/* The command sends its status before it exits, so it has come by the time that its pipes close. */
static int read_status(int socket)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message done = {0};

    if (socket < 0 || message_receive(&reader, socket, 0, &done, &(struct error){0}) < 0)
        return EXIT_NO;
    return (int)json_integer(done.body, "status", EXIT_NO);
}

static void finish(void *context)
{
    struct cli_run *run = context;

    if (run->output.is_cut)
        buffer_printf(&run->messages.bytes, "postern: what is past %d MiB is left out\n",
                      CLI_OUTPUT_MAX >> 20);

    scoped_text output = utf8_repair(buffer_text(&run->output.bytes), run->output.bytes.length);
    scoped_text messages = utf8_repair(buffer_text(&run->messages.bytes), run->messages.bytes.length);

    if (run->on_done)
        run->on_done(run->context, &(struct cli_result){read_status(run->socket), output, messages});
    stream_close(&run->output);
    stream_close(&run->messages);
    buffer_free(&run->output.bytes);
    buffer_free(&run->messages.bytes);
    timer_close(run->end);
    fd_drop(&run->socket);
    free(run);
}

static int send_request(struct cli_run *run, const cJSON *request, struct error *err)
{
    scoped_message reply = {0};
    scoped_fd output = stream_open(&run->output);
    scoped_fd messages = stream_open(&run->messages);

    if (output < 0 || messages < 0)
        return error_set(err, errno, "make a pipe");
    if (supervisor_ask(json_typed("cli.open"), &reply, err) < 0)
        return error_result(err);
    run->socket = fd_take(&reply.fds[0]);
    return message_send(run->socket, request, (int[]){output, messages}, 2, err);
}

struct cli_run *cli_start(const char *command, cJSON *fields, cli_handler *on_done, void *context)
{
    scoped_json request = fields ? fields : cJSON_CreateObject();
    struct cli_run *run = NEW(struct cli_run);
    struct error err;

    *run = (struct cli_run){-1,      {run, -1}, {run, -1}, timer_new(uv_default_loop(), finish, run),
                            on_done, context};
    json_set_text(request, "type", command);
    if (send_request(run, request, &err) < 0) {
        buffer_printf(&run->messages.bytes, "postern: %s\n", err.text);
        timer_start(run->end, 0);
    }
    return run;
}

void cli_abandon(struct cli_run *run)
{
    if (run)
        run->on_done = NULL;
}
