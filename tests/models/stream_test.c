/* Streams as servers really send them. Each is read whole and byte by byte, with the same result. */
#include "agent/model/stream.h"
#include "tests/models/rig.h"

#define DATA(json) "data: " json "\n\n"
#define DELTA(delta) DATA("{'choices':[{'delta':" delta "}]}")
#define CALLS(calls) DELTA("{'tool_calls':[" calls "]}")
#define FINISH(reason) DATA("{'choices':[{'delta':{},'finish_reason':'" reason "'}]}")
#define DONE DATA("[DONE]")
#define ITEM(item) DATA("{'type':'response.output_item.done','item':" item "}")
#define COMPLETED DATA("{'type':'response.completed','response':{'usage':null}}")
#define BLOCK(index, block) \
    DATA("{'type':'content_block_start','index':" #index ",'content_block':" block "}")
#define PIECE(index, delta) DATA("{'type':'content_block_delta','index':" #index ",'delta':" delta "}")
#define STOP(reason) \
    DATA("{'type':'message_delta','delta':{'stop_reason':'" reason "'}}") DATA("{'type':'message_stop'}")
/* Up to twelve events, as one text. */
#define ALL(...) JOINED(__VA_ARGS__, , , , , , , , , , , , )
#define JOINED(a, b, c, d, e, f, g, h, i, j, k, l, ...) a b c d e f g h i j k l

static struct stream whole, trickled;
static cJSON *items;

static void forget(void)
{
    stream_free(&whole);
    stream_free(&trickled);
    json_drop(&items);
}

TestSuite(stream, .fini = forget);

/* The items in short: "TEXT", "(REASONING)" and "ID:NAME ARGUMENTS", with "|" between them. */
static const char *outline(const struct reply *reply)
{
    static char text[1024];
    scoped_strings parts = {0};
    const cJSON *item;

    json_drop(&items);
    items = reply->failure.kind ? NULL : reply_items(reply, NULL, NULL);
    cJSON_ArrayForEach(item, items) {
        const char *id = json_text(item, "id");

        if (id)
            strings_add_owned(&parts, text_format("%s:%s %s", strlen(id) == 21 ? "invented" : id,
                                                  json_text(item, "name"), json_text(item, "arguments")));
        else if (text_equal(json_text(item, "type"), "reasoning"))
            strings_add_owned(&parts, text_format("(%s)", json_text(item, "text")));
        else
            strings_add(&parts, json_text(item, "text"));
    }

    scoped_text joined = strings_join(&parts, "|");

    snprintf(text, sizeof text, "%s", reply->failure.kind ? reply->failure.text : joined);
    return text;
}

static const struct reply *read_stream(const struct provider *provider, const char *events)
{
    scoped_text bytes = quoted(events);

    forget();
    whole.provider = trickled.provider = provider;
    stream_feed(&whole, bytes, strlen(bytes));
    stream_end(&whole);
    for (const char *byte = bytes; *byte; byte++)
        stream_feed(&trickled, byte, 1);
    stream_end(&trickled);

    scoped_text slowly = text_copy(outline(&trickled.reply));

    cr_assert_str_eq(outline(&whole.reply), slowly);
    return &whole.reply;
}

static void expect(const struct provider *provider, const char *events, const char *wanted)
{
    scoped_text expected = quoted(wanted);
    const char *got = outline(read_stream(provider, events));

    cr_assert_str_eq(got, expected, "\nwanted: %s\ngot:    %s\nfrom:\n%s", expected, got, events);
}

static void expect_failure(const struct provider *provider, const char *events, enum failure_kind kind,
                           const char *words)
{
    const struct failure *failure = &read_stream(provider, events)->failure;

    cr_assert_eq(failure->kind, kind, "kind %d (%s) from:\n%s", failure->kind, failure->text, events);
    assert_contains(failure->text, words);
}

Test(stream, framing)
{
    const char *const spellings[] = {
        ": ping\n\n: OPENROUTER PROCESSING\n" DELTA("{'content':'hi'}") ": ping\n\n" DONE,
        "data: {'choices':[{'delta':{'content':'hi'}}]}\r\n\r\ndata: [DONE]\r\n\r\n",
        "data:{'choices':[{'delta':{'content':'hi'}}]}\r\rdata:[DONE]\r\r",
        "data: {'choices':\r\ndata: [{'delta':{'content':'hi'}}]}\r\n\r\ndata: [DONE]",
        "\xef\xbb\xbf" DELTA("{'content':'hi'}") DONE,
        "id: 1\nretry: 5\nevent: news\ndata: alive\n\n" ALL(DATA("{'news':1,'error':null}"),
                                                            DELTA("{'content':'hi','x':[]}"), DONE),
        DELTA("{'content':'hi'}") FINISH("stop"),
        DELTA("{'content':[{'type':'thinking','thinking':[]},{'type':'text','text':'hi'}]}") DONE,
        ALL(DELTA("{'content':'hi'}"), DONE, DELTA("{'content':' again'}")),
    };

    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++)
        expect(&chat_provider, spellings[i], "hi");
}

