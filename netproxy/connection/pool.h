/* netproxy/connection/pool.h: the proxy's connections, and what they share. */
#pragma once

#include "common/channel.h"
#include "netproxy/names.h"
#include "netproxy/netproxy.h"
#include "netproxy/side.h"

struct connection_pool {
    uv_loop_t loop;
    struct channel *supervisor;
    struct stub_names names;
    struct map connections;  /* Of struct connection, by their own address. */
    struct map by_server_id; /* Those that the supervisor knows of. */
    int64_t last_server_id;
    struct drain {
        struct owner call;
        bool ownerless; /* No other call could have made the connections that name none. */
        int checks;
    } * drains; /* Calls whose programs have ended, until all that they sent is out. */
    size_t drain_count;
    struct timer *drain_check; /* Made for the first drain. */
    struct map
        credentials_sent; /* Of cJSON arrays, by host. A server may repeat one in any later response. */
    struct map meters;    /* Of uint64_t, by name: what may still be sent under each max_upload_mb. */
};
