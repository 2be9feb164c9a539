/* netproxy/wire/dns.h: the DNS stub's messages. No query is ever forwarded as it came. */
#pragma once

#include "common/buffer.h"
#include "policy/host.h"

enum {
    DNS_REPLY_MAX = 512
};

/* Gives the IPv4 address that stands for a name. */
typedef struct address dns_lookup(void *context, const struct host *name);

/* A query for one of dns_services. */
struct dns_wanted {
    struct host host; /* Its text is empty for any other query. */
    size_t service;
};

/* Returns the reply's length: 0 for a packet that deserves none. */
size_t dns_answer(const uint8_t *query, size_t length, dns_lookup *lookup, void *context,
                  uint8_t reply[DNS_REPLY_MAX], struct dns_wanted *ret_wanted);
/* These complete the reply to a wanted query. `answer` is a name server's, to the same question. */
void dns_add_records(struct buffer *reply, const uint8_t *answer, size_t length);
void dns_refuse(struct buffer *reply);
