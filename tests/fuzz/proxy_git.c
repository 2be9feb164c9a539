/* The body of a push, with its pack. The first byte says in what pieces it arrives. */
#include "netproxy/wire/git.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED(git_request_free) struct git_request request = {0};
    scoped_buffer body = {0};
    enum wire_result result = WIRE_INCOMPLETE;
    struct error err;

    if (length < 2 || git_request_begin(&request, "POST", "/app/git-receive-pack", &err) < 0)
        return 0;
    for (size_t at = 1, step = 1 + 4 * (size_t)bytes[0]; at < length && result == WIRE_INCOMPLETE;
         at += step) {
        buffer_append(&body, bytes + at, length - at < step ? length - at : step);
        result = git_request_read(&request, &body, length - at <= step, &err);
    }
    if (result == WIRE_INCOMPLETE)
        abort();
    return 0;
}
