/* A system call's number and six arguments, of 32 bits each, and then its caller's memory. An argument whose
 * top byte is 1 points into that. Only a call that changes no file is decoded as one to continue. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "workspace/broker/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char memory[1 << 17];
    static struct request request;
    int32_t words[7];

    if (size < sizeof words || size > sizeof memory / 2)
        return 0;
    memcpy(words, data, sizeof words);
    memset(memory, 0, sizeof memory);
    memcpy(memory, data + sizeof words, size - sizeof words);

    struct seccomp_notif call = {.pid = (uint32_t)getpid(), .data.nr = words[0]};

    for (size_t i = 1; i < ARRAY_COUNT(words); i++)
        call.data.args[i - 1] =
            words[i] >> 24 == 1 ? (uintptr_t)memory + (uint16_t)words[i] : (uint64_t)words[i];

    const int result = request_read(&call, &request);

    free(request.value);
    require(result <= 0 && result > -4096);
    if (result < 0)
        return 0;
    require(memchr(request.path.text, '\0', PATH_MAX) && memchr(request.other.text, '\0', PATH_MAX));
    require(request.operation != OP_OPEN || !(request.mode & ~ALLPERMS));
    if (request.operation == OP_CONTINUE && call.data.nr != SYS_bind)
        require(request.flags & O_PATH || !(request.flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)));
    return 0;
}
