#include "common/carry.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"

#define FORMAT "postern " POSTERN_VERSION

static bool has_left(struct carrier *carrier, size_t size)
{
    carrier->broken |= size > carrier->bytes.length - carrier->taken;
    return !carrier->broken;
}

void carry_bytes(struct carrier *carrier, void *bytes, size_t size)
{
    if (!carrier->reading) {
        buffer_append(&carrier->bytes, bytes, size);
    } else if (has_left(carrier, size)) {
        memcpy(bytes, carrier->bytes.data + carrier->taken, size);
        carrier->taken += size;
    }
}

void carry_text(struct carrier *carrier, char **text)
{
    uint32_t size = !carrier->reading && *text ? (uint32_t)strlen(*text) + 1 : 0;

    CARRY(carrier, size);
    if (carrier->reading)
        *text = size && has_left(carrier, size - 1) ? must_allocate(size, 1) : NULL;
    if (*text)
        carry_bytes(carrier, *text, size - 1);
}

void carry_buffer(struct carrier *carrier, struct buffer *buffer)
{
    size_t length = buffer->length;

    CARRY(carrier, length);
    if (!carrier->reading) {
        buffer_append(&carrier->bytes, buffer_text(buffer), length);
    } else if (has_left(carrier, length)) {
        carry_bytes(carrier, buffer_reserve(buffer, length), length);
        buffer_commit(buffer, length);
    }
}

void carry_strings(struct carrier *carrier, struct strings *list)
{
    uint32_t count = (uint32_t)list->count;

    CARRY(carrier, count);
    for (size_t i = 0; i < count && !carrier->broken; i++) {
        char *text = carrier->reading ? NULL : list->items[i];

        carry_text(carrier, &text);
        if (carrier->reading)
            strings_add_owned(list, text ? text : text_copy(""));
    }
}

void *carry_length(struct carrier *carrier, void *items, size_t *count, size_t item_size)
{
    size_t length = *count;

    CARRY(carrier, length);
    for (; carrier->reading && has_left(carrier, length) && *count < length; (*count)++)
        items = array_grow(items, *count, item_size);
    return items;
}

int carry_pack(carry_function *carry, void *value, size_t limit, struct error *err)
{
    struct carrier carrier = {0};
    scoped_fd fd = memfd_create("carried", MFD_CLOEXEC);

    if (fd < 0)
        return error_set(err, errno, "make a file in memory");
    buffer_append(&carrier.bytes, FORMAT, sizeof FORMAT);
    carry(&carrier, value);

    scoped_buffer bytes = carrier.bytes;

    if (bytes.length > limit)
        return error_say(err, E2BIG, "it is past the limit of %zu MiB between processes", limit >> 20);

    const int written = fd_write_all(fd, bytes.data, bytes.length);

    return written < 0 ? error_set(err, -written, "write a file in memory") : fd_take(&fd);
}

int carry_unpack(carry_function *carry, int fd, void *value, size_t limit, struct error *err)
{
    scoped_buffer bytes = {0};
    const int got = lseek(fd, 0, SEEK_SET) < 0 ? -errno : fd_read_all(fd, limit, &bytes);
    struct carrier carrier = {bytes, sizeof FORMAT, .reading = true};

    if (got < 0)
        return error_set(err, -got, "read a file in memory");
    if (bytes.length < sizeof FORMAT || !text_equal(bytes.data, FORMAT))
        return error_say(err, EPROTO, "Postern's programs are of different versions; install them anew");
    carry(&carrier, value);
    return carrier.broken ? error_say(err, EBADMSG, "what another process handed over is cut short") : 0;
}
