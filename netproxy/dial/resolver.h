/* netproxy/dial/resolver.h: name look-ups that do not hold up the loop. */
#pragma once

#include "policy/addresses.h"
#include "policy/host.h"

struct lookup;

/* `found` is NULL after a failure. The look-up is gone by then. */
typedef void lookup_handler(void *context, const struct addresses *found, const struct error *why);

/* The handler runs later, from the loop. */
struct lookup *lookup_start(const struct host *host, lookup_handler *on_found, void *context);
void lookup_cancel(struct lookup *lookup); /* Accepts NULL. */

/* Returns a socket that brings the SRV record of a service's name, or the TXT record of any other. A name
 * without such records gets a bare header, and a failure nothing. */
int lookup_records(const char *name, struct error *err);
