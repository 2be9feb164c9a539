/* Retries, deadlines and cancelling, over real connections. */
#include "tests/models/rig.h"

TestSuite(request, .init = lab_enter, .fini = lab_leave);

#define AT_ONCE "'headers': {'retry-after-ms': '1'}"

static struct answer *ask_with(const char *api, const char *rules)
{
    model_server_start("[%s, {'text': 'All is well.'}]", rules);
    rig_open(api, "");
    return rig_say_hello();
}

static void expect_one_retry(const char *api, const char *rule)
{
    const struct answer *answer = ask_with(api, text_format("{'times': 1, " AT_ONCE ", %s}", rule));

    assert_outcome(answer, MODEL_COMPLETED);
    cr_assert_eq(answer->retries, 1, "%s with %s", api, rule);
    cr_assert_str_eq(buffer_text(&answer->deltas), "All is well.");
    cr_assert_eq(cJSON_GetArraySize(answer->items), 1);
}

Test(request, passing_failures_are_retried)
{
    FOR_EACH_API()
    {
        expect_one_retry(api, "'status': 429");
        expect_one_retry(api, "'status': 529");
        expect_one_retry(api, "'text': 'one two three', 'error_at': 4");
        expect_one_retry(api, "'text': 'one two three', 'calls': [{'name': 'shell'}], 'cut_at': 99");
        expect_one_retry(api, "'raw': ': nothing'");
    }
}

Test(request, retries_are_bounded)
{
    const struct answer *answer = ask_with("chat", "{'status': 500, 'message': 'on fire', " AT_ONCE "}");
    struct model_prompt prompt = rig_prompt(hello());

    assert_outcome(answer, MODEL_FAILED);
    assert_contains(answer->message, "500: on fire");
    cr_assert_eq(model_count("request"), 3);
    prompt.impatient = true;
    cr_assert_eq(rig_ask(&prompt)->retries, 1);
}

Test(request, lasting_failures_are_not_retried)
{
    static const char *const rules[] = {
        "{'status': 401}",
        "{'status': 429, 'code': 'insufficient_quota'}",
        "{'status': 503, 'headers': {'X-Should-Retry': 'false'}}",
        "{'status': 429, 'headers': {'Retry-After': '3600'}}",
        "{'status': 307, 'headers': {'Location': '/v1/messages'}}",
        "{'text': 'one two', 'error_at': 2, 'code': 'invalid_prompt'}",
    };

    for (size_t i = 0; i < ARRAY_COUNT(rules); i++) {
        assert_outcome(ask_with("responses", rules[i]), MODEL_FAILED);
        cr_assert_eq(cJSON_GetArraySize(model_log("request")) + model_count("rejected"), 1, "%s", rules[i]);
    }
    cr_assert_eq(
        ask_with("chat", "{'times': 1, 'status': 403, 'headers': {'x-should-retry': 'true'}}")->retries, 1);
}

Test(request, overflow_and_truncation_are_told_apart)
{
    FOR_EACH_API()
    {
        assert_outcome(ask_with(api, "{'overflow': True}"), MODEL_OVERFLOW);

        const struct answer *answer =
            ask_with(api, "{'text': 'Half', 'calls': [{'name': 'shell'}], 'stop': 'length'}");

        assert_outcome(answer, MODEL_TRUNCATED);
        assert_contains(answer->message, "output limit");
        cr_assert(text_equal(answer->text, "Half") && cJSON_GetArraySize(answer->items) == 1);
    }
}

Test(request, a_message_never_quotes_the_key)
{
    const struct answer *answer =
        ask_with("chat", "{'status': 401, 'message': 'Incorrect key: " TEST_KEY "'}");

    assert_contains(answer->message, "Incorrect key: ***");
    assert_lacks(answer->message, "0123456789");
}

static double seconds_of(int request)
{
    return json_get(model_seen(request), "time")->valuedouble;
}

