#include "workspace/process/channel.h"

#include "common/message.h"

void tell_supervisor(cJSON *body)
{
    scoped_json owned = body;

    message_send(HELPER_CHANNEL_FD, owned, NULL, 0, &(struct error){0});
}

void tell_event(const char *event, cJSON *fields, const char *message)
{
    cJSON *body = json_typed("event");

    json_set_text(body, "event", event);
    json_set(body, "fields", fields);
    json_set_text(body, "message", message);
    tell_supervisor(body);
}

void tell_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    tell_event(NULL, NULL, text);
}
