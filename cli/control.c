#include "cli/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/listing.h"
#include "common/message.h"
#include "state/control.h"
#include "state/places.h"

enum {
    REPLY_TIMEOUT_MS = 10 * 1000
};

void control_sessions(struct strings *into)
{
    scoped_text path = control_folder();
    scoped_strings names = {0};

    (void)folder_list(AT_FDCWD, path, &names);
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i][0] != '.')
            strings_add(into, names.items[i]);
}

int control_connect(const char *session, struct error *err)
{
    scoped_text path = control_folder();
    scoped_fd folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    scoped_fd peer = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const struct sockaddr_un address = control_address(folder, session);

    if (connect(peer, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd_take(&peer);
    if (errno != ECONNREFUSED)
        return error_set(err, errno, "reach session %s", session);
    if (!session_is_live(session))
        unlinkat(folder, session, 0);
    return error_say(err, ENOENT, "session %s has ended", session);
}

int control_request(const char *session, const cJSON *request, cJSON **ret_reply, struct error *err)
{
    scoped_fd peer = control_connect(session, err);
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message reply = {0};

    if (peer < 0)
        return peer;
    if (message_send(peer, request, NULL, 0, err) < 0 ||
        message_receive(&reader, peer, REPLY_TIMEOUT_MS, &reply, err) < 0) {
        if (err->code == ETIMEDOUT)
            return error_say(err, ETIMEDOUT, "session %s does not reply; is it stopped?", session);
        return error_say(err, ENOENT, "session %s has ended", session);
    }
    if (json_text(reply.body, "error"))
        return error_say(err, (int)json_integer(reply.body, "code", EIO), "%s",
                         json_text(reply.body, "error"));
    *ret_reply = TAKE(reply.body);
    return 0;
}
