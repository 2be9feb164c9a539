#include "netproxy/dial/upstream.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum {
    ANSWER_MAX = 16 * 1024,
    STATUS_SHOWN_MAX = 100,
};

void upstream_write(const cJSON *job, const char *endpoint, struct buffer *out)
{
    const cJSON *request = json_get(job, "request");
    const char *authorization = json_text_or(job, "authorization", "");
    const size_t length = strlen(endpoint) - (text_ends_with(endpoint, ":80") ? strlen(":80") : 0);
    const char *target = json_text_or(request, "target", "/"), *path = json_text(request, "path");

    if (!request)
        buffer_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", endpoint, endpoint, authorization);
    else
        buffer_printf(out, "%s http://%.*s%s%s HTTP/1.%d\r\nConnection: close\r\n%s",
                      json_text_or(request, "method", ""), (int)length, endpoint, path ? path : "",
                      path ? strchrnul(target, '?') : target, json_integer(request, "minor_version", 1) != 0,
                      authorization);
}

int upstream_read_answer(int socket, struct buffer *answer, struct error *err)
{
    /* A byte at a time, as what follows the blank line is the server's. */
    while (!text_ends_with(buffer_text(answer), "\n\r\n") && !text_ends_with(buffer_text(answer), "\n\n")) {
        const ssize_t got = recv(socket, buffer_reserve(answer, 1), 1, 0);

        buffer_commit(answer, got > 0);
        if (got < 0 && errno == EAGAIN)
            return 0;
        if (got <= 0 || answer->length > ANSWER_MAX)
            return error_say(err, EPROTO, "it gave no HTTP answer");
    }

    const char *status = strchrnul(answer->data, ' ');
    const size_t length = strcspn(status, "\r\n");

    if (!text_starts_with(answer->data, "HTTP/1."))
        return error_say(err, EPROTO, "it gave no HTTP answer");
    if (text_starts_with(status, " 2"))
        return 1;
    return error_say(err, ECONNREFUSED, "it answered%.*s",
                     (int)(length < STATUS_SHOWN_MAX ? length : STATUS_SHOWN_MAX), status);
}