Test(stream, text_is_always_utf8)
{
    expect(&chat_provider, DELTA("{'content':'é\xff \\u0000 \\ud83d \\ud83d\\ude00'}") DONE,
           "é\uFFFD \uFFFD \uFFFD 😀");
}

Test(stream, without_its_terminal_event_has_failed)
{
    expect_failure(&chat_provider, DELTA("{'content':'hi'}"), FAILURE_TRANSIENT, "broke off");
    expect_failure(&chat_provider, "", FAILURE_TRANSIENT, "broke off");
    expect_failure(&chat_provider, "data: {'choi", FAILURE_TRANSIENT, "not valid JSON");
    expect_failure(&responses_provider, DATA("{'type':'response.created'}") DONE, FAILURE_TRANSIENT,
                   "broke off");
    expect_failure(&anthropic_provider, DATA("{'type':'message_delta','delta':{'stop_reason':'end_turn'}}"),
                   FAILURE_TRANSIENT, "broke off");
}

Test(stream, a_body_that_is_no_stream)
{
    expect_failure(&chat_provider, "{\n'error': {'message': 'no such model'}\n}", FAILURE_PERMANENT,
                   "no such model");
    expect_failure(&chat_provider, "[{'error':{'code':503,'message':'busy'}}]", FAILURE_TRANSIENT, "busy");
    expect_failure(&chat_provider, "<html>Sign in</html>", FAILURE_PERMANENT, "check the base URL");
    expect_failure(&chat_provider, "[]", FAILURE_PERMANENT, "check the base URL");
}

Test(stream, is_bounded)
{
    scoped_text line = text_format("data: {'choices':[{'delta':{'content':'%*s'}}]}\n\n", 60000, "x");
    scoped_text event = quoted(line);

    whole.provider = trickled.provider = &chat_provider;
    for (int i = 0; i < 400; i++) {
        stream_feed(&whole, event, strlen(event));
        stream_feed(&trickled, event, strlen(event) - 2);
    }
    assert_contains(whole.reply.failure.text, "limit of 4 MiB");
    assert_contains(trickled.reply.failure.text, "limit of 16 MiB");
}

