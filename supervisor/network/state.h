/* supervisor/network/state.h: what the files of this folder share.
 *
 *   network.c     the calls of network.h
 *   process.c     the proxy's process and channel
 *   listeners.c   the sockets at which sandboxes reach the proxy
 *   drain.c       waiting for what a call sent last
 *   inspection.c  the files that make a sandbox trust the session's authority
 */
#pragma once

#include "common/message.h"
#include "netproxy/netproxy.h"
#include "supervisor/approvals/state.h"

struct channel;
struct inspection;
struct watch;

struct network {
    struct live_policy *policy;
    struct approvals *approvals;
    struct inspection *inspection; /* NULL if the session began with no inspected host. */
    bool inspects_all;             /* Every program trusts its authority, and not only git. */

    cJSON *credentials; /* As network_add_logins takes them. The policy's have `serves_git`. */
    cJSON *git_hosts;   /* NULL if there are none. */
    struct strings authorities;
    bool git_names_authority;
    struct strings placeholders; /* NAME=PLACEHOLDER, for each credential of the policy's. */

    pid_t process;
    struct channel *proxy; /* NULL while no proxy runs. */
    bool proxy_is_ready;
    uint64_t retry_at; /* After a proxy that could not start, no other is tried until then. */

    struct map listeners; /* Of struct network_listener, by number. */
    int64_t last_listener;
    struct map connections; /* Of struct connection, by number. */
    size_t connection_limit;
    struct map drains; /* Of struct network_drain, by their call's serial. */
};

/* ---- process.c */

/* Starts the proxy unless it runs, and gives it every listener. Says whether there is one now. */
bool proxy_process_ensure(struct network *network);
void proxy_process_stop(struct network *network);
/* Takes message, and sends a copy of fd unless that is -1. Says whether it went. */
bool proxy_process_tell(struct network *network, cJSON *message, int fd);

/* ---- listeners.c */

struct network_listener {
    struct network *network;
    int64_t number;
    enum listener_kind kind;
    struct environment *environment;
    struct call *call; /* Or NULL. */
    uint16_t port;     /* For LISTENER_PORT. */
    bool leads_in;     /* For LISTENER_PORT: it is on the machine, and leads into the sandbox. */
    int fd;
    struct watch *watch; /* For the first packet, while no proxy runs. */
};

/* Copies the listener and takes its descriptor. With one of -1, it does not listen yet. */
struct network_listener *listeners_add(const struct network_listener *listener);
int listeners_add_ports(struct network *network, struct environment *environment, struct error *err);
/* Removes a call's listeners or, without one, all of an environment's. */
void listeners_remove(struct network *network, const struct environment *environment,
                      const struct call *call);
/* Hands each to the proxy that has just started or, if it has just ended, watches them again. */
void listeners_assign(struct network *network);
bool listeners_have_client(const struct network *network, const struct call *call);

/* ---- drain.c */

int drains_on_drained(void *context, struct message *message, struct error *err);
void drains_end_all(struct network *network); /* The proxy has gone. */
void drains_cancel(struct network *network, const struct call *call);

/* ---- inspection.c */

int inspection_open(struct network *network, struct error *err);
void inspection_free(struct inspection *inspection); /* Accepts NULL. */
/* Whether the files must be written without delay. Accepts NULL. */
bool inspection_is_awaited(const struct inspection *inspection);
/* Completes the `trust` message for a new proxy. Returns how many descriptors go with it. */
size_t inspection_greet(const struct inspection *inspection, cJSON *trust, int ret_fds[2]);
/* The proxy has written the files or, without `authority`, never will. Accepts a NULL inspection. */
void inspection_release_files(struct inspection *inspection, const char *authority);
const char *inspection_system_bundle(void); /* Or NULL. */
