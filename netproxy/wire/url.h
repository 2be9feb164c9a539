/* netproxy/wire/url.h: percent-encoding, and forms. The caller owns what these return. */
#pragma once

#include "common/json.h"

char *url_escape(const char *text);
cJSON *form_parse(const char *text); /* An object of texts. Of a name that repeats, the last counts. */
char *form_print(const cJSON *fields);
