/* Whatever history holds, the request is one that the strict server accepts. */
#include "tests/models/rig.h"

TestSuite(history, .init = lab_enter, .fini = lab_leave);

#define ROUND_SCRIPT \
    "[{'times': 1, 'reasoning': 'I should look.', 'text': 'Let me look.', 'usage': {'input': 90, 'cached': 60, 'output': 7}," \
    "  'calls': [{'name': 'shell', 'id': 'a', 'arguments': {'command': 'ls'}}, {'name': 'shell', 'id': 'b'}]}," \
    " {'reasoning': 'Enough.', 'text': 'Done.'}]"

/* The roles of the newest request's messages, by their first letters; reasoning is "t". */
static const char *roles(void)
{
    struct buffer letters = {0};
    const cJSON *message;

    cJSON_ArrayForEach(message, json_get(model_seen(-1), "messages")) {
        const char *role = json_text(message, "role");

        buffer_append(&letters, text_equal(role, "reasoning") ? "t" : role, 1);
    }
    return buffer_text(&letters);
}

static void expect_roles(const struct model_prompt *prompt, const char *expected)
{
    const struct answer *answer = rig_ask(prompt);

    assert_model_content();
    assert_outcome(answer, MODEL_COMPLETED);
    cr_assert_str_eq(roles(), expected, "%s, not %s: %s", roles(), expected, json_print(model_seen(-1)));
}

/* A history with one reply of reasoning, text and two calls, and their results. */
static cJSON *tool_round(const char *api)
{
    cJSON *history = hello();

    model_server_start(ROUND_SCRIPT);
    rig_open(api, "");
    history_add_all(history, rig_say_hello()->items);
    history_add(history, "{'type':'result','id':'b','text':'','failed':true}");
    history_add(history, "{'type':'result','id':'a','text':'README é'}");
    return history;
}

Test(history, a_reply_streams_with_its_usage)
{
    FOR_EACH_API()
    {
        model_server_start(ROUND_SCRIPT);
        rig_open(api, "");

        const struct answer *answer = rig_say_hello();
        const cJSON *headers = json_get(model_seen(0), "headers");

        assert_outcome(answer, MODEL_COMPLETED);
        cr_assert_str_eq(answer->text, "Let me look.");
        cr_assert_str_eq(buffer_text(&answer->deltas), "Let me look.");
        cr_assert_str_eq(json_text(at(answer->items, "0"), "text"), "I should look.");
        assert_json(at(answer->items, "2/arguments"), "'{`command`: `ls`}'");
        cr_assert(answer->usage.input_tokens == 90 && answer->usage.cached_tokens == 60 &&
                  answer->usage.output_tokens == 7);
        assert_json(json_get(model_seen(0), "system"), "'Be brief.'");
        assert_json(json_get(model_seen(0), "tools"), "['shell']");
        assert_contains(json_text(headers, text_equal(api, "anthropic") ? "x-api-key" : "authorization"),
                        TEST_KEY);
    }
}

Test(history, reasoning_is_replayed_over_several_rounds)
{
    FOR_EACH_API()
    {
        cJSON *history = tool_round(api);
        const struct model_prompt prompt = rig_prompt(history);

        history_add_all(history, rig_ask(&prompt)->items);
        history_add(history, "{'type':'user','text':'more','marks':{'own':1}}");
        expect_roles(&prompt, "utaccrrtau");
        assert_contains(json_text(model_seen(-1), "text"), "README é");
    }
}

Test(history, a_reply_cut_at_any_item_leaves_a_valid_request)
{
    static const char *const expected[] = {"uu", "uu", "utau", "utacru", "utaccrru"};

    FOR_EACH_API()
    {
        const cJSON *whole = tool_round(api);

        for (int kept = 0; kept <= 4; kept++) {
            cJSON *history = cJSON_CreateArray();
            const struct model_prompt prompt = rig_prompt(history);

            for (int i = 0; i <= kept; i++)
                cJSON_AddItemToArray(history, json_copy(cJSON_GetArrayItem(whole, i)));

            cJSON *continued = json_copy(history);
            const struct model_prompt again = rig_prompt(continued);

            history_add(history, "{'type':'user','text':'go on'}");
            expect_roles(&prompt, expected[kept]);
            history_add_all(continued, rig_ask(&again)->items); /* Sampled again, with no new message. */
            history_add(continued, "{'type':'user','text':'go on'}");
            assert_outcome(rig_ask(&again), MODEL_COMPLETED);
            assert_model_content();
        }
    }
}

