/* netproxy/proxy.h: the proxy process, and its end of the channel to the supervisor.
 *
 * Runs in:   postern-proxy, confined.
 * Distrusts: sandboxes and servers. It believes the supervisor.
 */
#pragma once

/* Confines the process, and serves until the supervisor has gone. */
_Noreturn void proxy_run(void);
