/* netproxy/connection/pool.h: the proxy's connections, and what they share. */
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
    int (*accept_client)(struct side *side, const struct host *host, struct error *err);
    int (*connect_server)(struct side *side, const struct host *host, struct error *err);
    /* A header's value with one form of each credential swapped for the other. `from` and `to` are the keys
     * "placeholder" and "value". The caller owns the result. */
    char *(*swap)(const char *value, const cJSON *credentials, const char *from, const char *to);
};

struct connection_pool {
    uv_loop_t loop;
    struct channel *supervisor;
    const struct inspector *inspector; /* NULL in postern-proxy. */
    struct stub_names names;
    struct map connections;  /* Of struct connection, by their own address. */
    struct map by_server_id; /* Those that the supervisor knows of. */
    int64_t last_server_id;
};
