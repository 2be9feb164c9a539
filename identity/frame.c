#include "identity/frame.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    CHUNK = 256 * 1024
};

struct header {
    uint32_t kind, length;
};

bool frame_send(int socket, enum frame_kind kind, const void *bytes, size_t length)
{
    return fd_write_all(socket, &(struct header){kind, (uint32_t)length}, sizeof(struct header)) == 0 &&
           fd_write_all(socket, bytes, length) == 0;
}

static bool read_exactly(int socket, char *into, size_t length)
{
    for (ssize_t got; length > 0; into += got, length -= (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(read(socket, into, length))) <= 0)
            return false;
    return true;
}

enum frame_kind frame_receive(int socket, struct buffer *into)
{
    struct header header = {0};

    buffer_truncate(into, 0);
    if (!read_exactly(socket, (char *)&header, sizeof header) || header.kind > FRAME_STATUS ||
        header.length > FRAME_BYTES_MAX ||
        !read_exactly(socket, buffer_reserve(into, header.length), header.length))
        return FRAME_NONE;
    buffer_commit(into, header.length);
    return header.kind;
}

bool frame_forward(int from, int socket, enum frame_kind kind)
{
    static char bytes[CHUNK];
    const ssize_t got = TEMP_FAILURE_RETRY(read(from, bytes, sizeof bytes));

    return got > 0 && frame_send(socket, kind, bytes, (size_t)got);
}
