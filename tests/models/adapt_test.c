/* What the client changes for a server, before it asks or once it is refused. */
#include "tests/models/rig.h"

TestSuite(adapt, .init = lab_enter, .fini = lab_leave);

#define IMAGE "{'media_type':'image/png','data':'iVBORw0KGgo='}"

static struct answer *ask_model(const char *model, const cJSON *history)
{
    struct model_prompt prompt = rig_prompt(history);

    prompt.model = model;
    prompt.cache_key = "one";
    return rig_ask(&prompt);
}

static int64_t output_limit_seen(void)
{
    return json_integer(json_get(model_seen(-1), "body"), "max_tokens", 0);
}

Test(adapt, each_model_gets_its_own_output_limit)
{
    model_server_start("[{'text': 'Fine.'}]");
    rig_open("anthropic", "");
    for (int i = 0; i < 2; i++) {
        assert_outcome(ask_model("a-writes-64000", hello()), MODEL_COMPLETED);
        cr_assert_eq(output_limit_seen(), 64000);
        assert_outcome(ask_model("b-writes-4096", hello()), MODEL_COMPLETED);
        cr_assert_eq(output_limit_seen(), 4096);
    }
    cr_assert_eq(model_count("rejected"), 2);
    model_server_start(
        "[{'times': 1, 'status': 400, 'message': 'input length and `max_tokens` exceed context "
        "limit: 150000 + 64000 > 200000'}, {'text': 'Fine.'}]");
    assert_outcome(ask_model("a-writes-64000", hello()), MODEL_COMPLETED);
    cr_assert_eq(output_limit_seen(), 50000);
    ask_model("a-writes-64000", hello());
    cr_assert_eq(output_limit_seen(), 64000);
}

Test(adapt, images_reach_each_api_and_are_dropped_for_a_model_that_refuses_them)
{
    cJSON *history = parsed("[{'type':'user','text':'Look','images':[" IMAGE "]},"
                            "{'type':'call','id':'a','name':'shell','arguments':'{}'},"
                            "{'type':'call','id':'b','name':'shell','arguments':'{}'},"
                            "{'type':'result','id':'a','text':'Seen','images':[" IMAGE "]},"
                            "{'type':'result','id':'b','text':'Plain'}]");

    FOR_EACH_API()
    {
        model_server_start("[{'text': 'Fine.'}]");
        rig_open(api, "");
        assert_outcome(ask_model("blind", history), MODEL_COMPLETED);
        assert_outcome(ask_model("blind", history), MODEL_COMPLETED);
        assert_contains(json_text(model_seen(-1), "text"), "Seen\n[An image is left out");
        assert_outcome(ask_model("sighted", history), MODEL_COMPLETED);
        assert_json(json_get(model_seen(-1), "images"), "['image/png','image/png']");
        cr_assert_eq(model_count("rejected"), 1);
    }
    for (int i = 0; i < 30; i++)
        history_add(history, "{'type':'user','text':'More','images':[" IMAGE "]}");
    ask_model("sighted", history);
    cr_assert_eq(cJSON_GetArraySize(json_get(model_seen(-1), "images")), 20);
    assert_contains(json_text(model_seen(-1), "text"), "Look\n[An image is left out: newer");
}

Test(adapt, a_schema_that_is_refused_all_the_same_moves_into_the_prompt)
{
    struct model_prompt prompt = rig_prompt(hello());

    prompt.tools = parsed("[{'name':'mcp__s__t','description':'d',"
                          "'parameters':{'type':'object','properties':{'odd':{'type':'any'}}}}]");
    prompt.output_schema = parsed("{'type':'object','properties':{'wanted':{'type':'null'}}}");
    FOR_EACH_API()
    {
        model_server_start("[{'times': 1, 'status': 400, 'message': 'tools.0: JSON schema is invalid'},"
                           " {'times': 1, 'status': 400, 'message': 'response_format is unavailable'},"
                           " {'text': '{}'}]");
        rig_open(api, "");
        assert_outcome(rig_ask(&prompt), MODEL_COMPLETED);
        cr_assert(cJSON_IsNull(json_get(model_seen(-1), "schema")));
        cr_assert_eq(count_in(json_text(model_seen(-1), "system"), "\"wanted\""), 1);
        assert_contains(json_print(at(model_seen(-1), "body/tools")), "\\\"odd\\\"");
        assert_model_content();
    }
}