Test(stream, chat_calls)
{
    static const char *const rows[][2] = {
        /* Interleaved, by index. */
        {ALL(CALLS("{'index':0,'id':'a','function':{'name':'f','arguments':'{`x`'}}"),
             CALLS("{'index':1,'id':'b','function':{'name':'g'}}"),
             CALLS("{'index':0,'function':{'arguments':':1}'}}"),
             CALLS("{'index':1,'function':{'arguments':'{}'}}"), FINISH("tool_calls"), DONE),
         "a:f {'x':1}|b:g {}"},
        /* Ollama: whole calls, both at index 0, then "stop". */
        {ALL(CALLS("{'index':0,'id':'a','function':{'name':'f','arguments':'{}'}}"),
             CALLS("{'index':0,'id':'b','function':{'name':'g','arguments':'{'}}"),
             CALLS("{'index':0,'function':{'arguments':'}'}}"), FINISH("stop"), DONE),
         "a:f {}|b:g {}"},
        /* Gemini: no index, and a finish reason of its own. */
        {ALL(CALLS("{'id':'a','function':{'name':'f','arguments':'{'}}"),
             CALLS("{'function':{'arguments':'}'}}"), FINISH("OTHER"), DONE),
         "a:f {}"},
        /* An id outranks an index; null and empty values replace nothing. */
        {ALL(CALLS(
                 "{'index':0,'id':'a','function':{'name':'f'}},{'index':1,'id':'b','function':{'name':'g'}}"),
             CALLS("{'index':1,'id':'a','function':{'name':null,'arguments':'{`x`:'}}"),
             CALLS("{'index':0,'id':'','function':{'name':'','arguments':'2}'}}"),
             CALLS("{'index':0,'id':null,'function':{'name':'f','arguments':null}}"), DONE),
         "a:f {'x':2}|b:g {}"},
        /* No ids, and arguments that are an object. */
        {ALL(CALLS("{'function':{'name':'f','arguments':{'x':1}}},{'function':{'name':'g','arguments':''}}"),
             DONE),
         "invented:f {'x':1}|invented:g {}"},
        {DELTA("{'content':null,'refusal':'no','tool_calls':null}") DONE, "no"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++)
        expect(&chat_provider, rows[i][0], rows[i][1]);
}

Test(stream, a_truncated_reply_has_no_calls)
{
    const struct {
        const struct provider *provider;
        const char *events;
    } rows[] = {
        {&chat_provider,
         ALL(DELTA("{'content':'hi'}"), CALLS("{'id':'a','function':{'name':'f'}}"), FINISH("length"), DONE)},
        {&chat_provider, ALL(DELTA("{'content':'hi'}"), CALLS("{'id':'a'}"), FINISH("content_filter"), DONE)},
        {&responses_provider,
         ALL(ITEM("{'type':'function_call','call_id':'a','name':'f','arguments':'{}'}"),
             DATA("{'type':'response.output_text.delta','delta':'hi'}"),
             DATA(
                 "{'type':'response.incomplete','response':{'incomplete_details':{'reason':'max_output_tokens'}}}"))},
        {&anthropic_provider, ALL(BLOCK(0, "{'type':'text','text':'hi'}"),
                                  BLOCK(1, "{'type':'tool_use','id':'a'}"), STOP("max_tokens"))},
        {&anthropic_provider, ALL(BLOCK(0, "{'type':'text','text':'hi'}"),
                                  BLOCK(1, "{'type':'tool_use','id':'a'}"), STOP("refusal"))},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        expect(rows[i].provider, rows[i].events, "hi");
        cr_assert_eq(whole.reply.outcome, MODEL_TRUNCATED);
    }
}

Test(stream, chat_reasoning)
{
    expect(&chat_provider, ALL(DELTA("{'reasoning':'a'}"), DELTA("{'reasoning':'b','content':'hi'}"), DONE),
           "(ab)|hi");
    expect(&chat_provider, DELTA("{'reasoning':null,'content':'hi'}") DONE, "hi");
    expect(
        &chat_provider,
        ALL(DELTA("{'reasoning_details':[{'type':'reasoning.summary','summary':'s','index':0}]}"),
            DELTA("{'reasoning_details':[{'type':'reasoning.text','text':'a','index':0,'signature':''}]}"),
            DELTA("{'reasoning_details':[{'type':'reasoning.text','text':'b','index':1}]}"),
            DELTA("{'reasoning_details':[{'type':'reasoning.text','signature':'sig'}]}"),
            DELTA(
                "{'reasoning_details':[{'type':'reasoning.encrypted','data':'1'},{'type':'reasoning.encrypted','data':'2'}]}"),
            DELTA("{'content':'hi'}"), DONE),
        "()|hi");
    assert_json(at(items, "0/native/details"),
                "[{'type':'reasoning.summary','summary':'s','index':0},"
                "{'type':'reasoning.text','text':'ab','index':0,'signature':'sig'},"
                "{'type':'reasoning.encrypted','data':'1'},{'type':'reasoning.encrypted','data':'2'}]");
}

Test(stream, errors_inside_a_stream)
{
    expect_failure(&chat_provider,
                   ALL(DELTA("{'content':'hi'}"), DATA("{'error':{'code':502,'message':'upstream'}}"), DONE),
                   FAILURE_TRANSIENT, "upstream");
    expect_failure(&chat_provider, DATA("{'error':'out of memory'}") DONE, FAILURE_PERMANENT,
                   "out of memory");
    expect_failure(&chat_provider, FINISH("error") DONE, FAILURE_TRANSIENT, "ended with");
    expect_failure(&responses_provider,
                   DATA("{'type':'error','code':'rate_limit_exceeded','message':'slow'}"), FAILURE_TRANSIENT,
                   "slow");
    expect_failure(&responses_provider,
                   DATA("{'type':'error','error':{'code':'context_length_exceeded','message':'long'}}"),
                   FAILURE_OVERFLOW, "long");
    expect_failure(
        &responses_provider,
        DATA(
            "{'type':'response.failed','response':{'usage':null,'error':{'code':'invalid_prompt','message':'no'}}}"),
        FAILURE_PERMANENT, "invalid_prompt");
    expect_failure(&anthropic_provider,
                   DATA("{'type':'error','error':{'type':'overloaded_error','message':'full'}}"),
                   FAILURE_TRANSIENT, "full");
    expect_failure(&anthropic_provider, STOP("model_context_window_exceeded"), FAILURE_OVERFLOW, "context");
    expect_failure(&anthropic_provider,
                   BLOCK(0, "{'type':'text','text':'{'}") STOP("schema_enforcement_failed"),
                   FAILURE_TRANSIENT, "schema");
}

Test(stream, responses_as_llama_cpp_sends_them)
{
    expect(&responses_provider,
           ALL(DATA("{'type':'keepalive'}"), DATA("{'type':'response.output_text.delta','delta':'hi'}"),
               ITEM("{'type':'message','content':[{'type':'output_text','text':'hi'}]}"),
               ITEM("{'type':'web_search_call'}"),
               ITEM("{'type':'function_call','call_id':'a','name':'f','arguments':'{`x'}"), COMPLETED),
           "hi|a:f {'x");
    cr_assert_str_eq(whole.reply.new_text.data, "hi");
    expect(&responses_provider,
           ITEM("{'type':'message','content':[{'type':'refusal','refusal':'no'}]}") COMPLETED, "no");
    cr_assert_str_eq(whole.reply.new_text.data, "no");
}

Test(stream, messages_with_overlapping_blocks)
{
    expect(&anthropic_provider,
           ALL(DATA("{'type':'ping'}"), BLOCK(0, "{'type':'text','text':''}"),
               BLOCK(1, "{'type':'tool_use','id':'a','name':'f'}"),
               PIECE(1, "{'type':'input_json_delta','partial_json':'{`x`'}"),
               PIECE(0, "{'type':'text_delta','text':'hi'}"),
               PIECE(1, "{'type':'input_json_delta','partial_json':':1}'}"),
               BLOCK(2, "{'type':'tool_use','id':'b','name':'g'}"),
               PIECE(2, "{'type':'input_json_delta','partial_json':''}"),
               BLOCK(3, "{'type':'server_tool_use'}"),
               PIECE(3, "{'type':'input_json_delta','partial_json':'x'}"),
               BLOCK(4, "{'type':'tool_use','id':'c','name':'h','input':{'y':2}}"), STOP("tool_use")),
           "hi|a:f {'x':1}|b:g {}|c:h {'y':2}");
    cr_assert_eq(read_stream(&anthropic_provider, STOP("pause_turn"))->outcome, MODEL_PAUSED);
}

Test(stream, messages_counts_are_overwritten)
{
    const struct model_usage usage =
        read_stream(&anthropic_provider,
                    ALL(DATA("{'type':'message_start','message':{'usage':{'input_tokens':1,'output_tokens':1,"
                             "'cache_creation_input_tokens':20,'cache_read_input_tokens':300}}}"),
                        DATA("{'type':'message_delta','usage':{'input_tokens':2,'output_tokens':5}}"),
                        DATA("{'type':'message_delta','usage':{'input_tokens':null,'output_tokens':9}}"),
                        STOP("end_turn")))
            ->usage;

    cr_assert(usage.input_tokens == 322 && usage.cached_tokens == 300 && usage.output_tokens == 9);
}
