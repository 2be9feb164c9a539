#include "supervisor/dial/upstream.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum {
    ANSWER_MAX = 16 * 1024,
    STATUS_SHOWN_MAX = 100,
};

int upstream_choose(const struct policy *policy, const struct host *host, uint16_t port, bool plain_http,
                    const struct upstream **ret, struct error *err)
{
    const struct upstream *upstream = &policy->upstream.by_use[plain_http || port == 80 ? UPSTREAM_HTTP
                                                               : port == 443            ? UPSTREAM_HTTPS
                                                                                        : UPSTREAM_OTHER];
    bool is_direct = (!upstream->port && !upstream->fault[0]) || host_is_localhost(host);

    for (size_t i = 0; i < policy->upstream.exempt_count && !is_direct; i++)
        is_direct = pattern_matches(&policy->upstream.exempt[i], host, port);
    *ret = is_direct ? NULL : upstream;
    return !is_direct && upstream->fault[0] ? error_say(err, EINVAL, "%s", upstream->fault) : 0;
}

int upstream_check_passed(const struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < policy->env.pass.count; i++) {
        const char *name = policy->env.pass.items[i], *value = getenv(name);

        if (value && strchr(value, '@') && (text_ends_with(name, "_proxy") || text_ends_with(name, "_PROXY")))
            return error_say(
                err, EINVAL,
                "%s holds a proxy's user or password, so it stays out of the sandbox; take it out "
                "of --env or env.pass, as Postern uses the upstream proxy itself",
                name);
    }
    return 0;
}

void upstream_write_connect(const struct upstream *upstream, const char *endpoint, struct buffer *out)
{
    buffer_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", endpoint, endpoint,
                  upstream->authorization);
}

void upstream_write_request(const struct upstream *upstream, const char *endpoint, const char *method,
                            const char *target, int minor_version, struct buffer *out)
{
    const size_t length = strlen(endpoint) - (text_ends_with(endpoint, ":80") ? strlen(":80") : 0);

    buffer_printf(out, "%s http://%.*s%s HTTP/1.%d\r\nConnection: close\r\n%s", method, (int)length, endpoint,
                  target, minor_version, upstream->authorization);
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
