#include "agent/turn/remote.h"

#include <errno.h>

#include "agent/turn/prompt.h"
#include "common/shorten.h"

enum {
    ARGUMENTS_SHOWN_MAX = 400
};

/* The front end only records their names and shows them, and its parser would round their numbers. */
static void describe_arguments(cJSON *message, const cJSON *arguments)
{
    scoped_text printed = json_print(arguments);
    scoped_text shown = text_shorten(printed, ARGUMENTS_SHOWN_MAX);
    cJSON *names = cJSON_AddObjectToObject(message, "arguments");
    const cJSON *argument;

    cJSON_ArrayForEach(argument, arguments)
        cJSON_AddNullToObject(names, argument->string);
    json_set_text(message, "shown", shown);
}

static cJSON *call_message(const struct tool_call *call, const struct remote_request *request, int64_t handle)
{
    const struct step *step = call->step;
    cJSON *message = turn_event(call->turn, "call", step);

    json_set_integer(message, "handle", handle);
    json_set_text(message, "call", request->id);
    json_set_text(message, "tool", request->tool);
    json_set_text(message, "server", request->server);
    if (request->server)
        describe_arguments(message, request->arguments);
    else
        json_set(message, "arguments", json_copy(request->arguments));
    json_set(message, "environments", json_copy(step->environments));
    json_set(message, "rights", json_copy(step->rights));
    json_set_flag(message, "plan", step->plan);
    json_set(message, "evidence",
             prompt_evidence(&call->turn->runtime->store.state, call->turn->agent, step->environments));
    if (request->whole_file)
        json_set_flag(message, "whole_file", true);
    return message;
}

int remote_call_start(struct tool_call *call, const struct remote_request *request, remote_handler *on_result,
                      struct error *err)
{
    struct runtime *runtime = call->turn->runtime;
    const int64_t handle = ++runtime->handles;

    if (channel_send(runtime->channel, call_message(call, request, handle)) < 0)
        return error_say(err, EMSGSIZE, "the arguments are past the limit of 16 MiB");
    call->handle = handle;
    call->on_begun = request->on_begun;
    call->on_result = on_result;
    map_store(&runtime->remote_calls, &handle, sizeof handle, call);
    return 0;
}

void remote_call_report(struct tool_call *call, const char *text, bool failed)
{
    cJSON *message = json_typed("call.done");

    json_set_integer(message, "handle", call->handle);
    json_set_text(message, "text", text);
    json_set_flag(message, "failed", failed);
    channel_send(call->turn->runtime->channel, message);
}

void remote_call_stop(struct tool_call *call, enum stop_reason why)
{
    cJSON *message = json_typed("call.stop");

    json_set_integer(message, "handle", call->handle);
    json_set_text(message, "why", why == STOP_SUSPENDED ? "suspended" : "cancelled");
    channel_send(call->turn->runtime->channel, message);
}

static void forget(struct tool_call *call)
{
    map_delete(&call->turn->runtime->remote_calls, &call->handle, sizeof call->handle);
    call->handle = 0;
}

void remote_call_drop(struct tool_call *call, enum stop_reason why)
{
    remote_call_stop(call, why);
    forget(call);
}

static struct tool_call *find_call(const struct runtime *runtime, const struct message *message)
{
    const int64_t handle = json_integer(message->body, "handle", 0);

    return map_find(&runtime->remote_calls, &handle, sizeof handle);
}

void remote_call_begin(struct runtime *runtime, const struct message *begun)
{
    struct tool_call *call = find_call(runtime, begun);

    if (call && call->on_begun && !call->turn->token.stopped)
        TAKE(call->on_begun)(call);
}

void remote_call_deliver(struct runtime *runtime, struct message *result)
{
    struct tool_call *call = find_call(runtime, result);

    if (!call)
        return;
    forget(call);
    call->on_result(call, result);
}
