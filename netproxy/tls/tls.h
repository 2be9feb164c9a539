/* netproxy/tls/tls.h: what postern-proxy-tls adds to the proxy. Only this folder uses OpenSSL.
 *
 * Distrusts: clients and servers alike.
 * Promises:  nothing is sent to a server before it has proved to be the host that was allowed.
 */
#pragma once

#include <openssl/ssl.h>

#include "netproxy/proxy.h"

/* ---- authority.c: the session's certificate authority */

/* Makes a new authority, or takes up the one that authority_export gave. */
int authority_open(const char *exported, struct error *err);
char *authority_export(bool with_key); /* PEM, which the caller owns. */
/* Gives a TLS session a certificate for `host`. */
bool authority_certify(SSL *session, const struct host *host);

/* ---- layer.c: TLS over a side */

int tls_prepare(struct error *err);
void tls_set_roots(const char *roots); /* The PEM certificates that vouch for servers. */
int tls_accept_client(struct side *side, const struct host *host, struct error *err);
int tls_connect_server(struct side *side, const struct host *host, struct error *err);
int tls_error(struct error *err, const char *doing); /* Records OpenSSL's reason. */

/* ---- java_store.c */

/* Appends a trust store, in Java's JKS format, of the PEM certificates. */
void java_store_write(const char *certificates, struct buffer *out);

/* ---- credentials.c */

/* As struct inspector describes it. It also swaps inside Basic authentication. */
char *credentials_swap(const char *value, const cJSON *credentials, const char *from, const char *to);
