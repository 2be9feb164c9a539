/* supervisor/dial/upstream.h: the company's proxy, from the policy or the usual variables.
 *
 * Promises: its password is in `authorization` alone, and in no message.
 */
#pragma once

#include "common/buffer.h"
#include "policy/policy.h"

/* Gives the proxy that leads to a host, or NULL if the way is direct. Fails, and still gives it, for one that
 * can't be used. `plain_http` says that the traffic is known to be that. */
int upstream_choose(const struct policy *policy, const struct host *host, uint16_t port, bool plain_http,
                    const struct upstream **ret, struct error *err);

/* Fails if the policy would let a proxy variable that holds a password into a sandbox. */
int upstream_check_passed(const struct policy *policy, struct error *err);

/* A whole CONNECT request. */
void upstream_write_connect(const struct upstream *upstream, const char *endpoint, struct buffer *out);
/* The start of one plain request, which is to be the last of its connection. */
void upstream_write_request(const struct upstream *upstream, const char *endpoint, const char *method,
                            const char *target, int minor_version, struct buffer *out);
/* Takes the answer to a CONNECT off a socket, and not a byte more; `answer` keeps what has come so far.
 * Returns 1 once the tunnel stands, and 0 while more is to come. */
int upstream_read_answer(int socket, struct buffer *answer, struct error *err);
