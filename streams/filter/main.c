/* postern-terminal: reads a call's terminal, and passes on what may reach the user's. It has nothing else. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/message.h"
#include "streams/filter/escapes.h"

enum {
    CHUNK = 64 * 1024
};

int main(void)
{
    static struct message_reader reader;
    static struct escapes escapes;
    static char bytes[CHUNK];
    scoped_message order = {0};
    scoped_buffer shown = {0};
    struct error err;

    if (confine_to_descriptors(&err) < 0 ||
        message_receive(&reader, HELPER_CHANNEL_FD, -1, &order, &err) < 0 || order.fd_count != 1)
        return 1;

    struct pollfd fds[] = {{order.fds[0], POLLIN}, {HELPER_CHANNEL_FD, POLLIN}};

    while (poll(fds, ARRAY_COUNT(fds), -1) > 0 && !fds[1].revents) {
        ssize_t got = 0;

        /* A terminal gives 4 KiB at a time, and each write wakes the supervisor. */
        while (shown.length < CHUNK && (got = read(fds[0].fd, bytes, sizeof bytes)) > 0)
            escapes_filter(&escapes, bytes, (size_t)got, &shown);

        const bool has_ended = got == 0 || (got < 0 && errno != EAGAIN);

        if (fd_write_all(HELPER_CHANNEL_FD, shown.data, shown.length) < 0 || has_ended)
            break;
        buffer_truncate(&shown, 0);
    }
    return 0;
}
