/* settings/collect/secrets.h: telling a secret by its name or its look. Pure. */
#pragma once

#include <stdbool.h>

/* `name` is in lower case. The value counts too, as a flag called always-auth is no secret. */
bool name_is_secret(const char *name, const char *value);
/* Whether the whole text is a token of a well-known form, or looks random. */
bool word_is_token(const char *text);
/* Whether there is one in a command, a list of options or an address. Placeholders don't count. */
bool text_holds_secret(const char *text);
/* Whether a file has one in PEM, also within a string. A script that only looks for such keys has none. */
bool holds_private_key(const char *text);
