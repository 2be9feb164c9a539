/* supervisor/network/credentials.h: the user's tokens and logins, of which a sandbox sees only placeholders.
 *
 *   credentials.c  which there are, and which hosts they are for
 *   login_use.c    the helper that decides what a request may use, and fetches it
 *
 * Promises: the proxy gets a value only with a request to one of its hosts.
 */
#pragma once

#include "supervisor/network/connection.h"

int credentials_open(struct network *network, struct error *err); /* Those of the policy. */
/* Copies of those for the connection's host, marked as netproxy/netproxy.h says; NULL if there are none. */
cJSON *credentials_at(const struct connection *connection);
bool git_helper_is_for(const struct connection *connection);
/* Whether the connection must be inspected for a credential's sake. */
bool credentials_concern(const struct connection *connection);

void login_use_read(struct connection *connection,
                    const cJSON *request); /* In place of the last request's. */
void login_use_forget(struct connection *connection);
bool login_use_is_busy(const struct connection *connection);
/* Calls `next`, now or later, unless it ends the connection. */
void login_use_judge(struct connection *connection, void (*next)(struct connection *connection));
cJSON *login_use_credentials(const struct connection *connection); /* Once, for `allowed`; may be NULL. */
int login_use_renew(struct connection *connection, const cJSON *renewed, struct error *err);

int connections_on_renewed(void *context, struct message *message, struct error *err); /* In messages.c. */
