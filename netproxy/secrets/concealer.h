/* netproxy/secrets/concealer.h: replacing credentials in a stream of bytes, however it is split.
 *
 * Promises: how much it holds back doesn't depend on how much of a credential the bytes spell. Otherwise a
 *           sandbox that stored guesses on the server could learn one, letter by letter, from the pauses.
 */
#pragma once

#include "common/buffer.h"
#include "common/json.h"

/* A zeroed one conceals nothing. */
struct concealer {
    bool keeps_length; /* Each replacement is cut or padded to the length of what it replaces. */
    bool has_replaced;
    struct buffer held; /* The end of what it was given, where a credential may have begun. */

    /* Private. */
    struct strings secrets, replacements;
    bool is_in_secret[256];
    size_t longest;
    bool has_short_secret;
};

/* Looks for each credential as it is, in lower case, and as JSON, URLs, HTML and base64 spell it. Of a JWT,
 * only the signature is secret. */
void concealer_add_credentials(struct concealer *concealer, const cJSON *credentials);
/* A header that the client wrote as `written` went out as `sent`. */
void concealer_add_header(struct concealer *concealer, const char *sent, const char *written);
bool concealer_is_idle(const struct concealer *concealer); /* It has nothing to look for. */

void concealer_feed(struct concealer *concealer, const char *bytes, size_t length, struct buffer *out);
void concealer_finish(struct concealer *concealer, struct buffer *out); /* It may then take another stream. */
char *concealer_apply(struct concealer *concealer, const char *text);   /* The caller owns the result. */
void concealer_free(struct concealer *concealer);
