/* supervisor/network/connection.h: one connection to a server, as the supervisor knows it.
 *
 *   messages.c  what the proxy says of it, checked
 *   judge.c     from the question to the socket: host, request, addresses, record, dial
 *   connection.c      its records, and its one way out
 *   connection_program.c, traffic_limit.c   which executable made it, and how much it may send
 *
 * The supervisor keeps a copy of each socket that it hands over. So it can cut a connection, and count its
 * bytes, whatever the proxy does.
 */
#pragma once

#include "supervisor/dial/dial.h"
#include "supervisor/network/state.h"

struct connection_request {
    cJSON *details; /* The proxy's message, which has the fields of a REQUEST. NULL for a tunnel. */
    char method[NETPROXY_METHOD_MAX + 1];
    char *path;         /* Normalised. Only for an inspected host. */
    cJSON *credentials; /* Those that postern-login chose for it, or NULL. */
};

struct connection {
    struct network *network;
    int64_t number;
    struct environment *environment;
    struct call *call; /* Or NULL. */
    enum via via;
    bool leads_in; /* A published port's. */
    struct host host;
    uint16_t port;
    uint16_t client_port; /* Of the client's own socket, in the sandbox. */
    size_t query;         /* For VIA_DNS: its row of dns_services. */
    char *program;        /* The executable that holds that socket, or PROGRAM_UNKNOWN. */
    struct connection_request request;
    bool inspected;
    struct channel *login; /* To its postern-login, or NULL. */
    bool may_do_without;   /* The credential that postern-login asks about. */

    /* At most one of these is under way. */
    struct ask_waiter *waiter;
    struct dial dial;
    bool dials_inside;
    void (*after_login)(struct connection *connection);

    bool deserted; /* Its client has gone. The verdict is still put on record. */

    struct approval *verdict;   /* Until it is on record. */
    struct addresses addresses; /* Those that have passed. */
    bool allowed;               /* That is on record, so a `net.close` is owed. */
    bool through_upstream, forwarded;
    int socket;
    struct address peer;
};

/* ---- messages.c: routes, whose context is the network. */
int connections_on_open(void *context, struct message *message, struct error *err);
int connections_on_request(void *context, struct message *message, struct error *err);
int connections_on_misnamed(void *context, struct message *message, struct error *err);
int connections_on_renewed(void *context, struct message *message, struct error *err);
int connections_on_close(void *context, struct message *message, struct error *err);

/* ---- judge.c: decides the connection, or its next request. May end it. */
void connection_judge(struct connection *connection);
/* Cuts each that the policy no longer allows. */
void connections_cut(void *network);

/* ---- connection_program.c: the caller owns the result. */
char *connection_find_program(const struct connection *connection);

/* ---- traffic_limit.c */
/* Counts `adding` more bytes as sent, and gives the `meters` of netproxy.h, or NULL. The caller owns them. */
cJSON *connection_meters(const struct connection *connection, uint64_t adding);
bool connection_is_over_limit(const struct connection *connection);

/* ---- connection.c */
struct connection *connection_new(const struct network_listener *listener, int64_t number);
void connection_request_clear(struct connection *connection);
void connection_note_refusal(const struct connection *connection, const char *subject, const char *reason,
                             const char *cure); /* For the closing message of its call. */
int connection_record(struct connection *connection, const struct approval *verdict);
cJSON *connection_message(const struct connection *connection, const char *type);
void connection_tell(const struct connection *connection,
                     const char *type); /* Sends one with no more in it. */
void connection_drop_server(struct connection *connection, const char *error); /* Records its close. */

/* Each of these ends the connection. */
void connection_end(struct connection *connection, const char *error);
/* Records a denial, and tells the client and the call. `cure` is the command that would allow it, or NULL. */
void connection_deny(struct connection *connection, const struct approval *verdict, const char *cure);
PRINTF_LIKE(3, 4)
void connection_deny_by_system(struct connection *connection, enum refusal_kind kind, const char *format,
                               ...);
void connection_fail(struct connection *connection,
                     const char *error); /* It was allowed, but the server is out of reach. */
/* Tells the client and the call, and records no decision. */
void connection_refuse(struct connection *connection, enum refusal_kind kind, const char *reason,
                       const char *cure);
/* Ends a call's connections; without one, an environment's; without either, all. */
void connections_end(struct network *network, const struct environment *environment, const struct call *call);
