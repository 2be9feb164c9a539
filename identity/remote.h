/* identity/remote.h: the repository that a stub names.
 *
 * Distrusts: the request. No part of a remote that passes can be read as an option, by a shell, or as a way
 * up.
 */
#pragma once

#include "common/json.h"

/* It borrows from the request. `user` and `port` may be NULL. */
struct remote {
    const char *service, *user, *host, *port, *path;
    bool is_push;
};

int remote_read(const cJSON *request, struct remote *ret, struct error *err);
/* HOST/PATH, as rules match it and asks show it. The caller owns it. */
char *remote_name(const char *host, const char *path);
