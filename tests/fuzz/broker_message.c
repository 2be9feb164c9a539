/* The control data of a command's sendmsg. As the kernel splits the copy, it passes no descriptor but the
 * duplicates that were taken for it. */
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "workspace/broker/socket_message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct iovec parts[] = {{(void *)data, size / 2}, {(void *)(data + size / 2), size - size / 2}};
    const struct msghdr theirs = {
        .msg_iov = parts, .msg_iovlen = 2, .msg_control = (void *)data, .msg_controllen = size};
    const struct seccomp_notif call = {.pid = (uint32_t)getpid(),
                                       .data = {.nr = SYS_sendmsg, .args = {0, (uintptr_t)&theirs}}};
    SCOPED(socket_message_free) struct socket_message message;
    size_t passed = 0;

    if (socket_message_read(&call, false, 0, &message) < 0)
        return 0;
    require(message.data.length == size && (size == 0 || memcmp(message.data.data, data, size) == 0));

    struct msghdr ours = {.msg_control = message.control.data, .msg_controllen = message.control.length};

    for (struct cmsghdr *part = CMSG_FIRSTHDR(&ours); part; part = CMSG_NXTHDR(&ours, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; at + sizeof(int) <= part->cmsg_len - CMSG_LEN(0); at += sizeof(int))
            require(passed < message.passed_count &&
                    memcmp(CMSG_DATA(part) + at, &message.passed[passed++], sizeof(int)) == 0);
    }
    require(passed == message.passed_count);
    return 0;
}