Test(request, retry_after_is_kept_and_its_wait_can_be_cancelled)
{
    const struct model_prompt prompt = rig_prompt(hello());

    model_server_start("[{'times': 2, 'status': 429, 'headers': {'Retry-After': '1'}}, {'text': 'ok'}]");
    rig_open("chat", "");

    struct answer *cancelled = rig_start(&prompt);

    cancelled->cancel_on_retry = true;
    rig_run_until(!cancelled->request);

    const struct answer *answer = rig_ask(&prompt); /* This outlasts the cancelled wait. */

    assert_outcome(answer, MODEL_COMPLETED);
    cr_assert(answer->retries == 1 && answer->wait_ms == 1000 && seconds_of(2) - seconds_of(1) > 0.99);
    cr_assert(model_count("request") == 3 && !cancelled->done);
}

Test(request, silence_meets_the_idle_deadline)
{
    model_server_start("[{'text': 'one two', 'hold_at': 2}]");
    rig_open("chat", "'idle_seconds':1,'retries':0");

    const struct answer *answer = rig_say_hello();

    assert_outcome(answer, MODEL_FAILED);
    assert_contains(answer->message, "sent nothing for 1 s");
    assert_eventually(model_count("closed") == 1);
}

Test(request, a_ping_sent_byte_by_byte_is_ignored)
{
    const struct answer *answer =
        ask_with("chat", "{'bytewise': True, 'delay': 0.001, 'raw': ': ping\\n\\n"
                         "data: {\"choices\":[{\"delta\":{\"content\":\"é\"}}]}\\n\\ndata: [DONE]\\n\\n'}");

    cr_assert_str_eq(answer->text, "é");
}

Test(request, cancelling_closes_the_stream)
{
    const struct model_prompt prompt = rig_prompt(hello());

    FOR_EACH_API()
    {
        model_server_start("[{'text': 'one two three', 'hold_at': 99}]");
        rig_open(api, "");
        model_request_cancel(rig_start(&prompt)->request); /* Before its socket has come. */

        struct answer *inside = rig_start(&prompt), *outside = rig_start(&prompt);

        inside->cancel_on_text = true;
        rig_run_until(!inside->request && text_equal(outside->deltas.data, "one two three"));
        model_request_cancel(TAKE(outside->request));
        rig_run_until(model_count("closed") == 2);
        cr_assert(!inside->done && !outside->done && model_count("request") == 2);
    }
}

Test(request, a_refused_field_is_changed_and_stays_so)
{
    static const char *const rows[][4] = {
        {"chat", "Unknown name stream_options", "stream_options", NULL},
        {"chat", "Function tools with reasoning_effort are not supported", "reasoning_effort", "'none'"},
        {"responses", "Encrypted content is not supported with this model.", "include", NULL},
        {"anthropic", "adaptive thinking is not supported on this model", "thinking", NULL},
        {"anthropic", "max_tokens: 128000 > 8192", "max_tokens", "8192"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        const char *path = text_format("body/%s", rows[i][2]);

        assert_outcome(
            ask_with(rows[i][0], text_format("{'times': 1, 'status': 400, 'message': '%s'}", rows[i][1])),
            MODEL_COMPLETED);
        rig_say_hello();
        cr_assert_not(cJSON_Compare(at(model_seen(0), "body"), at(model_seen(2), "body"), true));
        if (rows[i][3])
            assert_json(at(model_seen(2), path), rows[i][3]);
        else
            cr_assert_null(at(model_seen(2), path));
    }
    assert_outcome(ask_with("chat", "{'status': 400, 'message': 'stream_options, signature'}"), MODEL_FAILED);
    cr_assert_eq(model_count("request"), 2);
}

Test(request, large_and_concurrent_requests)
{
    cJSON *history = hello();
    const struct model_prompt prompt = rig_prompt(history);
    struct answer *answers[8];

    json_set_text(history->child, "text", text_format("%*s", 1200000, "hello"));
    model_server_start("[{'text': ['x' * 100000] * 5}]");
    rig_open("responses", "");
    for (size_t i = 0; i < ARRAY_COUNT(answers); i++)
        answers[i] = rig_start(&prompt);
    for (size_t i = 0; i < ARRAY_COUNT(answers); i++) {
        rig_run_until(answers[i]->done);
        cr_assert_eq(strlen(answers[i]->text), 500000, "%s", answers[i]->message);
    }
}