Test(adapt, effort_is_sent_and_never_dropped)
{
    struct model_prompt prompt = rig_prompt(hello());

    prompt.effort = "high";
    FOR_EACH_API()
    {
        model_server_start(
            "[{'times': 1, 'text': 'Fine.'}, {'status': 400, 'message': 'no reasoning_effort'}]");
        rig_open(api, "");
        assert_outcome(rig_ask(&prompt), MODEL_COMPLETED);
        assert_outcome(rig_ask(&prompt), MODEL_FAILED);
        assert_json(json_get(model_seen(-1), "effort"), "'high'");
    }
}

Test(adapt, azure_gets_its_query_and_its_header)
{
    const char *url = model_server_start("[{'text': 'Fine.'}]");
    const char *const bases[] = {"", "/chat/completions"};

    for (size_t i = 0; i < ARRAY_COUNT(bases); i++) {
        rig_open("chat", text_format("'base_url':'%s%s?api-version=2026-01-01'", url, bases[i]));
        assert_outcome(rig_say_hello(), MODEL_COMPLETED);
        assert_json(at(model_seen(-1), "path"), "'/v1/chat/completions?api-version=2026-01-01'");
        assert_json(at(model_seen(-1), "headers/api-key"), "'" TEST_KEY "'");
        cr_assert_null(at(model_seen(-1), "headers/authorization"));
    }
}

Test(adapt, claude_behind_a_gateway_gets_marks_for_its_cache)
{
    model_server_start("[{'text': 'Fine.'}]");
    rig_open("chat", "");
    ask_model("anthropic/claude-test", hello());
    ask_model("other/model", hello());
    assert_json(at(model_seen(0), "body/messages/0/content/0/cache_control"), "{'type':'ephemeral'}");
    assert_json(at(model_seen(0), "body/messages/1/content/0/cache_control"), "{'type':'ephemeral'}");
    assert_json(at(model_seen(1), "body/messages/1/content"), "'hello'");
}

Test(adapt, an_empty_error_is_none)
{
    model_server_start(
        "[{'raw': ['data: {\"error\": %%s, \"choices\": [{\"delta\": {\"content\": \"a\"}}]}\\n\\n' %% e"
        " for e in ('null', '{}', '\"\"', '{\"code\": 0, \"message\": \"\"}')] + ['data: [DONE]\\n\\n']}]");
    rig_open("chat", "");
    cr_assert_str_eq(rig_say_hello()->text, "aaaa");
}

static void add_words(cJSON *history, int count)
{
    struct buffer item = {0};

    buffer_add(&item, "{'type':'user','text':'");
    for (int i = 0; i < count; i++)
        buffer_add(&item, "words ");
    buffer_add(&item, "'}");
    history_add(history, item.data);
}

Test(adapt, a_prompt_that_was_cut_in_silence_is_an_overflow)
{
    FOR_EACH_API()
    {
        cJSON *history = hello();

        model_server_start("[{'text': 'Fine.', 'usage': {'input': 4096}}]");
        rig_open(api, "");
        add_words(history, 3000);
        assert_outcome(ask_model("m", history), MODEL_COMPLETED);
        add_words(history, text_equal(api, "chat") ? 1500 : 4000);

        const struct answer *answer = ask_model("m", history);

        assert_outcome(answer, MODEL_OVERFLOW);
        assert_contains(answer->message, "only 4096 tokens");
        assert_contains(answer->message, "OLLAMA_CONTEXT_LENGTH");
    }
}
