/* supervisor/dial/dial.h: connecting a socket. It checks nothing, and holds up neither the loop nor the exit.
 */
#pragma once

#include "supervisor/dial/resolver.h"
#include "supervisor/dial/upstream.h"

struct dial;

/* Runs once, from the loop, within a bounded time; the dial is gone by then. The handler owns `socket`, which
 * is non-blocking. After a failure it is -1, and `why` names the host and the cause. */
typedef void dial_handler(void *context, int socket, const struct error *why);

struct dial_plan {
    const struct host *host;
    uint16_t port;
    const struct addresses *addresses; /* Where the host is; NULL to have it looked up. */
    struct address *ret_peer;          /* Gets the address that answered. Or NULL. */
    const struct upstream *upstream;   /* Or NULL. With one, `addresses` is not used. */
    const char *method, *target; /* Begin this request at the upstream proxy, and not a tunnel. Or NULL. */
    int minor_version;           /* Of that request. */
};

struct dial *dial_start(const struct dial_plan *plan, dial_handler *on_done,
                        void *context); /* Copies the plan. */
/* For an endpoint that the user named, such as the model's: never pass a host that a sandbox or a model
 * chose. The way leads through the upstream proxy, if there is one for it. `host` is as in a URL. */
struct dial *dial_endpoint(const struct policy *policy, const char *host, uint16_t port,
                           dial_handler *on_done, void *context);
void dial_cancel(struct dial *dial); /* The handler will not run. Accepts NULL. */
