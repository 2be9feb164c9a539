#include "supervisor/calls/exec.h"

#include <errno.h>

#include "supervisor/boundary/boundary.h"
#include "supervisor/calls/call.h"
#include "supervisor/calls/environment.h"

struct exec {
    struct environments *environments;
    struct channel *channel;
    struct call *call;
};

static void exec_free(struct exec *exec)
{
    channel_close(exec->channel);
    free(exec);
}

static void on_start(void *context, const struct sandbox_call_ends *ends)
{
    const int all[] = {ends->stdio[0], ends->stdio[1], ends->stdio[2], ends->terminal};
    cJSON *message = json_typed("started");
    int fds[ARRAY_COUNT(all)];
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_COUNT(all); i++)
        if (all[i] >= 0)
            fds[count++] = all[i];
    channel_send_fds(((struct exec *)context)->channel, message, fds, count);
}

static void on_stop(void *context)
{
    channel_send(((struct exec *)context)->channel, json_typed("stopped"));
}

static void on_closed(void *context, int status, const struct strings *notes, const char *failure)
{
    struct exec *exec = context;
    cJSON *message = json_typed("closed");

    json_set_integer(message, "status", status);
    json_set_strings(message, "notes", notes);
    json_set_text(message, "failure", failure);
    channel_send(exec->channel, message);
    channel_flush(exec->channel, 0);
    exec_free(exec);
}

static int on_command(void *context, struct message *message, struct error *err)
{
    struct exec *exec = context;
    struct environment *environment = environment_find(exec->environments, "main");
    const cJSON *body = message->body;
    scoped_strings words = {0};
    const struct stream_plan plan = {
        {json_flag(body, "input"), json_flag(body, "output"), json_flag(body, "errors")},
        {(unsigned short)json_integer(body, "rows", 0), (unsigned short)json_integer(body, "columns", 0)},
        json_flag(body, "merge_output")};

    if (!environment)
        return error_say(err, ENOENT, "the session is ending");
    json_get_strings(body, "words", &words);
    channel_set_state(exec->channel, STATE_READY);
    exec->call =
        call_run(environment, &(struct call_origin){.tool = "exec", .on_closed = on_closed, .context = exec},
                 &(struct call_command){&words, json_text(body, "workdir"), plan, on_start, on_stop});
    return 0;
}

static int on_signal(void *context, struct message *message, UNUSED struct error *err)
{
    call_signal(((struct exec *)context)->call, (int)json_integer(message->body, "signal", 0));
    return 0;
}

static void on_client_end(void *context, UNUSED const struct error *why)
{
    struct exec *exec = context;

    if (exec->call)
        call_close(exec->call, CALL_CANCELLED);
    else
        exec_free(exec);
}

void exec_adopt(void *context, int socket)
{
    static const struct channel_route routes[] = {{"command", on_command}, {"signal", on_signal}, {0}};
    const struct environment *environment = environment_find(context, "main");
    struct exec *exec = NEW(struct exec);
    cJSON *reply = json_typed("reply");

    *exec = (struct exec){context, boundary_open(&exec_boundary, socket, routes, on_client_end, exec)};
    json_set_text(reply, "workspace", environment ? environment->workspace : NULL);
    channel_send(exec->channel, reply);
}
