#include "agent/model/failure.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

#include "agent/values.h"
#include "common/buffer.h"
#include "common/clock.h"
#include "common/random.h"

enum {
    FIRST_WAIT_MS = 500,
    DOUBLINGS_MAX = 4,
    QUOTED_BODY_MAX = 300,
};

static const char *const overflow_markers[] = {
    "context_length_exceeded",              /* OpenAI */
    "context length",                       /* vLLM, DeepSeek, OpenRouter, Ollama, LM Studio */
    "context window",                       /* OpenAI, MiniMax */
    "context size",                         /* llama.cpp, LM Studio */
    "exceed_context_size_error",            /* llama.cpp */
    "exceeds the maximum number of tokens", /* Gemini */
    "maximum prompt length",                /* xAI */
    "prompt is too long",                   /* Anthropic */
    "exceed context limit",                 /* Anthropic */
    "prompt too long",                      /* Ollama */
    "input is too long",                    /* Bedrock */
    "reduce the length of the messages",    /* Groq */
    NULL,
};

/* These come with 429, but waiting does not help. */
static const char *const quota_markers[] = {"insufficient_quota", "enforced_spend_limit_reached", NULL};

/* Inside a stream, these stand in for a status. */
static const char *const rate_markers[] = {"rate_limit", "rate limit", "too many requests", "slow_down",
                                           NULL};
static const char *const transient_markers[] = {"server_error", "api_error",   "overloaded", "timeout",
                                                "timed out",    "unavailable", NULL};

void failure_set(struct failure *failure, enum failure_kind kind, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    failure->text[utf8_valid_length(failure->text, strlen(failure->text))] = '\0';
    failure->kind = kind;
    failure->status = 0;
}

static enum failure_kind classify(int64_t status, const char *text)
{
    if (text_holds_any(text, quota_markers))
        return FAILURE_PERMANENT;
    if (status == 429 || (status == 0 && text_holds_any(text, rate_markers)))
        return FAILURE_TRANSIENT;
    if (text_holds_any(text, overflow_markers))
        return FAILURE_OVERFLOW;
    if (status == 408 || status == 409 || status >= 500)
        return FAILURE_TRANSIENT;
    if (status == 400 || status == 404 || status == 422)
        return FAILURE_INVALID;
    return status == 0 && text_holds_any(text, transient_markers) ? FAILURE_TRANSIENT : FAILURE_PERMANENT;
}

static void describe(struct failure *failure, enum failure_kind kind, long status, const char *message)
{
    if (status)
        failure_set(failure, kind, "the model server answered %ld%s%s", status, *message ? ": " : "",
                    message);
    else
        failure_set(failure, kind, "the model server reported an error: %s", message);
    failure->status = status;
}

/* A stream's error may name a status, as a number or as text. */
static int64_t status_within(const cJSON *error)
{
    uint64_t status = (uint64_t)json_integer(error, "code", json_integer(error, "status", 0));

    text_to_number(json_text_or(error, "code", ""), 599, &status);
    return status >= 400 && status <= 599 ? (int64_t)status : 0;
}

/* OpenRouter says only that its provider failed, and adds that one's own answer. */
static void add_upstream_cause(struct buffer *message, const cJSON *error)
{
    const cJSON *raw = json_get(json_get(error, "metadata"), "raw");
    const char *text = cJSON_GetStringValue(raw);
    scoped_text printed = raw && raw->child ? json_print(raw) : text_copy(text);
    scoped_json parsed = NULL;

    if (printed && json_parse_prose(printed, strlen(printed), &parsed, &(struct error){0}) < 0)
        parsed = NULL;
    if (printed)
        buffer_printf(message, ": %s", json_text_or(json_get(parsed, "error"), "message", printed));
}

void failure_from_json(struct failure *failure, long status, const cJSON *error)
{
    if (cJSON_IsArray(error) && error->child) /* Gemini */
        error = error->child;
    if (cJSON_IsObject(json_get(error, "error")) ||
        (json_text(error, "error") && !json_text(error, "message")))
        error = json_get(error, "error");

    scoped_text whole = error && !cJSON_IsNull(error) ? json_print(error) : text_copy("no reason given");
    const char *words = json_text_or(error, "message", cJSON_GetStringValue(error));
    scoped_buffer message = {0};

    buffer_add(&message, words ? words : whole);
    if (words && json_text(error, "code"))
        buffer_printf(&message, " (%s)", json_text(error, "code"));
    add_upstream_cause(&message, error);
    describe(failure, classify(status ? status : status_within(error), whole), status, buffer_text(&message));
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

uint64_t failure_wait_ms(const struct failure *failure)
{
    const char *advice = strcasestr(failure->text, "try again in ");
    char *unit = NULL;
    const double wait = advice ? strtod(advice + strlen("try again in "), &unit) : 0;

    if (!(wait > 0 && wait < UINT16_MAX))
        return 0;
    unit += *unit == ' ';
    return (uint64_t)(text_starts_with(unit, "ms") ? wait : *unit == 's' ? wait * 1000 : 0);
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
