#include <time.h>

#include "agent/model/failure.h"
#include "tests/models/rig.h"

Test(failure, classes)
{
    static const struct {
        long status;
        const char *body;
        enum failure_kind kind;
    } rows[] = {
        {408, "", FAILURE_TRANSIENT},
        {409, "{}", FAILURE_TRANSIENT},
        {429, "{'error':{'type':'rate_limit_error'}}", FAILURE_TRANSIENT},
        {429, "{'error':{'message':'exceeds the maximum number of tokens a minute'}}", FAILURE_TRANSIENT},
        {500, "{'error':{'type':'api_error'}}", FAILURE_TRANSIENT},
        {502, "<html>Bad Gateway \xff</html>", FAILURE_TRANSIENT},
        {529, "{'error':{'type':'overloaded_error'}}", FAILURE_TRANSIENT},
        {429, "{'error':{'code':'insufficient_quota'}}", FAILURE_PERMANENT},
        {429, "{'error':{'details':{'error_code':'enforced_spend_limit_reached'}}}", FAILURE_PERMANENT},
        {401, "{'error':{'message':'bad key'}}", FAILURE_PERMANENT},
        {307, "", FAILURE_PERMANENT},
        {413, "{'error':{'type':'request_too_large'}}", FAILURE_PERMANENT},
        {400, "{'error':{'message':'unknown field'}}", FAILURE_INVALID},
        {400, "{'error':{'code':'context_length_exceeded'}}", FAILURE_OVERFLOW},
        {400, "{'object':'error','message':'The maximum context length is 4096 tokens'}", FAILURE_OVERFLOW},
        {400, "[{'error':{'code':400,'message':'It exceeds the maximum number of tokens allowed'}}]",
         FAILURE_OVERFLOW},
        {400, "{'error':{'type':'exceed_context_size_error','n_prompt_tokens':9,'n_ctx':8}}",
         FAILURE_OVERFLOW},
        {400, "{'error':{'message':'prompt is too long: 9 tokens > 8 maximum'}}", FAILURE_OVERFLOW},
        {400, "{'error':{'message':'input length and max_tokens exceed context limit'}}", FAILURE_OVERFLOW},
        {400, "{'error':'prompt too long; exceeded max context length by 9 tokens'}", FAILURE_OVERFLOW},
        {500, "{'error':'the input length exceeds the context length'}", FAILURE_OVERFLOW},
        {400, "{'code':'Bad argument','error':'The maximum prompt length is 8 but it has 9'}",
         FAILURE_OVERFLOW},
        {400, "{'error':'The number of tokens to keep is greater than the context length'}",
         FAILURE_OVERFLOW},
        {0, "{'error':{'message':'Context size has been exceeded.'}}", FAILURE_OVERFLOW},
        {0, "{'error':{'message':'Rate limit reached for your context window'}}", FAILURE_TRANSIENT},
        {0, "{'error':{'code':'slow_down'}}", FAILURE_TRANSIENT},
        {0, "{'error':{'type':'timeout_error'}}", FAILURE_TRANSIENT},
        {0, "{'error':{'code':'429'}}", FAILURE_TRANSIENT},
        {0, "{'error':{'code':1302,'type':'rate_limit_error'}}", FAILURE_TRANSIENT},
        {0, "{'type':'error','error':null,'code':'rate_limit_exceeded'}", FAILURE_TRANSIENT},
        {0, "{'error':{'type':'billing_error'}}", FAILURE_PERMANENT},
        {400, "{'error':{'message':'Provider error','metadata':{'raw':'prompt is too long'}}}",
         FAILURE_OVERFLOW},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        scoped_text body = *rows[i].body ? quoted(rows[i].body) : text_copy("");
        struct failure failure;

        failure_from_body(&failure, rows[i].status, body, strlen(body));
        cr_assert_eq(failure.kind, rows[i].kind, "%s", failure.text);
        cr_assert_eq(utf8_valid_length(failure.text, strlen(failure.text)), strlen(failure.text));
    }
}

Test(failure, waits)
{
    const time_t soon = time(NULL) + 100;
    char date[64];

    cr_assert_eq(retry_wait_ms("250", "9", 0), 250);
    cr_assert_eq(retry_wait_ms("soon", "1.5", 0), 1500);
    cr_assert_eq(retry_wait_ms(NULL, "1e99", 0), UINT32_MAX);
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", gmtime(&soon));
    cr_assert(retry_wait_ms(NULL, date, 0) > 8000 && retry_wait_ms(NULL, date, 0) <= 100000);
    for (unsigned attempt = 0, most = 500; attempt < 70; attempt++, most = most < 8000 ? most * 2 : most) {
        const uint64_t wait = retry_wait_ms("-1", "nan", attempt);

        cr_assert(wait > most * 3 / 4 && wait <= most, "attempt %u", attempt);
    }
}

Test(failure, a_gateway_passes_on_the_cause_and_a_message_its_wait)
{
    scoped_text body = quoted("{'error':{'message':'Provider returned error','metadata':"
                              "{'raw':'{`error`:{`message`:`Busy. Try again in 1.5s.`}}'}}}");
    struct failure failure;

    failure_from_body(&failure, 429, body, strlen(body));
    cr_assert_str_eq(failure.text,
                     "the model server answered 429: Provider returned error: Busy. Try again in 1.5s.");
    cr_assert_eq(failure_wait_ms(&failure), 1500);
}
