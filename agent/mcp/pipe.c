#include "agent/mcp/pipe.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/json_exact.h"
#include "common/message.h"
#include "common/write_queue.h"

enum {
    READ_SIZE = 64 * 1024,
    JUNK_BYTES_MAX = 1024 * 1024, /* In a row. Many servers log a little to stdout by mistake. */
    UNSENT_BYTES_MAX = 2 * MESSAGE_BYTES_MAX,
};

struct mcp_pipe {
    struct mcp_pipe_handlers handlers;
    struct write_queue *to_server;
    int from_server;
    struct watch *readable;
    struct buffer received;
    size_t junk_bytes;
    bool reading, closed; /* A pipe that a handler closes is freed once the reading has stopped. */
};

static void on_write_news(void *context, enum write_queue_news news)
{
    const struct mcp_pipe *pipe = context;

    if (news == WRITE_QUEUE_BROKEN)
        pipe->handlers.on_end(pipe->handlers.context, "it has ended");
}

void mcp_pipe_send(struct mcp_pipe *pipe, cJSON *message)
{
    json_set_text(message, "jsonrpc", "2.0");
    write_queue_write_json(pipe->to_server, message);
    cJSON_Delete(message);
}

/* Its envelope is enough to fail the one request that it answers. */
static void parse_as_refusal(const char *line, size_t length, cJSON **ret)
{
    if (json_parse_outline(line, length, 1, ret, &(struct error){0}) < 0)
        return;

    cJSON *error = cJSON_CreateObject();

    json_set_text(error, "message", "the server's reply is past the limit of 250,000 JSON values");
    cJSON_DeleteItemFromObjectCaseSensitive(*ret, "result");
    json_set(*ret, "error", error);
}

static void read_line(struct mcp_pipe *pipe, const char *line, size_t length)
{
    scoped_json message = NULL;
    struct error err;

    if (json_parse_exact(json_parse_prose, line, length, &message, &err) == -E2BIG)
        parse_as_refusal(line, length, &message);
    if (!json_get(message, "jsonrpc")) {
        pipe->junk_bytes += length + 1;
        return;
    }
    pipe->junk_bytes = 0;
    pipe->handlers.on_message(pipe->handlers.context, message);
}

static void read_lines(struct mcp_pipe *pipe, size_t searched)
{
    const char *line = pipe->received.data, *next = line + searched, *limit = line + pipe->received.length;

    for (const char *end; !pipe->closed && (end = memchr(next, '\n', (size_t)(limit - next)));
         line = next = end + 1)
        read_line(pipe, line, (size_t)(end - line));
    if (line > pipe->received.data)
        buffer_consume(&pipe->received, (size_t)(line - pipe->received.data));
}

static const char *broken_limit(const struct mcp_pipe *pipe)
{
    if (pipe->received.length > MESSAGE_BYTES_MAX)
        return "it sent a message past the limit of 16 MiB";
    if (pipe->junk_bytes > JUNK_BYTES_MAX)
        return "what it prints is not JSON-RPC";
    return write_queue_backlog(pipe->to_server) > UNSENT_BYTES_MAX ? "it has stopped reading" : NULL;
}

static void pipe_free(struct mcp_pipe *pipe)
{
    buffer_free(&pipe->received);
    free(pipe);
}

static void on_readable(void *context, UNUSED int events)
{
    struct mcp_pipe *pipe = context;
    const size_t searched = pipe->received.length;
    const ssize_t got = read(pipe->from_server, buffer_reserve(&pipe->received, READ_SIZE), READ_SIZE);

    if (got < 0 && errno == EAGAIN)
        return;
    buffer_commit(&pipe->received, got > 0 ? (size_t)got : 0);
    pipe->reading = true;
    read_lines(pipe, searched);
    pipe->reading = false;
    if (pipe->closed)
        pipe_free(pipe);
    else if (got <= 0 || broken_limit(pipe))
        pipe->handlers.on_end(pipe->handlers.context, got <= 0 ? "it has ended" : broken_limit(pipe));
}

struct mcp_pipe *mcp_pipe_open(uv_loop_t *loop, int to_server, int from_server,
                               const struct mcp_pipe_handlers *handlers)
{
    struct mcp_pipe *pipe = NEW(struct mcp_pipe);

    *pipe = (struct mcp_pipe){
        .handlers = *handlers,
        .to_server = write_queue_open(loop, to_server, on_write_news, pipe),
        .from_server = from_server,
        .readable = must_have(watch_new(loop, from_server, UV_READABLE, on_readable, pipe)),
    };
    close(to_server); /* The queue has a copy. */
    return pipe;
}

void mcp_pipe_close(struct mcp_pipe *pipe)
{
    if (!pipe)
        return;
    write_queue_close(pipe->to_server, 0);
    watch_close(pipe->readable);
    fd_drop(&pipe->from_server);
    pipe->closed = true;
    if (!pipe->reading)
        pipe_free(pipe);
}
