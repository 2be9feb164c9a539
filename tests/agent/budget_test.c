/* What a task may cost, which key it is paid with, and what its answer must be. */
#include "tests/agent/support.h"

TestSuite(budget, .init = lab_enter, .fini = agent_lab_leave);

Test(budget, steps_count_the_children_too)
{
    script("[{'system': 'You are agent', 'calls': [shell('true')]},"
           " {'round': 0, 'calls': [spawn('kid', 'Go on for ever')]}, {'calls': [wait()]}]");

    const struct outcome outcome = lab_sh("postern agent --json --max-steps 5 %s go", model_flags("chat"));

    assert_status(outcome, 1);
    assert_contains(outcome.err, "spent its budget (--max-steps 5)");
    assert_contains(outcome.out, "\"stop\":\"max_steps\"");
    cr_assert_eq(model_count("request"), 5);
}

Test(budget, tokens_count_with_or_without_the_servers_figures)
{
    script("[{'calls': [shell('true')], 'usage': {'input': 90, 'output': 10}}]");
    assert_contains(lab_sh("postern agent --max-tokens 250 %s go", model_flags("chat")).err,
                    "with 300 tokens");
    cr_assert_eq(model_count("request"), 3);
    script("[{'text': 'word ' * 200, 'calls': [shell('true')], 'usage': {'input': 0, 'output': 0}}]");
    assert_status(lab_sh("postern agent --max-tokens 500 %s go", model_flags("chat")), 1);
    cr_assert_eq(model_count("request"), 2);
}

Test(budget, a_task_within_it_completes_with_the_effort_given)
{
    script("[{'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent --max-steps 1 --effort High %s go", model_flags("responses"));
    assert_text(json_text(model_seen(0), "effort"), "high");
    assert_status(lab_sh("postern agent --effort much %s go", model_flags("responses")), 2);
}

Test(budget, a_vendors_key_stays_away_from_another_server_and_its_401_says_what_to_do)
{
    script("[{'times': 1, 'status': 401}, {'text': 'Done.'}]");
    lab_setenv("OPENAI_API_KEY", "vendor-marker");
    lab_setenv("OWN_KEY", " own-marker\r\n");
    assert_contains(lab_sh("postern agent %s go", model_flags("chat")).err, "give --api-key-env NAME");
    assert_lacks(json_print(model_seen(0)), "marker");
    lab_must("postern agent --api-key-env OWN_KEY %s go", model_flags("chat"));
    assert_text(json_text(json_get(model_seen(1), "headers"), "authorization"), "Bearer own-marker");
    lab_must("postern resume --last again");
    assert_contains(json_print(model_seen(2)), "own-marker");
    lab_must("postern resume --last --base-url %s?elsewhere again", model_server_url());
    assert_lacks(json_print(model_seen(3)), "marker");
    assert_status(
        lab_sh("OWN_KEY='a\r\nX: y' postern agent --api-key-env OWN_KEY %s go", model_flags("chat")), 2);
}

ApiTest(budget, an_answer_that_does_not_fit_its_schema_is_corrected_or_fails)
{
    lab_write("schema.json",
              "{\"type\": \"object\", \"properties\": {\"n\": {\"type\": \"integer\", \"minimum\": 5}}}");
    script(
        "[{'last': '$.n does not meet', 'first': 'willing', 'text': '{\"n\": 7}'}, {'text': '{\"n\": 1}'}]");
    lab_expect("{\"n\": 7}\n", "postern agent --output-schema schema.json %s willing", model_flags(api));

    const struct outcome outcome =
        lab_sh("postern agent --output-schema schema.json %s stubborn", model_flags(api));

    assert_status(outcome, 1);
    assert_text(outcome.out, "");
    cr_assert_eq(model_count("request"), 2 + 3);
}
