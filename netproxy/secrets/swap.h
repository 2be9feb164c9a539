/* netproxy/secrets/swap.h: finding placeholders in a request's headers, and putting credentials in their
 * place.
 *
 * `credentials` is the list that the supervisor sent for one request (netproxy/netproxy.h). Every char *
 * returned here belongs to the caller.
 */
#pragma once

#include "common/json.h"

/* Adds the placeholders in a header's value, also those inside Basic authentication, without their prefixes.
 */
void swap_find(const char *header, struct strings *into);
/* The header's value with each credential that is marked `swap` in the place of its placeholder. */
char *swap_reveal(const char *header, const cJSON *credentials);
/* Whether the header holds the placeholder of a credential that is marked `omit`. */
bool swap_is_omitted(const char *header, const cJSON *credentials);
/* Whether a login that the policy did not give would go into a header that is not for logins. Servers log,
 * store and repeat those, in any spelling. */
bool swap_is_misplaced(const char *name, const char *header, const cJSON *credentials);

/* The length of a JWT's header and claims, with the dot after each. 0 for any other token. */
size_t claims_length(const char *token);
/* What a sandbox sees of a token. A JWT keeps its claims, which agents read, and loses its signature. */
char *swap_stand_in(const char *token, const char *placeholder);
bool swap_is_stand_in(const char *text, const cJSON *credential);

char *basic_decode(const char *header); /* "USER:PASSWORD", or NULL if this is no Basic authentication. */
char *base64_print(const void *bytes, size_t length);
