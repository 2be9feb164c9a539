#include "cli/audit/protect/system_log.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syslog.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/text.h"

enum {
    PART_MAX = 7900, /* rsyslog cuts a message at 8 KiB. */
    PATIENCE_MS = 10 * 1000,
    RETRY_US = 100 * 1000,
};

int system_log_open(struct error *err)
{
    static const struct sockaddr_un address = {AF_UNIX, _PATH_LOG};
    static const struct timeval patience = {.tv_sec = 1};
    scoped_fd fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        connect(fd, (const struct sockaddr *)&address, sizeof address) < 0)
        return error_set(err, errno, "audit.syslog needs journald or a syslog daemon at " _PATH_LOG);
    return fd_take(&fd);
}

static int send_message(int *socket, const char *message, struct error *err)
{
    const uint64_t deadline = clock_steady_ms() + PATIENCE_MS;

    while (send(*socket, message, strlen(message), MSG_NOSIGNAL) < 0) {
        if (clock_steady_ms() > deadline)
            return error_say(err, EIO, "audit.syslog: the system log at " _PATH_LOG " takes no more records");
        usleep(RETRY_US);
        fd_drop(socket);
        *socket = system_log_open(err);
    }
    return 0;
}

int system_log_send(int *socket, const char *line, size_t length, struct error *err)
{
    for (size_t sent = 0, number = 1, size; sent < length; sent += size, number++) {
        size = length - sent <= PART_MAX ? length - sent : utf8_valid_length(line + sent, PART_MAX);
        size = size ? size : PART_MAX;

        scoped_text label = size == length
                                ? text_copy("")
                                : text_format("%spart %zu: ", sent + size == length ? "last " : "", number);
        scoped_text message = text_format("<%d>postern[%d]: %s%.*s", LOG_AUTHPRIV | LOG_INFO, getpid(), label,
                                          (int)size, line + sent);

        if (send_message(socket, message, err) < 0)
            return error_result(err);
    }
    return 0;
}
