/* supervisor/network/credentials.h: the user's tokens and logins, of which a sandbox sees only placeholders.
 *
 *   credentials.c  which there are, and which hosts they are for
 *   login.c        the helper that decides what a request may use, and fetches it
 *
 * Promises: the proxy gets a value only with a request to one of its hosts.
 */
#pragma once

#include "supervisor/network/connection.h"

int credentials_open(struct network *network, struct error *err); /* Those of the policy. */
bool credential_is_for(const struct connection *connection);      /* At its host, or its login server. */
bool git_helper_is_for(const struct connection *connection);

/* Has the request's credentials chosen. Calls `next`, now or later, unless it ends the connection. */
void login_judge(struct connection *connection, void (*next)(struct connection *connection));
int login_renew(struct connection *connection, const cJSON *renewed, struct error *err);
void login_close(struct connection *connection);
