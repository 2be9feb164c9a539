#include "policy/pattern.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/json.h"

static int refuse_url(const char *text, struct error *err)
{
    const char *scheme_end = strstr(text, "://");
    const char *start = scheme_end ? scheme_end + 3 : text;
    const char *end = start + strcspn(start, "/?#");
    const char *user_end = memrchr(start, '@', (size_t)(end - start));

    if (user_end)
        start = user_end + 1;
    if (start == end)
        return error_say(err, EINVAL, "a URL or a path, not a host; write the host alone");
    return error_say(err, EINVAL, "a URL, not a host; write \"%.*s\"", (int)(end - start), start);
}

/* Cuts ":PORT" or ":*" off the end. */
static int take_port(char *text, struct pattern *pattern, struct error *err)
{
    char *colon = strrchr(text, ':');
    const char *closer = strpbrk(text, "]/");
    uint64_t port;
    struct address address;

    if (!colon || (closer && colon < closer))
        return 0;
    if (!closer && colon != strchr(text, ':')) {
        scoped_text head = text_copy_part(text, (size_t)(colon - text));

        if (address_parse(head, &address) &&
            (text_to_number(colon + 1, UINT16_MAX, &port) || colon[1] == '*'))
            return error_say(err, EINVAL, "an address or an address and a port? Write \"[%s]\" or \"[%s]%s\"",
                             text, head, colon);
        return 0;
    }
    *colon = '\0';
    pattern->port_given = true;
    pattern->ports = text_equal(colon + 1, "*") ? PORTS_ALL : PORTS_ONE;
    if (pattern->ports == PORTS_ALL)
        return 0;
    if (!text_to_number(colon + 1, UINT16_MAX, &port) || port == 0)
        return error_say(err, EINVAL, "a port is one number from 1 to 65535, or * for any");
    pattern->port = (uint16_t)port;
    return 0;
}

static int parse_network(const char *text, const char *bits_text, struct pattern *pattern, struct error *err)
{
    const bool as_ipv4 = !strchr(text, ':');
    const unsigned offset = as_ipv4 ? ADDRESS_IPV4_OFFSET : 0;
    uint64_t bits = ADDRESS_BITS - offset;

    /* People and programs disagree on what 010.0.0.1 and 10.1 mean. */
    if (as_ipv4 && !text_equal(text, pattern->host.text))
        return error_say(err, EINVAL, "write an address as four decimal numbers; this one would mean %s",
                         pattern->host.text);
    if (bits_text && !text_to_number(bits_text, ADDRESS_BITS - offset, &bits))
        return error_say(err, EINVAL, "after the slash comes a number of bits, from 0 to %u",
                         ADDRESS_BITS - offset);
    pattern->kind = PATTERN_NETWORK;
    pattern->bits = (uint8_t)(bits + offset);

    const struct address first = address_mask(&pattern->host.address, pattern->bits);
    char first_text[ADDRESS_SIZE];

    if (address_equal(&first, &pattern->host.address))
        return 0;
    address_format(&first, first_text);
    return error_say(err, EINVAL, "one address or a network? Write \"%s\" or \"%s/%s\"", text, first_text,
                     bits_text);
}

static int parse_hosts(char *text, struct pattern *pattern, struct error *err)
{
    char *slash = strchr(text, '/');

    if (text_equal(text, "*") || text_equal(text, "**")) {
        pattern->kind = PATTERN_ANY;
        return 0;
    }
    if (text_starts_with(text, "*.") || text_starts_with(text, "**.")) {
        pattern->kind = text[1] == '*' ? PATTERN_AT_AND_BELOW : PATTERN_BELOW;
        text = strchr(text, '.') + 1;
    } else if (text[0] == '.' && text[1]) {
        return error_say(err, EINVAL, "write \"*%s\" for the names below it, or \"**%s\" for it as well",
                         text, text);
    }
    if (strchr(text, '*'))
        return error_say(err, EINVAL,
                         "a wildcard stands only at the start, as in \"*.example.com\"; "
                         "for addresses write a network, as in \"192.0.2.0/24\"");
    if (slash)
        *slash = '\0';
    if (host_parse(text, strlen(text), &pattern->host, err) < 0)
        return error_result(err);
    if (pattern->host.is_address && pattern->kind != PATTERN_NAME)
        return error_say(err, EINVAL, "a wildcard is for names; write a network, as in \"192.0.2.0/24\"");
    if (pattern->host.is_address)
        return parse_network(text, slash ? slash + 1 : NULL, pattern, err);
    return slash ? refuse_url(text, err) : 0;
}

