/* supervisor/calls/identity.h: the supervisor's side of identity/identity.h, for one call.
 *
 * It reads nothing from the stub: each connection goes straight to a helper.
 */
#pragma once

#include "supervisor/base/owner.h"

struct identity_port;

/* Takes `listener`, and borrows `proxy_listener`. */
struct identity_port *identity_port_open(struct call *call, int listener, int proxy_listener);
void identity_port_close(struct identity_port *port); /* Ends its helpers. Accepts NULL. */
