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
/* Puts stand-ins for the tokens in the server's answer, and lists those in the empty array `concealed`, as
 * credentials. If there are any, gives the fields that the answer had, which the caller owns. Fails for an
 * answer that has neither a token nor an error, as it may hold tokens in some other form. */
bool oauth_conceal(struct buffer *body, const cJSON *credentials, cJSON *concealed, cJSON **ret_fields);
