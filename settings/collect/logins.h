/* settings/collect/logins.h: the placeholders that stand for secrets, each for one host.
 *
 * Every char * returned here belongs to the caller.
 */
#pragma once

#include "settings/collect/collection.h"

/* Depends on the workspace and the subject, and never on the secret. */
char *placeholder_for(const struct collection *all, const char *subject);
void logins_add_credential(struct collection *all, cJSON *credential); /* Takes it. */

/* HOST:PORT of an address that begins with https:// or //; NULL for any other, and for NULL. */
char *login_host(const char *url);
/* A placeholder that lets a sandbox read from the address's host. NULL if it has no such host. */
char *login_add(struct collection *all, const char *url, const char *secret);
/* The same for USER:PASSWORD, of which the user stays unless it is the token. */
char *login_add_pair(struct collection *all, const char *url, const char *user, const char *password);
/* The text, with each login in an address replaced by placeholders, or removed where that can't be. */
char *logins_replace_in_urls(struct collection *all, const char *text);

char *base64_encode(const char *text);
char *base64_decode(const char *text); /* NULL unless it gives a text. */
