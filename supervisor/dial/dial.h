/* supervisor/dial/dial.h: looking names up and connecting sockets. It checks no policy.
 *
 * postern-dial (netproxy/netproxy.h) does whatever means waiting for the network, or reading what it sends.
 */
#pragma once

#include "policy/addresses.h"
#include "policy/policy.h"

struct dial_result {
    const char *failure;        /* It names the host and the cause. NULL after a success. */
    int socket;                 /* Non-blocking, and the handler's to close. Or -1. */
    struct addresses addresses; /* Those that a look-up found, or the one that the socket leads to. */
};

/* Its owner sets the handler, which runs once for each job, perhaps before the call that began it returns. */
struct dial {
    void (*on_done)(void *context, const struct dial_result *result);
    void *context;
    int64_t job; /* 0 while none is under way. */
};

void dial_look_up(struct dial *dial, const struct host *host);
void dial_records(struct dial *dial, const char *name); /* The socket brings a name server's answer. */
void dial_addresses(struct dial *dial, const struct host *host, uint16_t port,
                    const struct addresses *addresses);
/* By name, through `upstream` unless that is NULL. `request` may be NULL; else it is taken, and has the
 * `method`, `target` and `minor_version` that the upstream proxy gets in place of a CONNECT. */
void dial_name(struct dial *dial, const struct host *host, uint16_t port, const struct upstream *upstream,
               cJSON *request);
void dial_cancel(struct dial *dial); /* The handler will not run. */

/* The company's proxy for a host, or NULL. `plain_http` says that the traffic is known to be that. */
const struct upstream *upstream_for(const struct policy *policy, const struct host *host, uint16_t port,
                                    bool plain_http);
/* Whether an address is one of this machine's. When that can't be learnt, every address is. */
bool address_is_own(const struct address *address);

/* Starts postern-dial unless it runs, as any job would. Returns whether it does. */
bool dial_prepare(struct error *err);
