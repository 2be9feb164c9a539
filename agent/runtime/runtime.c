#include "agent/runtime/runtime.h"

#include <errno.h>

void runtime_schedule(struct runtime *runtime)
{
    timer_start(runtime->pass, 0);
}

void runtime_free(struct runtime *runtime)
{
    catalogue_free(&runtime->catalogue);
    if (runtime->has_store)
        store_close(&runtime->store);
    map_free(&runtime->remote_calls, NULL);
    cJSON_Delete(runtime->suspend_requests);
    cJSON_Delete(runtime->root_ending);
    free(runtime->fallback_model);
    timer_close(runtime->pass);
    channel_close(runtime->channel);
}

cJSON *usage_describe(const struct model_usage *usage)
{
    cJSON *counts = cJSON_CreateObject();

    json_set_integer(counts, "input_tokens", usage->input_tokens);
    json_set_integer(counts, "cached_tokens", usage->cached_tokens);
    json_set_integer(counts, "output_tokens", usage->output_tokens);
    return counts;
}

static cJSON *reply_to(int64_t id)
{
    cJSON *reply = json_typed("reply");

    json_set_integer(reply, "id", id);
    return reply;
}

void runtime_reply(struct runtime *runtime, int64_t id, cJSON *result)
{
    cJSON *reply = reply_to(id);

    json_set(reply, "result", result);
    channel_send(runtime->channel, reply);
}

void runtime_refuse(struct runtime *runtime, int64_t id, const struct error *why)
{
    cJSON *reply = reply_to(id);

    json_set_text(reply, "error", why->text);
    if (why->code == EINVAL)
        json_set_flag(reply, "invalid", true);
    channel_send(runtime->channel, reply);
}

void runtime_emit(struct runtime *runtime, cJSON *event)
{
    cJSON *message = json_typed("event");

    json_set(message, "event", event);
    if (channel_send(runtime->channel, message) < 0)
        runtime_notice(runtime, "a message is past the limit of 16 MiB, and is only in the journal");
}

void runtime_notice(struct runtime *runtime, const char *format, ...)
{
    cJSON *event = record_new("notice", NULL);
    va_list arguments;

    va_start(arguments, format);

    scoped_text text = text_vformat(format, arguments);

    va_end(arguments);
    json_set_text(event, "text", text);
    runtime_emit(runtime, event);
}
