#include "sandbox/zygote/say.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/message.h"

uint64_t say_key;

int plan_say(int socket, cJSON *body, const int *fds, size_t fd_count, struct error *err)
{
    scoped_json owned = body;
    scoped_buffer frame = {0};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(MESSAGE_FDS_MAX * sizeof(int))];
    } control = {.header = {CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};

    if (message_encode(json_spell_integers(owned), fd_count, &frame, err) < 0)
        return error_result(err);
    if (fd_count > 0)
        memcpy(control.space + CMSG_LEN(0), fds, fd_count * sizeof(int));

    /* The socket blocks, and no signal has a handler here, so one call sends the whole frame. */
    const struct msghdr outgoing = {.msg_iov = &(struct iovec){frame.data, frame.length},
                                    .msg_iovlen = 1,
                                    .msg_control = &control,
                                    .msg_controllen = fd_count ? control.header.cmsg_len : 0};
    const long sent = syscall(SYS_sendmsg, socket, &outgoing, MSG_NOSIGNAL, say_key);

    return sent == (long)frame.length ? 0 : error_set(err, sent < 0 ? errno : EIO, "send a message");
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
