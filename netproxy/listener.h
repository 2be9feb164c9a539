/* netproxy/listener.h: the sockets that sandboxes reach the proxy at. */
#pragma once

#include "netproxy/proxy.h"

void proxy_listener_open(struct proxy *proxy, int64_t number, enum listener_kind kind, struct owner owner,
                         int fd);
/* Takes in the connections that wait at an environment's listeners. */
void proxy_listeners_accept(struct proxy *proxy, int64_t environment);
void proxy_listeners_close(struct proxy *proxy, struct owner group);
