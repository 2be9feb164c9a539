#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

void fd_drop(int *fd)
{
    const int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_set_nonblocking(int fd)
{
    const int flags = fcntl(fd, F_GETFL);

    return flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 ? -errno : 0;
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t written = write(fd, (const char *)bytes + done, length - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

int fd_read_all(int fd, size_t limit, struct buffer *into)
{
    for (size_t total = 0;;) {
        /* Growing copies the whole buffer, so the room that it has comes first. */
        const size_t left = into->data ? into->capacity - into->length - 1 : 0;
        const size_t room = total < 4096 ? 4096 : left > 0 && left < 65536 ? left : 65536;
        const ssize_t got = read(fd, buffer_reserve(into, room), room);

        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -errno;
        if (got > 0) {
            buffer_commit(into, (size_t)got);
            total += (size_t)got;
        }
        if (total > limit)
            return -EFBIG;
    }
}

ssize_t fd_write_now(int fd, const void *bytes, size_t length)
{
    const int flags = fcntl(fd, F_GETFL);

    fcntl(fd, F_SETFL, flags | O_NONBLOCK);

    const ssize_t written = write(fd, bytes, length);
    const ssize_t result = written < 0 ? -errno : written;

    fcntl(fd, F_SETFL, flags);
    return result;
}
