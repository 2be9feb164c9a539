/* supervisor/network/network.h: the supervisor's side of a session's network: it decides, dials and records.
 *
 * Runs in:   the supervisor, privileged.
 * Distrusts: the proxy, which reads every byte that a sandbox sends and may have been taken over.
 * Promises:  a socket leaves the supervisor only for a host and port that were allowed, connected to an
 *            address that was checked, after the decision was written down.
 */
#pragma once

#include "supervisor/approvals/state.h"

struct network;

/* Not from a handler. */
int network_open(struct live_policy *policy, struct approvals *approvals, struct network **ret,
                 struct error *err);
void network_close(struct network *network); /* Accepts NULL. */

/* Adds what the user's settings and an agent's login hold. Call it once, before the first packet,
 * also with NULL; not from a handler.
 *   credentials  [{name, placeholder, hosts, env | file and pointer, read_only?, ask?, programs?, refresh?}]
 *   git_hosts    the hosts for which the user has a git credential helper
 *   authorities  more files of certificates that vouch for servers
 *   git_names_authority  one of those is from git's settings
 *
 * With neither `env` nor `file`, supervisor/settings has a credential's value. `refresh` is for an OAuth
 * token: {host, path, field, expires?}, where `field` names it in the login server's answers. */
int network_add_logins(struct network *network, const cJSON *logins, struct error *err);

/* The environment's sandbox is ready. Also opens `host_ports` and `publish`. */
int network_add_environment(struct network *network, struct environment *environment, struct error *err);
/* Closes its connections. Also for one whose holder died, which may be added again, or that never was. */
void network_remove_environment(struct network *network, struct environment *environment);

/* What a call needs beyond the policy: placeholders for credentials, and the variables and files that make
 * its programs trust the session's authority. Appends to set_variables; the binds are borrowed. */
void network_prepare_call(struct network *network, struct strings *set_variables,
                          const struct sandbox_bind **ret_binds, size_t *ret_count);
/* Takes both descriptors. Either may be -1. */
void network_add_call(struct network *network, struct call *call, int proxy_listener, int dns_socket);
/* The call's processes have ended, but what they sent last may still be on its way. Returns false if nothing
 * is. Else on_drained runs once, from the loop, in a bounded time, unless the call is removed first. */
bool network_drain_call(struct network *network, struct call *call, void (*on_drained)(void *context),
                        void *context);
/* Closes its connections, each with its `net.close`. Also for a call that was never added. */
void network_remove_call(struct network *network, struct call *call);
