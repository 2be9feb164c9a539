/* Lines from a JSON-RPC peer. Whatever comes in, what goes out is lines of valid JSON. */
#include "frontend/rpc/rpc.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/line_reader.h"

static void succeed(UNUSED void *context, struct rpc_request *request, UNUSED const cJSON *params)
{
    rpc_reply(request, NULL);
}

static void leave_open(UNUSED void *context, UNUSED struct rpc_request *request, UNUSED const cJSON *params)
{
}

static void count_answer(void *context, UNUSED const cJSON *result, UNUSED const cJSON *error)
{
    ++*(int *)context;
}

static void ignore_end(UNUSED void *context)
{
}

static void check_output(int output)
{
    struct line_reader reader = {.fd = output, .limit = RPC_LINE_MAX};
    struct error err;
    char *line;
    size_t length;

    lseek(output, 0, SEEK_SET);
    while (line_reader_next(&reader, &line, &length, &err) > 0) {
        scoped_json message = cJSON_ParseWithLength(line, length);

        if (!message || utf8_valid_length(line, length) != length)
            abort();
    }
    if (line_reader_leftover(&reader) > 0)
        abort();
    line_reader_free(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct rpc_method methods[] = {{"now", succeed}, {"later", leave_open}, {0}};
    scoped_fd output = memfd_create("output", 0);
    int input[2], answers = 0;

    if (size > PIPE_BUF || pipe(input) < 0)
        return 0;
    fd_write_all(input[1], data, size);
    close(input[1]);

    struct rpc *rpc = rpc_open(uv_default_loop(), &(struct rpc_spec){input[0], output, methods, ignore_end});

    rpc_ask(rpc, "question", NULL, count_answer, &answers);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    rpc_close(rpc);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    close(input[0]);
    check_output(output);
    if (answers != 1)
        abort();
    return 0;
}
