/* netproxy/connection/exchange.h: one HTTP request and its response.
 *
 *   request.c   read the request's head, ask about it, and write it anew
 *   login.c     read ahead in a body that says how a login would be used, or needs a token put in
 *   exchange.c  carry both bodies
 *   response.c  write the response anew, without any credential
 */
#pragma once

#include "netproxy/connection/connection.h"
#include "netproxy/secrets/body.h"
#include "netproxy/secrets/websocket.h"
#include "netproxy/wire/git.h"
#include "netproxy/wire/http.h"

struct exchange {
    struct http_head request, response;
    char *target;    /* The path and the query. */
    char *authority; /* For the Host header; NULL if a tunnel's client sent none. */
    cJSON *question; /* For the supervisor, until it is asked. */
    cJSON *answer;   /* The supervisor's. */
    struct git_request git;
    struct buffer read_ahead; /* Of the request's body, without its framing. */

    bool secure;       /* It goes to the server over TLS. */
    bool new_server;   /* This is the first request over this connection to the server. */
    bool forwarded;    /* It goes through an upstream proxy. */
    bool upgrade;      /* The server was asked to switch protocols. */
    bool continued;    /* The proxy has answered its Expect header. */
    bool conceals;     /* Its host has a credential, or has been sent one. */
    bool renews;       /* It refreshes the user's login, so its response matters even if the client goes. */
    bool keeps_client; /* The response lets the client send another request. */
    bool request_read, request_sent, response_begun;

    /* The rest is for a response that may hold a credential. */
    struct concealer concealer;
    struct body_filter filter;
    struct websocket_filter websocket;
    struct buffer unfiltered; /* Of the response's body, without its framing. */
    enum {
        RESPONSE_PASSES,
        RESPONSE_GATHERS, /* Its head waits until the whole body has been seen. */
        RESPONSE_AWAITS_SAVE,
        RESPONSE_FILTERS,
    } stage;
    bool response_read, sends_chunks;
};

enum progress request_refuse(struct connection *connection, int status, const char *fault);
/* Writes the request's head, and what was read ahead of its body, as the supervisor's answer says. */
void request_write(struct connection *connection, struct buffer *out);

enum progress login_ask(struct connection *connection); /* Asks the question, with the placeholders in it. */
enum progress login_begin(struct connection *connection); /* The answer has come. */

enum progress exchange_send(struct connection *connection);
enum progress exchange_fail(struct connection *connection, const char *fault); /* Answers with 502. */
/* Moves what has arrived of a body to `out`, without its framing. */
enum wire_result exchange_read_body(struct http_head *head, struct side *from, struct buffer *out);

bool exchange_keeps_server(const struct exchange *exchange);
void response_write_head(struct connection *connection); /* For one without a body. */
/* Returns why the body can't be passed on, or NULL. */
const char *response_begin_body(struct connection *connection);
/* For any stage but RESPONSE_PASSES. A failure sets the response's `fault`. */
enum wire_result response_filter_body(struct connection *connection);
