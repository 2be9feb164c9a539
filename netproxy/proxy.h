/* netproxy/proxy.h: the proxy process: what it holds, and its end of the channel to the supervisor.
 *
 * Runs in:   postern-proxy and postern-proxy-tls, confined.
 * Distrusts: sandboxes and servers. It believes the supervisor.
 */
#pragma once

#include "common/channel.h"
#include "netproxy/connection/side.h"
#include "netproxy/names.h"
#include "netproxy/netproxy.h"

/* What postern-proxy-tls adds. */
struct inspector {
    /* Handles `trust`, and adds its answer to `ready`. */
    int (*trust)(struct message *message, cJSON *ready, struct error *err);
    /* Each puts TLS over a side: posing as `host` to a client, or making sure that a server is `host`. */
    int (*meet_client)(struct side *side, const struct host *host, struct error *err);
    int (*meet_server)(struct side *side, const struct host *host, struct error *err);
    /* A header's value with each placeholder swapped for its credential. The caller owns it. */
    char *(*reveal)(const char *value, const cJSON *credentials);
    char *(*conceal)(const char *value, const cJSON *credentials); /* The other way round. */
};

struct proxy {
    uv_loop_t loop;
    struct channel *supervisor;
    const struct inspector *inspector; /* NULL in postern-proxy. */
    struct stub_names names;
    struct map listeners;   /* Of struct proxy_listener, by number. */
    struct map connections; /* Of struct connection, by their own address. */
    struct map links;       /* Of struct connection, by the number of their link. */
    int64_t last_link;
};

/* Confines the process, and serves until the supervisor has gone. */
_Noreturn void proxy_run(const struct inspector *inspector);
