#include "agent/model/failure.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/random.h"

enum {
    FIRST_WAIT_MS = 500,
    DOUBLINGS_MAX = 4,
    QUOTED_BODY_MAX = 300,
};

static const char *const overflow_markers[] = {
    "context_length_exceeded",
    "maximum context length",
    "exceeds the maximum number of tokens",
    "exceed_context_size_error",
    "prompt is too long",
    "exceed context limit",
    NULL,
};

/* These come with 429, but waiting does not help. */
static const char *const quota_markers[] = {"insufficient_quota", "enforced_spend_limit_reached", NULL};

/* Inside a stream, these stand in for a status. */
static const char *const transient_markers[] = {"server_error", "rate_limit", "api_error", "overloaded",
                                                NULL};

void failure_set(struct failure *failure, enum failure_kind kind, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    failure->text[utf8_valid_length(failure->text, strlen(failure->text))] = '\0';
    failure->kind = kind;
}

static bool has_any(const char *text, const char *const *markers)
{
    while (*markers && !strcasestr(text, *markers))
        markers++;
    return *markers;
}

static enum failure_kind classify(int64_t status, const char *text)
{
    if (has_any(text, quota_markers))
        return FAILURE_PERMANENT;
    if (status != 429 && has_any(text, overflow_markers))
        return FAILURE_OVERFLOW;
    if (status == 408 || status == 409 || status == 429 || status >= 500)
        return FAILURE_TRANSIENT;
    if (status == 400 || status == 404 || status == 422)
        return FAILURE_INVALID;
    return status == 0 && has_any(text, transient_markers) ? FAILURE_TRANSIENT : FAILURE_PERMANENT;
}

static void describe(struct failure *failure, enum failure_kind kind, long status, const char *message)
{
    if (status)
        failure_set(failure, kind, "the model server answered %ld%s%s", status, *message ? ": " : "",
                    message);
    else
        failure_set(failure, kind, "the model server reported an error: %s", message);
}

void failure_from_json(struct failure *failure, long status, const cJSON *error)
{
    if (cJSON_IsArray(error) && error->child) /* Gemini */
        error = error->child;
    if (json_get(error, "error"))
        error = json_get(error, "error");

    scoped_text whole = error ? json_print(error) : text_copy("no reason given");
    const char *words = json_text_or(error, "message", cJSON_GetStringValue(error));
    const char *code = json_text(error, "code");
    scoped_text message =
        words && code ? text_format("%s (%s)", words, code) : text_copy(words ? words : whole);

    describe(failure, classify(status ? status : json_integer(error, "code", 0), whole), status, message);
}

void failure_from_body(struct failure *failure, long status, const char *body, size_t length)
{
    scoped_json error = NULL;
    struct error err;

    if (json_parse_prose(body, length, &error, &err) == 0) {
        failure_from_json(failure, status, error);
        return;
    }

    scoped_text start = utf8_repair(body, length < QUOTED_BODY_MAX ? length : QUOTED_BODY_MAX);

    describe(failure, classify(status, start), status, start);
}

static bool read_wait(const char *text, double unit_ms, uint64_t *ret_ms)
{
    char *end = NULL;
    const double wait = text ? strtod(text, &end) * unit_ms : -1;

    if (!(wait >= 0) || end == text || *end)
        return false;
    *ret_ms = wait < UINT32_MAX ? (uint64_t)wait : UINT32_MAX;
    return true;
}

uint64_t retry_wait_ms(const char *retry_after_ms, const char *retry_after, unsigned attempt)
{
    const int64_t date_ms = retry_after ? (int64_t)curl_getdate(retry_after, NULL) * 1000 : -1;
    const int64_t now_ms = clock_wall_ms();
    uint64_t wait;
    uint16_t chance;

    if (read_wait(retry_after_ms, 1, &wait) || read_wait(retry_after, 1000, &wait))
        return wait;
    if (date_ms > now_ms)
        return (uint64_t)(date_ms - now_ms);
    random_bytes(&chance, sizeof chance);
    wait = (uint64_t)FIRST_WAIT_MS << (attempt < DOUBLINGS_MAX ? attempt : DOUBLINGS_MAX);
    return wait - chance % (wait / 4);
}
