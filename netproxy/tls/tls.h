/* netproxy/tls/tls.h: the proxy's TLS. Only this folder uses OpenSSL, and sets it up on first use.
 *
 * Distrusts: clients and servers alike.
 * Promises:  nothing is sent to a server before it has proved to be the host that was allowed.
 */
#pragma once

#include <openssl/ssl.h>

#include "common/message.h"
#include "netproxy/side.h"
#include "policy/host.h"

/* ---- trust.c: who vouches for servers, and the files that make a sandbox trust the proxy */

/* Reads what TLS needs from files, before the proxy gives those up. `more` names files, one a line. */
void trust_read_files(const char *more);
const char *trust_roots(void);            /* PEM. */
void trust_keep(struct message *message); /* Takes the files of `trust`. */
bool trust_is_pending(void);
/* Makes the authority that `trust` asked for, writes those files, and adds the authority to `ready`. */
int trust_open(cJSON *ready, struct error *err);

/* ---- authority.c: the session's certificate authority */

/* Makes a new authority, or takes up the one that authority_export gave. */
int authority_open(const char *exported, struct error *err);
char *authority_export(bool with_key); /* PEM, which the caller owns. */
/* Gives a TLS session a certificate for `host`. */
bool authority_certify(SSL *session, const struct host *host);

/* ---- layer.c: TLS over a side, posing as `host` to a client, or making sure that a server is `host` */

int tls_accept_client(struct side *side, const struct host *host, struct error *err);
int tls_connect_server(struct side *side, const struct host *host, struct error *err);
int tls_error(struct error *err, const char *doing); /* Records OpenSSL's reason. */

/* ---- java_store.c */

/* Appends a trust store, in Java's JKS format, of the PEM certificates. */
void java_store_write(const char *certificates, struct buffer *out);
