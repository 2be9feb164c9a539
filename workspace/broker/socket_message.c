#include "workspace/broker/socket_message.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/memory.h"
#include "workspace/broker/target.h"

enum {
    STREAM_PART_BYTES = 256 * 1024,
    DATAGRAM_BYTES_MAX = 16 << 20,
    CONTROL_BYTES_MAX = 128 * 1024,
    PASSED_MAX = 253, /* As in the kernel. */
};

struct reading {
    pid_t target;
    bool is_stream;
    size_t skipped;
    struct socket_message *message;
};

static int read_address(const struct reading *reading, uint64_t address, uint32_t length)
{
    if (length > sizeof(struct sockaddr_storage))
        return -EINVAL;
    reading->message->address_length = length;
    return length ? target_read(reading->target, address, &reading->message->address, length) : 0;
}

static int add_data(const struct reading *reading, uint64_t address, size_t length)
{
    struct socket_message *message = reading->message;

    if (length > SSIZE_MAX)
        return -EINVAL;
    length = MIN(length, INT_MAX - message->whole_length);

    const size_t sent = MIN(length, reading->skipped - MIN(reading->skipped, message->whole_length));
    const size_t wanted =
        reading->is_stream ? MIN(length - sent, STREAM_PART_BYTES - message->data.length) : length;

    message->whole_length += length;
    if (!reading->is_stream && message->whole_length > DATAGRAM_BYTES_MAX)
        return -EMSGSIZE;
    if (wanted &&
        target_read(reading->target, address + sent, buffer_reserve(&message->data, wanted), wanted) < 0)
        return -EFAULT;
    if (wanted)
        buffer_commit(&message->data, wanted);
    return 0;
}

static int take_descriptors(const struct reading *reading, char *numbers, size_t length)
{
    struct socket_message *message = reading->message;

    for (int fd; length >= sizeof fd; numbers += sizeof fd, length -= sizeof fd) {
        memcpy(&fd, numbers, sizeof fd);
        if (message->passed_count == PASSED_MAX)
            return -EINVAL;
        if ((fd = target_take_descriptor(reading->target, fd)) < 0)
            return fd;
        *ARRAY_APPEND(message->passed, message->passed_count) = fd;
        memcpy(numbers, &fd, sizeof fd);
    }
    return 0;
}

/* The copy holds only the parts that were checked here, so the kernel can't split it in another way. */
static int read_control(const struct reading *reading, uint64_t address, size_t length)
{
    if (length > CONTROL_BYTES_MAX)
        return -ENOBUFS;

    SCOPED(pointer_drop) char *theirs = must_allocate(CMSG_ALIGN(length) + 1, 1);
    int result = length ? target_read(reading->target, address, theirs, length) : 0;

    for (size_t at = 0; result == 0 && at + sizeof(struct cmsghdr) <= length;) {
        struct cmsghdr part;

        memcpy(&part, theirs + at, sizeof part);
        if (part.cmsg_len < sizeof part || part.cmsg_len > length - at)
            return -EINVAL;
        if (part.cmsg_level == SOL_SOCKET && part.cmsg_type == SCM_RIGHTS)
            result = take_descriptors(reading, theirs + at + sizeof part, part.cmsg_len - sizeof part);
        /* The kernel would refuse the command's credentials from here, and adds the broker's by itself. */
        if (part.cmsg_level != SOL_SOCKET || part.cmsg_type != SCM_CREDENTIALS)
            buffer_append(&reading->message->control, theirs + at, CMSG_ALIGN(part.cmsg_len));
        at += CMSG_ALIGN(part.cmsg_len);
    }
    return result;
}

static int read_header(const struct reading *reading, uint64_t address)
{
    static struct iovec parts[IOV_MAX];
    struct msghdr header;
    int result = target_read(reading->target, address, &header, sizeof header);

    if (result < 0 || header.msg_iovlen > IOV_MAX)
        return result < 0 ? result : -EMSGSIZE;
    if (header.msg_name)
        result = read_address(reading, (uintptr_t)header.msg_name,
                              MIN(header.msg_namelen, sizeof(struct sockaddr_storage)));
    if (result == 0 && header.msg_iovlen > 0)
        result =
            target_read(reading->target, (uintptr_t)header.msg_iov, parts, header.msg_iovlen * sizeof *parts);
    for (size_t i = 0; i < header.msg_iovlen && result == 0; i++)
        result = add_data(reading, (uintptr_t)parts[i].iov_base, parts[i].iov_len);
    return result < 0 || reading->skipped
               ? result
               : read_control(reading, (uintptr_t)header.msg_control, header.msg_controllen);
}

int socket_message_read(const struct seccomp_notif *notification, bool is_stream, size_t skipped,
                        struct socket_message *ret)
{
    const struct reading reading = {(pid_t)notification->pid, is_stream, is_stream ? skipped : 0, ret};
    const __u64 *arguments = notification->data.args;
    const int call = notification->data.nr;

    *ret = (struct socket_message){0};
    if (call == SYS_connect)
        return read_address(&reading, arguments[1], (uint32_t)arguments[2]);
    ret->flags = (int)arguments[call == SYS_sendmsg ? 2 : 3];
    if (call != SYS_sendto)
        return read_header(&reading, arguments[1]);

    const int result = read_address(&reading, arguments[4], (uint32_t)arguments[5]);

    return result < 0 ? result : add_data(&reading, arguments[1], arguments[2]);
}

void socket_message_free(struct socket_message *message)
{
    for (size_t i = 0; i < message->passed_count; i++)
        close(message->passed[i]);
    free(message->passed);
    buffer_free(&message->data);
    buffer_free(&message->control);
}
