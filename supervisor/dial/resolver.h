/* supervisor/dial/resolver.h: name look-ups that hold up neither the loop nor the exit. */
#pragma once

#include <uv.h>

#include "policy/host.h"

enum {
    ADDRESSES_MAX = 16
};

struct addresses {
    size_t count;
    struct address items[ADDRESSES_MAX];
};

struct lookup;

/* `found` is NULL after a failure. The look-up is gone by then. */
typedef void lookup_handler(void *context, const struct addresses *found, const struct error *why);

/* For a literal address, or a name that was found a moment ago, fills *ret and returns NULL. Else the handler
 * runs later, from the loop. */
struct lookup *lookup_start(const struct host *host, lookup_handler *on_found, void *context,
                            struct addresses *ret);
void lookup_cancel(struct lookup *lookup); /* Accepts NULL. */

/* Whether an address is one of this machine's. When that can't be learnt, every address is. */
bool address_is_own(const struct address *address);
