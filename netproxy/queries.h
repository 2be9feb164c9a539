/* netproxy/queries.h: DNS queries for SRV and TXT records, which the supervisor decides and looks up. */
#pragma once

#include <sys/socket.h>

#include "netproxy/connection/pool.h"
#include "netproxy/wire/dns.h"

struct query_origin {
    int64_t listener, call;
    int fd; /* The listener's. */
    struct sockaddr_storage sender;
    socklen_t sender_size;
};

/* `reply` is what dns_answer gave: the question, without an answer. */
void query_begin(struct connection_pool *pool, const struct query_origin *origin,
                 const struct dns_wanted *wanted, const uint8_t *reply, size_t length);
/* Takes the socket on which the answer will come; -1 stands for a refusal. Says whether `link` is a query's.
 */
bool query_settle(int64_t link, int socket);
void queries_forget(int64_t listener);
