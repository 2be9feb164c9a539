#include <resolv.h>
#include <string.h>
#include <strings.h>

#include "netproxy/tls/tls.h"

static char *swap(const char *text, const cJSON *credentials, const char *from, const char *to)
{
    char *result = text_copy(text);
    const cJSON *credential;

    cJSON_ArrayForEach(credential, credentials) {
        const char *sought = json_text(credential, from), *rest = result;
        scoped_buffer swapped = {0};

        for (const char *found; (found = strstr(rest, sought)); rest = found + strlen(sought))
            buffer_printf(&swapped, "%.*s%s", (int)(found - rest), rest, json_text(credential, to));
        buffer_add(&swapped, rest);
        free(result);
        result = buffer_take(&swapped);
    }
    return result;
}

/* Returns NULL unless the value is Basic authentication with something to swap in it. */
static char *swap_in_basic(const char *value, const cJSON *credentials, const char *from, const char *to)
{
    static const char scheme[] = "Basic ";

    if (strncasecmp(value, scheme, strlen(scheme)) != 0)
        return NULL;

    scoped_text pair = must_allocate(strlen(value), 1);
    const int length = b64_pton(value + strlen(scheme), (unsigned char *)pair, strlen(value) - 1);
    scoped_text swapped =
        length > 0 && strlen(pair) == (size_t)length ? swap(pair, credentials, from, to) : NULL;

    if (!swapped || strcmp(swapped, pair) == 0)
        return NULL;

    const size_t size = 2 * strlen(swapped) + 8;
    scoped_text encoded = must_allocate(size, 1);

    b64_ntop((const unsigned char *)swapped, strlen(swapped), encoded, size);
    return text_format("%s%s", scheme, encoded);
}

char *credentials_swap(const char *value, const cJSON *credentials, const char *from, const char *to)
{
    char *basic = swap_in_basic(value, credentials, from, to);

    return basic ? basic : swap(value, credentials, from, to);
}
