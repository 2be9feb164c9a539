#include "supervisor/dial/upstream.h"

#include <ctype.h>
#include <errno.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    ANSWER_MAX = 16 * 1024,
    STATUS_SHOWN_MAX = 100,
};

/* The lower-case spelling wins, as it does for curl. */
static const char *variable(const char *lower, const char *upper)
{
    const char *value = getenv(lower);

    if (!value || !*value)
        value = getenv(upper);
    return value && *value ? value : NULL;
}

static const char *url_from_variables(uint16_t port, bool plain_http)
{
    const char *url = NULL;

    if (!plain_http && port != 80)
        url = variable("https_proxy", "HTTPS_PROXY");
    if (!url && (plain_http || port != 443))
        url = variable("http_proxy", "HTTP_PROXY");
    return url ? url : variable("all_proxy", "ALL_PROXY");
}

/* A name in NO_PROXY also covers those below it, with or without a dot or star in front. */
static bool is_exempt(const struct host *host, uint16_t port)
{
    scoped_text list = text_copy(variable("no_proxy", "NO_PROXY"));

    for (char *rest = list, *entry; (entry = strsep(&rest, ",; \t"));) {
        struct pattern pattern;
        struct error err;

        if (!*entry || pattern_parse(entry + (*entry == '.'), PORTS_ALL, &pattern, &err) < 0)
            continue;
        if (pattern.kind == PATTERN_NAME || pattern.kind == PATTERN_BELOW)
            pattern.kind = PATTERN_AT_AND_BELOW;
        if (pattern_matches(&pattern, host, port))
            return true;
    }
    return false;
}

static int authorise(struct upstream *upstream, const char *user, const char *end, struct error *err)
{
    char encoded[sizeof upstream->authorization - 32];
    scoped_buffer pair = {0};

    for (const char *at = user; at < end; at++) {
        char byte = *at;

        if (byte == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtoul((char[]){at[1], at[2], 0}, NULL, 16);
            at += 2;
        }
        buffer_append(&pair, &byte, 1);
    }
    if (!memchr(user, ':', (size_t)(end - user)))
        buffer_add(&pair, ":");
    if (b64_ntop((const unsigned char *)pair.data, pair.length, encoded, sizeof encoded) < 0)
        return error_say(err, EINVAL, "the upstream proxy's user and password are too long");
    snprintf(upstream->authorization, sizeof upstream->authorization, "Proxy-Authorization: Basic %s\r\n",
             encoded);
    return 0;
}

static int parse_url(const char *url, struct upstream *ret, struct error *err)
{
    const bool has_scheme = strncasecmp(url, "http://", strlen("http://")) == 0;
    const char *authority = url + (has_scheme ? strlen("http://") : 0);
    const char *user_end = strrchr(authority, '@'), *host = user_end ? user_end + 1 : authority;

    *ret = (struct upstream){0};
    if (!has_scheme && strstr(url, "://"))
        return error_say(
            err, EINVAL,
            "the upstream proxy's URL must begin with http://; set network.upstream_proxy to one "
            "that does, or to \"\" for none");
    if (endpoint_parse(host, strcspn(host, "/"), 80, &ret->host, &ret->port, err) < 0)
        return error_say(err, EINVAL, "the upstream proxy's URL is not http://[USER:PASSWORD@]HOST[:PORT]");
    return user_end ? authorise(ret, authority, user_end, err) : 0;
}

int upstream_choose(const struct policy *policy, const struct host *host, uint16_t port, bool plain_http,
                    struct upstream *ret, struct error *err)
{
    const char *url = policy->network.upstream_proxy;

    if (!url)
        url = url_from_variables(port, plain_http);
    if (!url || !*url || host_is_localhost(host) ||
        (!policy_locks(policy, "network.upstream_proxy") && is_exempt(host, port)))
        return 0;
    return parse_url(url, ret, err) < 0 ? error_result(err) : 1;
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
