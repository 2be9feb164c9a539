#include "sandbox/zygote/say.h"

#include "common/message.h"

int plan_say(int socket, cJSON *body, const int *fds, size_t fd_count, struct error *err)
{
    scoped_json owned = body;

    return message_send(socket, owned, fds, fd_count, err);
}

void plan_say_failed(int socket, const struct error *why, int status)
{
    cJSON *body = json_typed("failed");
    struct error unheard;

    json_set_integer(body, "code", why->code);
    json_set_text(body, "text", why->text);
    json_set_integer(body, "status", status);
    plan_say(socket, body, NULL, 0, &unheard);
}
