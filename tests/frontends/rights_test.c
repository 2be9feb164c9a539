#include "tests/frontends/common.h"

TestSuite(rights, .init = lab_enter, .fini = lab_leave);

TestEachApi(rights, plan_mode_holds_for_children_and_across_a_resume)
{
    lab_write("readable", "plain to see\n");
    model_server_start("[{'first': 'help out', 'last': 'help out', 'calls': [shell('touch by-child')]},"
                       " {'first': 'help out', 'text': 'Helped.'},"
                       " {'last': 'change it', 'calls': [shell('cat readable; touch by-shell'),"
                       "  call('write_file', path='by-tool', content='x')]},"
                       " {'last': 'delegate', 'calls': [spawn('helper', 'help out')]},"
                       " {'text': 'Done.'}]");
    lab_must("postern agent --plan %s 'change it'", model_flags(api));
    assert_contains(model_heard_last(), "plain to see");
    lab_must("postern resume --last 'change it' && postern resume --last delegate");
    assert_contains(model_heard_by("help out"), "Read-only");
    lab_expect("readable\n", "git ls-files -o");
    lab_must("postern resume --last --no-plan 'change it'");
    lab_expect("by-shell\nby-tool\nreadable\n", "git ls-files -o");
    assert_model_content();
}

Test(rights, plan_mode_from_a_steer_begins_with_the_next_turn_and_a_refusal_changes_nothing)
{
    model_server_start("[{'last': 'begin', 'until': 'steered', 'calls': [shell('touch one')]},"
                       " {'last': 'steer', 'calls': [shell('touch two')]},"
                       " {'last': 'again', 'calls': [shell('touch three')]},"
                       " {'text': 'Done.'}]");

    struct serve *serve = serve_start("%s", model_flags("chat"));

    serve_submit(serve, "begin");
    assert_eventually(model_count("held") == 1);
    assert_text(
        serve_call(serve, "turn/submit", "{'mode':'start_or_steer','text':'steer','settings':{'plan':true}}"),
        "status", "steered");
    model_release("steered");
    serve_expect_turn_end(serve, "root", "completed");
    assert_text(serve_call(serve, "turn/submit", "{'mode':'start_or_steer','settings':{'plan':false}}"),
                "reason", "empty_input");
    serve_submit(serve, "again");
    serve_expect_turn_end(serve, "root", "completed");
    lab_expect("one\ntwo\n", "git ls-files -o");
    assert_contains(lab_must("cat %s/sessions/*/ledger.json", lab.state), "\"plan\":true");
    serve_finish(serve);
}

#define READ_DATA "shell('cat ~/../data/secret; touch ~/../data/scribble')"
#define ASK_FOR_DATA "call('request_permissions', reason='for the data', read=['../../data'])"

static struct serve *start_with_data(const char *api, const char *script)
{
    lab_must("mkdir $LAB/data && echo 'the data' >$LAB/data/secret");
    model_server_start("%s", script);
    return serve_start("%s", model_flags(api));
}

/* Whether that agent's next shell call could read the data. */
static bool could_read(struct serve *serve, const char *agent)
{
    const cJSON *result = serve_wait(serve, "{'type':'call.result','tool':'shell','agent':'%s'}", agent);

    return strstr(json_text(result, "text"), "the data\n") != NULL;
}

TestEachApi(rights, a_grant_reaches_later_steps_and_later_children_only)
{
    struct serve *serve =
        start_with_data(api, "[{'first': 'early child', 'round': 0, 'until': 'granted',"
                             "  'calls': [" READ_DATA "]},"
                             " {'first': 'late child', 'round': 0, 'calls': [" READ_DATA "]},"
                             " {'first': 'child', 'text': 'Tried.'},"
                             " {'round': 0, 'calls': [" ASK_FOR_DATA ", " READ_DATA ","
                             "  spawn('early', 'early child')]},"
                             " {'round': 1, 'calls': [" READ_DATA ", spawn('late', 'late child')]},"
                             " {'round': 2, 'calls': [wait()]},"
                             " {'last': 'once more', 'calls': [" READ_DATA "]},"
                             " {'text': 'Done.'}]");

    serve_submit(serve, "go");
    serve_answer(serve, serve_wait(serve, "{'type':'ask.open','kind':'permission'}"), "allow");
    cr_assert_not(could_read(serve, "root"));
    cr_assert(could_read(serve, "root"));
    model_release("granted");
    cr_assert_not(could_read(serve, "root/early"));
    cr_assert(could_read(serve, "root/late"));
    serve_expect_turn_end(serve, "root", "completed");
    serve_finish(serve);
    cr_assert_not(lab_exists(lab_path("data/scribble")));
    cr_assert(could_read(serve_watch("resume --last --json 'once more'"), "root"));
    assert_model_content();
}

