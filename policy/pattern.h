/* policy/pattern.h: the patterns that rules, grants and filters name hosts by.
 *
 * Distrusts: the text; a repository may have written it.
 */
#pragma once

#include "policy/host.h"

struct cJSON;

enum {
    PATTERN_SIZE = ENDPOINT_SIZE + sizeof "**."
};

enum pattern_kind {
    PATTERN_NAME,         /* example.com */
    PATTERN_BELOW,        /* *.example.com */
    PATTERN_AT_AND_BELOW, /* **.example.com */
    PATTERN_ANY,          /* a lone star */
    PATTERN_NETWORK,      /* 192.0.2.7, 192.0.2.0/24, [2001:db8::1] */
};

enum pattern_ports {
    PORTS_WEB, /* 80 and 443: what an allow without a port means. */
    PORTS_ALL, /* What a deny without a port means. */
    PORTS_ONE,
};

/* A plain value: copy it freely. */
struct pattern {
    enum pattern_kind kind;
    enum pattern_ports ports;
    uint16_t port;    /* For PORTS_ONE. */
    bool port_given;  /* It was written with a port, or with a star for one. */
    uint8_t bits;     /* For PATTERN_NETWORK, of 128. */
    struct host host; /* The name without its wildcard, or the network's first address. */
};

/* `unstated` is what no port means. Fails with -EINVAL and a message that names the cure. */
int pattern_parse(const char *text, enum pattern_ports unstated, struct pattern *ret, struct error *err);
void pattern_format(const struct pattern *pattern, char into[PATTERN_SIZE]); /* Its canonical spelling. */

bool pattern_matches(const struct pattern *pattern, const struct host *host, uint16_t port);
/* Parses a text, or each of a list, and matches that. What is no pattern matches nothing. */
bool pattern_texts_match(const struct cJSON *texts, enum pattern_ports unstated, const struct host *host,
                         uint16_t port);
bool pattern_matches_port(const struct pattern *pattern, uint16_t port);
bool pattern_is_one_address(const struct pattern *pattern);
