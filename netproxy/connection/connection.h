/* netproxy/connection/connection.h: one client of the proxy, from its first byte to its close.
 *
 * A connection is always at one step, a function that does what it can without blocking:
 *
 *   opening.c   learn where the client wants to go, and ask the supervisor
 *   tunnel.c    check the TLS hello, then relay bytes both ways
 *   exchange.c  or carry HTTP, asking about each request
 *   closing.c   tell the client of a refusal, and deliver what is left
 *
 * Only connection.c frees one.
 */
#pragma once

#include "netproxy/connection/pool.h"

enum {
    CLIENT_TIMEOUT_MS = 30 * 1000, /* For a client to say where it wants to go. */
};

enum progress {
    PROGRESS_WAIT,
    PROGRESS_AGAIN,
    PROGRESS_END,
};

struct connection;
struct exchange;

typedef enum progress connection_step(struct connection *connection);

struct connection {
    struct connection_pool *pool;
    connection_step *step;
    struct side client, server;

    int64_t listener;
    struct owner owner;
    enum via via;
    struct host host;
    uint16_t port, client_port;
    int64_t server_id; /* Names the server's side to the supervisor, as "link" in messages. 0 while there is
                          none. */

    struct exchange *exchange; /* The HTTP request under way, or NULL. */
    bool is_http;              /* The client is known to expect an HTTP response. */
    bool is_held;              /* It waits for the answer to an ask. */
    bool draining;             /* Its program has ended. */
    int undelivered, stalls;   /* At the last check of its drain; the checks in a row that saw no change. */
    struct buffer refusal;     /* An HTTP response, kept until a captured client shows what it speaks. */

    struct timer *timer;
    bool overdue; /* The step's deadline has passed. */
};

/* ---- Events. Each may free the connection. */

/* Takes `client`. */
void connection_accept(struct connection_pool *pool, int64_t listener, enum listener_kind kind,
                       struct owner owner, int client, uint16_t client_port);
void connection_allowed(struct connection *connection, const cJSON *answer, int server); /* Takes `server`. */
void connection_refused(struct connection *connection, const cJSON *answer);
void connection_saved(struct connection *connection);
void connection_held(struct connection *connection);
void connection_cut(struct connection *connection);
/* Sends `drained` once none of the call's connections has more to carry. */
void connections_drain(struct connection_pool *pool, struct drain drain);

/* ---- For the steps */

/* Moves on to a step, which has until deadline_ms from now; for ever, if that is 0. */
enum progress connection_go(struct connection *connection, connection_step *step, uint64_t deadline_ms);
/* Asks the supervisor for a connection to host and port or, if there is one, about a request over it.
 * Takes `request`, which may be NULL. */
enum progress connection_ask(struct connection *connection, cJSON *request);
/* Closes the server's side and tells the supervisor. Takes `report`; NULL sends a plain `close`. */
void connection_release(struct connection *connection, cJSON *report);
void connection_release_for(struct connection *connection, const char *fault);
/* Keeps the link, so that the supervisor need not find out again whose it is. */
void connection_close_server(struct connection *connection);

connection_step opening_proxy, opening_capture, opening_port;

enum progress tunnel_begin(struct connection *connection, bool inspect);
connection_step tunnel_relay;

enum progress exchange_await_request(struct connection *connection, uint64_t deadline_ms);
enum progress exchange_begin(struct connection *connection, const cJSON *answer, bool new_server);
void exchange_saved(struct connection *connection);
/* Passes on what the server sends after an upgrade, without credentials. */
void exchange_filter_upgraded(struct connection *connection);
bool exchange_wants_head_only(const struct exchange *exchange); /* Accepts NULL. */
void exchange_free(struct exchange *exchange);                  /* Accepts NULL. */

/* Says no in whatever the client speaks, and closes. `status` and `cause` are as for HTTP. */
enum progress closing_refuse(struct connection *connection, int status, const char *cause, const char *text);
enum progress closing_begin(struct connection *connection); /* Delivers what is left, then closes. */
enum progress closing_reset(struct connection *connection); /* The same, but the client sees a failure. */