Test(history, results_follow_their_reply_wherever_they_were_stored)
{
    FOR_EACH_API()
    {
        cJSON *history = tool_round(api);
        const struct model_prompt prompt = rig_prompt(history);

        cJSON_InsertItemInArray(history, 4, cJSON_DetachItemFromArray(history, 6));
        cJSON_InsertItemInArray(history, 6, parsed("{'type':'user','text':'steer'}"));
        history_add(history, "{'type':'result','id':'orphan','text':'x'}");
        history_add(history, "{'type':'assistant','text':' \\n'}");
        history_add(history, "{'type':'user','text':''}");
        history_add(history, "{'type':'note','text':'x'}");
        expect_roles(&prompt, "utaccrru");
    }
}

Test(history, another_model_or_api_gets_no_reasoning)
{
    FOR_EACH_API()
    {
        struct model_prompt prompt = rig_prompt(tool_round(api));

        prompt.model = "another";
        expect_roles(&prompt, "uaccrr");
        prompt.model = "test-model";
        rig_open(text_equal(api, "responses") ? "anthropic" : "responses", "");
        expect_roles(&prompt, "uaccrr");
    }
}

Test(history, thinking_is_left_out_once_its_prefix_changes)
{
    cJSON *history = tool_round("anthropic");
    struct model_prompt prompt = rig_prompt(history);

    prompt.system = "Be thorough.";
    expect_roles(&prompt, "uaccrr");
    prompt = rig_prompt(history);
    prompt.tools = NULL;
    expect_roles(&prompt, "uaccrr");
    prompt = rig_prompt(history);
    json_set_text(history->child, "text", "a summary");
    history_add_all(history, rig_ask(&prompt)->items);
    history_add(history, "{'type':'user','text':'more'}");
    expect_roles(&prompt, "uaccrrtau");
}

Test(history, reasoning_that_the_server_refuses_is_dropped_for_good)
{
    static const char *const rows[][3] = {{"responses", "1/native/item", "encrypted_content"},
                                          {"anthropic", "1/native", "signature"}};

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        cJSON *history = tool_round(rows[i][0]);
        const struct model_prompt prompt = rig_prompt(history);

        json_set_text(at(history, rows[i][1]), rows[i][2], "another organisation's");
        history_add_all(history, rig_ask(&prompt)->items);
        history_add(history, "{'type':'user','text':'more'}");
        assert_outcome(rig_ask(&prompt), MODEL_COMPLETED);
        cr_assert_str_eq(roles(), "uaccrrtau");
        cr_assert_eq(model_count("rejected"), 1);
    }
}

Test(history, responses_items_go_back_as_they_came)
{
    cJSON *history = tool_round("responses");
    struct model_prompt prompt = rig_prompt(history);

    prompt.cache_key = "session/root";
    expect_roles(&prompt, "utaccrr");
    assert_json(at(model_seen(-1), "body/input/2/phase"), "'commentary'");
    cr_assert(at(model_seen(-1), "body/input/3/id") && at(model_seen(-1), "body/prompt_cache_key"));
    cJSON_DeleteItemFromObject(at(history, "1/native/item"), "encrypted_content");
    expect_roles(&prompt, "uaccrr");
    assert_json(at(model_seen(-1), "body/input/1/phase"), "'commentary'");
}

Test(history, messages_marks_its_prefixes_for_the_cache)
{
    const struct model_prompt prompt = rig_prompt(tool_round("anthropic"));

    expect_roles(&prompt, "utaccrr");
    cr_assert(at(model_seen(-1), "body/system/0/cache_control"));
    cr_assert(at(model_seen(-1), "body/messages/0/content/0/cache_control"));
    cr_assert(at(model_seen(-1), "body/messages/2/content/1/cache_control"));
    assert_json(at(model_seen(-1), "body/messages/2/content/1/is_error"), "true");
}