static bool looks_like_url(const char *text)
{
    const char *slash = strchr(text, '/');

    return strpbrk(text, "@?#") || (slash && (slash[1] < '0' || slash[1] > '9'));
}

int pattern_parse(const char *text, enum pattern_ports unstated, struct pattern *ret, struct error *err)
{
    static const char blanks[] = " \t\r\n";
    struct pattern pattern = {.kind = PATTERN_NAME, .ports = unstated};

    text += strspn(text, blanks);

    const size_t length = strcspn(text, blanks);
    scoped_text word = text_copy_part(text, length);

    if (text[length + strspn(text + length, blanks)] || strpbrk(word, ",;"))
        return error_say(err, EINVAL, "more than one host, or a space inside one; give each by itself");
    if (looks_like_url(word))
        return refuse_url(word, err);
    if (take_port(word, &pattern, err) < 0 || parse_hosts(word, &pattern, err) < 0)
        return error_result(err);
    *ret = pattern;
    return 0;
}

void pattern_format(const struct pattern *pattern, char into[PATTERN_SIZE])
{
    static const char *const wildcards[] = {
        [PATTERN_NAME] = "", [PATTERN_BELOW] = "*.", [PATTERN_AT_AND_BELOW] = "**.",
        [PATTERN_ANY] = "*", [PATTERN_NETWORK] = "",
    };
    const bool ipv6 = pattern->kind == PATTERN_NETWORK && !address_is_ipv4(&pattern->host.address);
    char *end = stpcpy(stpcpy(stpcpy(into, ipv6 ? "[" : wildcards[pattern->kind]), pattern->host.text),
                       ipv6 ? "]" : "");

    if (pattern->kind == PATTERN_NETWORK && pattern->bits < ADDRESS_BITS)
        end +=
            snprintf(end, sizeof "/128", "/%u", (uint8_t)(pattern->bits - (ipv6 ? 0 : ADDRESS_IPV4_OFFSET)));
    if (pattern->ports == PORTS_ONE)
        snprintf(end, sizeof ":65535", ":%u", pattern->port);
    else if (pattern->port_given)
        memcpy(end, ":*", sizeof ":*");
}

bool pattern_matches_port(const struct pattern *pattern, uint16_t port)
{
    if (pattern->ports == PORTS_WEB)
        return port == 80 || port == 443;
    return pattern->ports == PORTS_ALL || pattern->port == port;
}

static bool is_below(const struct host *host, const struct host *parent)
{
    const size_t length = strlen(host->text), parent_length = strlen(parent->text);

    return !host->is_address && length > parent_length && host->text[length - parent_length - 1] == '.' &&
           text_ends_with(host->text, parent->text);
}

bool pattern_matches(const struct pattern *pattern, const struct host *host, uint16_t port)
{
    if (!pattern_matches_port(pattern, port))
        return false;
    switch (pattern->kind) {
    case PATTERN_NAME:
        return host_equal(host, &pattern->host);
    case PATTERN_BELOW:
        return is_below(host, &pattern->host);
    case PATTERN_AT_AND_BELOW:
        return host_equal(host, &pattern->host) || is_below(host, &pattern->host);
    case PATTERN_NETWORK:
        return host->is_address && address_is_within(&host->address, &pattern->host.address, pattern->bits);
    case PATTERN_ANY:
        break;
    }
    return true;
}

bool pattern_is_one_address(const struct pattern *pattern)
{
    return pattern->kind == PATTERN_NETWORK && pattern->bits == ADDRESS_BITS;
}

bool pattern_texts_match(const cJSON *texts, enum pattern_ports unstated, const struct host *host,
                         uint16_t port)
{
    struct pattern pattern;
    struct error err;

    for (const cJSON *text = cJSON_IsArray(texts) ? texts->child : NULL; text; text = text->next)
        if (pattern_texts_match(text, unstated, host, port))
            return true;
    return cJSON_IsString(texts) && pattern_parse(texts->valuestring, unstated, &pattern, &err) == 0 &&
           pattern_matches(&pattern, host, port);
}
