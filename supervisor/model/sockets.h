/* supervisor/model/sockets.h: the sockets that a model process asks for (see agent/model/client.h).
 *
 * Distrusts: the process. All that it can do here is ask for a bounded number of sockets to one endpoint.
 */
#pragma once

#include "common/channel.h"
#include "common/map.h"
#include "policy/policy.h"

/* The owner sets the first three, and zeroes the rest. */
struct model_sockets {
    const struct policy *policy;
    cJSON *setup;            /* It names the endpoint. */
    struct channel *channel; /* Its context begins with this struct. */
    struct map wanted;
};

extern const struct channel_route model_sockets_routes[];

void model_sockets_close(struct model_sockets *sockets); /* Closes the channel too. It may be repeated. */