/* Has the server send `events` as they are, and returns the body of the request after them. */
static cJSON *echo_of(const char *api, const char *model, const char *events)
{
    cJSON *history = hello();
    struct model_prompt prompt = rig_prompt(history);

    prompt.model = model;
    model_server_start("[{'times': 1, 'raw': %s}, {'text': 'ok'}]",
                       json_print(cJSON_CreateString(quoted(events))));
    rig_open(api, "");
    history_add_all(history, rig_ask(&prompt)->items);
    assert_outcome(rig_ask(&prompt), MODEL_COMPLETED);
    assert_model_content();
    return json_get(model_seen(1), "body");
}

#define CHUNK(delta) "data: {'choices':[{'delta':" delta "}]}\n\n"
#define CALL CHUNK("{'tool_calls':[{'id':'a','function':{'name':'shell'}}]}")
#define DONE "data: [DONE]\n\n"

Test(history, vendors_get_their_own_fields_back)
{
    assert_json(at(echo_of("chat", "deepseek-r", CHUNK("{'reasoning_content':'hm'}") CALL DONE),
                   "messages/2/reasoning_content"),
                "'hm'");
    assert_json(at(echo_of("chat", "m", CHUNK("{'reasoning':'hm'}") CALL DONE), "messages/2/reasoning"),
                "'hm'");
    assert_json(
        at(echo_of("chat", "m",
                   CHUNK("{'reasoning':'hm','reasoning_details':[{'type':'reasoning.text','text':'hm'}]}")
                       CALL DONE),
           "messages/2/reasoning_details"),
        "[{'type':'reasoning.text','text':'hm'}]");

    const cJSON *gemini =
        echo_of("chat", "m",
                CALL CHUNK("{'tool_calls':[{'extra_content':{'google':{'thought_signature':'s'}}}]}") DONE);

    assert_json(at(gemini, "messages/2/tool_calls/0/extra_content"), "{'google':{'thought_signature':'s'}}");
    cr_assert(!json_get(gemini, "store") && !json_get(gemini, "max_tokens"));
    assert_json(
        at(echo_of(
               "anthropic", "m",
               "data: {'type':'content_block_start','index':0,'content_block':{'type':'redacted_thinking','data':'x'}}\n\n"
               "data: {'type':'content_block_start','index':1,'content_block':{'type':'text','text':'hi'}}\n\n"
               "data: {'type':'message_stop'}\n\n"),
           "messages/1/content/0"),
        "{'type':'redacted_thinking','data':'x'}");
}

Test(history, a_models_own_mistakes_do_not_spoil_later_requests)
{
    FOR_EACH_API()
    {
        cJSON *history = hello();
        const struct model_prompt prompt = rig_prompt(history);

        model_server_start(
            "[{'reasoning': '', 'calls': [{'id': 'functions.shell:0', 'name': 'no such.tool', 'arguments': '{bad'}]}]");
        rig_open(api, "");
        for (int round = 0; round < 3; round++) {
            const struct answer *answer = rig_ask(&prompt);
            const cJSON *call = answer->items->child->prev;

            assert_model_content();
            assert_json(json_get(call, "arguments"), "'{bad'");
            cr_assert_eq(text_equal(json_text(call, "id"), "functions.shell:0"), round == 0);
            history_add_all(history, answer->items);
        }
    }
}

Test(history, output_schemas_reach_the_server)
{
    FOR_EACH_API()
    {
        struct model_prompt prompt = rig_prompt(hello());

        model_server_start("[{'text': '{}'}]");
        rig_open(api, "");
        prompt.system = " ";
        prompt.tools = cJSON_CreateArray();
        prompt.output_schema = parsed("{'type':'array','items':{'type':'string'}}");
        expect_roles(&prompt, "u");
        assert_json(json_get(model_seen(0), "schema"), "{'type':'array','items':{'type':'string'}}");
    }
}