Test(rights, a_childs_grant_stays_with_it_and_a_denial_grants_nothing)
{
    struct serve *serve = start_with_data(
        "chat", "[{'first': 'ask away', 'round': 0, 'calls': [" ASK_FOR_DATA "]},"
                " {'first': 'ask away', 'round': 1, 'calls': [" READ_DATA "]},"
                " {'first': 'ask away', 'text': 'Tried.'},"
                " {'round': 0, 'calls': [spawn('lucky', 'ask away'), spawn('unlucky', 'ask away')]},"
                " {'round': 1, 'calls': [wait()]},"
                " {'round': 2, 'calls': [" READ_DATA "]},"
                " {'text': 'Done.'}]");

    serve_submit(serve, "go");
    serve_answer(serve, serve_wait(serve, "{'type':'ask.open','agent':'root/lucky'}"), "allow");
    cr_assert(could_read(serve, "root/lucky"));
    serve_answer(serve, serve_wait(serve, "{'type':'ask.open','agent':'root/unlucky'}"), "deny");
    cr_assert_not(could_read(serve, "root/unlucky"));
    cr_assert_not(could_read(serve, "root"));
    serve_finish(serve);
}

/* The agent can write its journal, so a right that stands only there must count for nothing. */
Test(rights, a_right_that_the_supervisor_has_not_recorded_is_not_given)
{
    struct serve *serve = start_with_data("chat", "[{'round': 0, 'calls': [" ASK_FOR_DATA "]},"
                                                  " {'last': 'read it', 'calls': [" READ_DATA "]},"
                                                  " {'text': 'Done.'}]");

    serve_submit(serve, "go");
    serve_answer(serve, serve_wait(serve, "{'type':'ask.open'}"), "allow");
    serve_expect_turn_end(serve, "root", "completed");
    serve_submit(serve, "read it");
    cr_assert(could_read(serve, "root"));
    serve_expect_turn_end(serve, "root", "completed");
    serve_finish(serve);
    lab_must("rm %s/sessions/*/ledger.json", lab.state);
    cr_assert_not(could_read(serve_watch("resume --last --json 'read it'"), "root"));
}

Test(rights, commands_see_neither_the_key_nor_the_endpoint)
{
    lab_setenv("OPENAI_API_KEY", "sk-the-test-key");
    model_server_start("[]");
    model_server_start("[{'round': 0,"
                       "  'calls': [shell('env; cat /proc/*/environ; curl -s %s/models; echo curl=$?')]},"
                       " {'text': 'Done.'}]",
                       model_server_url());
    lab_must("postern agent --api-key-env OPENAI_API_KEY %s go", model_flags("chat"));
    assert_contains(json_print(json_get(model_seen(0), "headers")), "sk-the-test-key");
    assert_contains(model_heard_last(), "PATH=");
    assert_contains(model_heard_last(), "curl=7");
    assert_lacks(model_heard_last(), "sk-the-test-key");
}

Test(rights, a_child_that_gets_new_work_follows_its_parent_to_another_model)
{
    model_server_start("[{'first': 'errand', 'text': 'Back.'},"
                       " {'last': 'begin', 'calls': [spawn('a', 'errand'), wait()]},"
                       " {'last': 'again', 'calls': [send('a', 'more')]},"
                       " {'text': 'Done.'}]");

    struct serve *serve = serve_start("%s", model_flags("chat"));

    serve_submit(serve, "begin");
    serve_expect_turn_end(serve, "root", "completed");
    serve_call(serve, "turn/submit", "{'mode':'start_if_idle','text':'again','settings':{'model':'other'}}");
    assert_text(serve_wait(serve, "{'type':'turn.start','agent':'root/a','cause':'mail'}"), "model", "other");
    serve_finish(serve);
}
