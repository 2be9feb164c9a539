/* netproxy/connection/exchange.h: one HTTP request and its response. Shared by request.c and exchange.c. */
#pragma once

#include "netproxy/connection/connection.h"
#include "netproxy/wire/http.h"

struct exchange {
    struct http_head request, response;
    char *target;    /* The path and the query. */
    char *authority; /* For the Host header; NULL if a tunnel's client sent none. */
    cJSON *revealed; /* The host's credentials, if the request carried one; else NULL. */

    bool new_server; /* This is the first request over this connection to the server. */
    bool forwarded;  /* It goes through an upstream proxy. */
    bool upgrade;    /* The server was asked to switch protocols. */
    bool request_sent, response_begun;
};

/* Writes the request's head anew, as the supervisor's answer says. */
void request_write_head(struct connection *connection, const cJSON *answer, struct buffer *out);
