/* cli/control.h: requests to live sessions. state/control.h describes the socket. */
#pragma once

#include "common/json.h"

/* The sessions that have a socket. */
void control_sessions(struct strings *into);
/* Returns a socket to the session. */
int control_connect(const char *session, struct error *err);
/* Fails with -ENOENT if the session has gone, or with the session's own error. The caller owns *ret_reply. */
int control_request(const char *session, const cJSON *request, cJSON **ret_reply, struct error *err);
