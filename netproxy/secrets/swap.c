#include "netproxy/secrets/swap.h"

#include <ctype.h>
#include <fnmatch.h>
#include <resolv.h>
#include <string.h>
#include <strings.h>

#include "common/buffer.h"
#include "netproxy/netproxy.h"

#define BASIC "Basic "
#define JWT_START "eyJ" /* Every JWT begins with {", in base64. */

enum {
    PLACEHOLDERS_MAX = 64
};

char *base64_print(const void *bytes, size_t length)
{
    const size_t size = 2 * length + 8;
    char *encoded = must_allocate(size, 1);

    b64_ntop(bytes, length, encoded, size);
    return encoded;
}

char *basic_decode(const char *header)
{
    if (strncasecmp(header, BASIC, strlen(BASIC)) != 0)
        return NULL;

    scoped_text pair = must_allocate(strlen(header), 1);
    const int length = b64_pton(header + strlen(BASIC), (unsigned char *)pair, strlen(header) - 1);

    return length > 0 && strlen(pair) == (size_t)length ? TAKE(pair) : NULL;
}

void swap_find(const char *header, struct strings *into)
{
    scoped_text pair = basic_decode(header);
    const size_t start = strlen(PLACEHOLDER_START);

    for (const char *at = pair ? pair : header; (at = strstr(at, PLACEHOLDER_START)); at += start) {
        if (strspn(at + start, "0123456789abcdef") < PLACEHOLDER_DIGITS)
            continue;

        scoped_text found = text_copy_part(at, start + PLACEHOLDER_DIGITS);

        if (into->count < PLACEHOLDERS_MAX && !strings_contain(into, found))
            strings_add(into, found);
    }
}

bool swap_is_omitted(const char *header, const cJSON *credentials)
{
    scoped_text pair = basic_decode(header);
    const cJSON *credential;

    cJSON_ArrayForEach(credential, credentials)
        if (json_flag(credential, "omit") &&
            strstr(pair ? pair : header, json_text(credential, "placeholder")))
            return true;
    return false;
}

bool swap_is_misplaced(const char *name, const char *header, const cJSON *credentials)
{
    static const char logins[] =
        "@(*auth*|*token*|*key|*secret*|*pass*|*credential*|*jwt*|*-api|*-client-id|cookie)";
    static const char others[] = "@(sec-*|*idempotency*|*-meta-*)";
    scoped_text pair = basic_decode(header);
    const cJSON *credential;

    if (fnmatch(logins, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0 &&
        fnmatch(others, name, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
        return false;
    cJSON_ArrayForEach(credential, credentials)
        if (json_flag(credential, "swap") && !json_flag(credential, "serves_git") &&
            strstr(pair ? pair : header, json_text(credential, "placeholder")))
            return true;
    return false;
}

size_t claims_length(const char *token)
{
    const char *first = strchr(token, '.'), *second = first ? strchr(first + 1, '.') : NULL;

    return text_starts_with(token, JWT_START) && second && !strchr(second + 1, '.')
               ? (size_t)(second + 1 - token)
               : 0;
}

char *swap_stand_in(const char *token, const char *placeholder)
{
    return text_format("%.*s%s", (int)claims_length(token), token, placeholder);
}

bool swap_is_stand_in(const char *text, const cJSON *credential)
{
    return text_equal(text + claims_length(text), json_text(credential, "placeholder"));
}

/* Where the stand-in begins whose placeholder is at `found`. Its claims may be those of an older token. */
static const char *stand_in_start(const char *text, const char *found)
{
    const char *start = found;

    while (start > text && (isalnum((unsigned char)start[-1]) || strchr("-_.", start[-1])))
        start--;

    scoped_text before = text_copy_part(start, (size_t)(found - start));

    return claims_length(before) == strlen(before) ? start : found;
}

static char *reveal_in_text(const char *text, const cJSON *credentials)
{
    char *result = text_copy(text);
    const cJSON *credential;

    cJSON_ArrayForEach(credential, credentials) {
        const char *placeholder = json_text(credential, "placeholder"), *rest = result;
        scoped_buffer swapped = {0};

        if (!json_flag(credential, "swap") || json_get(credential, "url"))
            continue;
        for (const char *found; (found = strstr(rest, placeholder)); rest = found + strlen(placeholder))
            buffer_printf(&swapped, "%.*s%s", (int)(stand_in_start(rest, found) - rest), rest,
                          json_text_or(credential, "value", placeholder));
        buffer_add(&swapped, rest);
        free(result);
        result = buffer_take(&swapped);
    }
    return result;
}

/* A login from git's credential helper has its own user, and goes nowhere but into Basic authentication. */
static char *reveal_in_pair(const char *pair, const cJSON *credentials)
{
    const char *password = strchr(pair, ':');
    const cJSON *credential;

    cJSON_ArrayForEach(credential, credentials)
        if (password && json_flag(credential, "swap") && json_text(credential, "user") &&
            swap_is_stand_in(password + 1, credential))
            return text_format("%s:%s", json_text(credential, "user"), json_text_or(credential, "value", ""));
    return reveal_in_text(pair, credentials);
}

char *swap_reveal(const char *header, const cJSON *credentials)
{
    scoped_text pair = basic_decode(header);
    scoped_text revealed = pair ? reveal_in_pair(pair, credentials) : NULL;

    if (!revealed || text_equal(revealed, pair))
        return reveal_in_text(header, credentials);

    scoped_text encoded = base64_print(revealed, strlen(revealed));

    return text_format("%.*s%s", (int)strlen(BASIC), header, encoded);
}
