/* netproxy/secrets/oauth.h: refreshing a login (RFC 6749, section 6) for a sandbox that has only
 * placeholders.
 *
 * Distrusts: the request. Its answer replaces the user's own login, so it must be for no other account.
 */
#pragma once

#include "common/buffer.h"
#include "common/json.h"

/* If `body` asks to refresh the login in `credentials`, writes it anew with the real token and only the
 * standard's fields, and returns true. */
bool oauth_reveal(struct buffer *body, const cJSON *credentials);
/* Puts stand-ins for the tokens in the server's answer, and returns the fields that it had, which the caller
 * owns. Returns NULL if the answer has no token. */
cJSON *oauth_conceal(struct buffer *body, const cJSON *credentials);
