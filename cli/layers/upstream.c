#include "cli/layers/upstream.h"

#include <ctype.h>
#include <errno.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/buffer.h"

static const char *value_of(const struct strings *variables, const char *name)
{
    const size_t length = strlen(name);

    for (size_t i = 0; i < variables->count; i++)
        if (text_starts_with(variables->items[i], name) && variables->items[i][length] == '=')
            return variables->items[i][length + 1] ? variables->items[i] + length + 1 : NULL;
    return NULL;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

/* The lower-case spelling wins, as it does for curl. */
static const char *variable(const struct strings *variables, const char *lower, const char *upper)
{
    return either(value_of(variables, lower), value_of(variables, upper));
}

/* A name in NO_PROXY also covers those below it, with or without a dot or star in front. */
static void add_exempt(struct policy *policy, const char *no_proxy)
{
    scoped_text list = text_copy(no_proxy);

    for (char *rest = list, *entry; (entry = strsep(&rest, ",; \t"));) {
        struct pattern pattern;
        struct error err;

        if (!*entry || pattern_parse(entry + (*entry == '.'), PORTS_ALL, &pattern, &err) < 0)
            continue;
        if (pattern.kind == PATTERN_NAME || pattern.kind == PATTERN_BELOW)
            pattern.kind = PATTERN_AT_AND_BELOW;
        *ARRAY_APPEND(policy->upstream.exempt, policy->upstream.exempt_count) = pattern;
    }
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

/* A fault stops only the connections that would have used this proxy. */
static void settle_one(const char *url, struct upstream *ret)
{
    struct error err;

    if (url && *url && parse_url(url, ret, &err) < 0)
        snprintf(ret->fault, sizeof ret->fault, "%.255s", err.text);
}

void upstream_settle(struct policy *policy, const struct strings *variables)
{
    const char *named = policy->network.upstream_proxy, *all = variable(variables, "all_proxy", "ALL_PROXY");
    const char *http = variable(variables, "http_proxy", "HTTP_PROXY");
    const char *https = variable(variables, "https_proxy", "HTTPS_PROXY");

    settle_one(either(named, either(http, all)), &policy->upstream.by_use[UPSTREAM_HTTP]);
    settle_one(either(named, either(https, all)), &policy->upstream.by_use[UPSTREAM_HTTPS]);
    settle_one(either(named, either(https, either(http, all))), &policy->upstream.by_use[UPSTREAM_OTHER]);
    if (!policy_locks(policy, "network.upstream_proxy"))
        add_exempt(policy, variable(variables, "no_proxy", "NO_PROXY"));
}

int upstream_check_passed(const struct policy *policy, const struct strings *variables, struct error *err)
{
    for (size_t i = 0; i < policy->env.pass.count; i++) {
        const char *name = policy->env.pass.items[i], *value = value_of(variables, name);

        if (value && strchr(value, '@') && (text_ends_with(name, "_proxy") || text_ends_with(name, "_PROXY")))
            return error_say(
                err, EINVAL,
                "%s holds a proxy's user or password, so it stays out of the sandbox; take it out "
                "of --env or env.pass, as Postern uses the upstream proxy itself",
                name);
    }
    return 0;
}
