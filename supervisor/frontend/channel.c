/* Sending to the front end. */
#include "common/work.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/frontend/state.h"

enum {
    BACKLOG_MAX = 64 * 1024 * 1024 /* One that lets this much pile up has stopped reading. */
};

static bool is_reading(const struct frontend *frontend)
{
    return frontend->channel && channel_backlog(frontend->channel) < BACKLOG_MAX;
}

void frontend_send_fds(struct frontend *frontend, cJSON *message, const int *fds, size_t fd_count)
{
    if (is_reading(frontend)) {
        channel_send_fds(frontend->channel, message, fds, fd_count);
        return;
    }
    cJSON_Delete(message);
    for (size_t i = 0; i < fd_count; i++)
        close(fds[i]);
}

void frontend_send(struct frontend *frontend, cJSON *message)
{
    frontend_send_fds(frontend, message, NULL, 0);
}

void frontend_owe_reply(struct frontend *frontend)
{
    channel_set_state(frontend->channel, STATE_AWAITS_REPLY);
}

void frontend_reply_fds(struct frontend *frontend, cJSON *fields, const int *fds, size_t fd_count)
{
    cJSON *reply = fields ? fields : cJSON_CreateObject();

    json_set_text(reply, "type", "reply");
    if (is_reading(frontend)) /* One that doesn't take its replies gets no further turn. */
        channel_set_state(frontend->channel, frontend->state);
    frontend_send_fds(frontend, reply, fds, fd_count);
}

static void send_held_reply(void *context)
{
    struct frontend *frontend = context;

    if (disk_is_idle())
        frontend_reply_fds(frontend, TAKE(frontend->held_reply), NULL, 0);
    else
        disk_queue(NULL, send_held_reply, frontend);
}

void frontend_reply(struct frontend *frontend, cJSON *fields, const struct error *failure)
{
    cJSON_Delete(frontend->held_reply);
    frontend->held_reply = fields ? fields : cJSON_CreateObject();
    if (failure) {
        json_set_text(frontend->held_reply, "error", failure->text);
        json_set_integer(frontend->held_reply, "code", failure->code);
    }
    send_held_reply(frontend);
}
