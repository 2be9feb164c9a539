/* netproxy/listener.h: the sockets that sandboxes reach the proxy at. */
#pragma once

#include "netproxy/connection/pool.h"

void proxy_listener_open(struct connection_pool *pool, int64_t number, enum listener_kind kind,
                         struct owner owner, int fd);
/* Takes in the connections that wait at an environment's listeners. */
void proxy_listeners_accept(int64_t environment);
void proxy_listeners_close(struct owner group);
