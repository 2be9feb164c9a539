#include "tests/frontends/common.h"

static void enter(void)
{
    lab_enter();
    lab_must("cp $SOURCE/tests/frontends/mcp_server.py .");
    write_user_policy("{'agent': {'mcp_servers': {'box': {'command': ['python3', 'mcp_server.py']}}}}");
}

TestSuite(mcp, .init = enter, .fini = lab_leave);

TestEachApi(mcp, tools_run_sandboxed_with_a_home_of_their_own)
{
    lab_start_hosts();
    lab_must("echo real home >~/note");
    model_server_start("[{'round': 0, 'calls': [shell('echo shared home >~/note')]},"
                       " {'round': 1, 'tools': 'mcp__box__run', 'calls': [call('mcp__box__run',"
                       "  script='cat ~/note; touch ~/mine made; curl -s a.test/hello b.test/hello')]},"
                       " {'round': 2, 'calls': [shell('test -e ~/mine || echo $((6 * 7))')]},"
                       " {'last': '42', 'text': 'Done.'}]");

    const struct outcome run = lab_sh("postern agent --allow a.test %s go", model_flags(api));

    assert_status(run, 0);
    assert_contains(run.err, "✓ mcp__box__run");
    assert_contains(model_heard_last(), "note: No such file");
    cr_assert(lab_exists("made"));
    lab_expect("a.test GET /hello\n", "cat $LAB/hits");
    assert_text(lab_audit("net.decision")->child, "environment", "mcp.box");
    assert_model_content();
}

Test(mcp, a_server_outlasts_the_time_limit_of_a_call)
{
    model_server_start("[{'round': 0,"
                       "  'calls': [call('mcp__box__run', script='sleep 1.5; echo $((6 * 7))')]},"
                       " {'last': '42', 'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent --timeout 1 %s go", model_flags("chat"));
}

Test(mcp, a_server_started_in_plan_mode_cannot_write_the_workspace)
{
    model_server_start("[{'round': 0, 'calls': [call('mcp__box__run', script='touch made')]},"
                       " {'last': 'Read-only', 'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent --plan %s go", model_flags("chat"));
    cr_assert_not(lab_exists("made"));
}

Test(mcp, a_broken_server_is_named_and_the_rest_work)
{
    write_user_policy("{'agent': {'mcp_servers': {'missing': {'command': ['no-such-program']},"
                      " 'dying': {'command': ['sh', '-c', 'echo bad token >&2; exit 4']},"
                      " 'box': {'command': ['python3', 'mcp_server.py']}}}}");
    model_server_start(
        "[{'round': 0, 'until': 'go', 'calls': [call('mcp__box__run', script='echo $((6 * 7))')]},"
        " {'last': '42', 'text': 'Done.'}]");

    struct process *agent = lab_start("postern agent %s go 2>$LAB/told", model_flags("chat"));

    assert_eventually(lab_sh("grep 'dying has ended with status 4: bad token' $LAB/told").status == 0);
    model_release("go");
    assert_status(process_finish(agent), 0);
    assert_contains(lab_read(lab_path("told")), "missing did not start");
}

static void script_one_run(const char *script)
{
    model_server_start("[{'last': 'proceed', 'calls': [call('mcp__box__run', script='%s')]},"
                       " {'text': 'Done.'}]",
                       script);
}

Test(mcp, a_call_is_in_the_audit_log_without_its_values_and_hears_of_refusals)
{
    script_one_run("curl -s b.test/?token=value");

    const struct outcome run = lab_sh("postern agent %s proceed", model_flags("chat"));
    const cJSON *start = lab_audit("call.start")->child->next, *end = lab_audit("call.end")->child;

    assert_status(run, 0);
    assert_text(start, "tool", "mcp__box__run");
    assert_text(start, "command", "script");
    assert_text(start, "agent", "root");
    assert_text(start, "environment", "mcp.box");
    assert_text(end, "call", json_text(start, "call"));
    cr_assert_eq(json_integer(end, "status", -1), 0);
    assert_lacks(lab_must("cat %s/sessions/*/audit.jsonl", lab.state), "token=value");
    assert_contains(run.err, "✓ mcp__box__run curl -s b.test/?token=value");
    assert_contains(run.err, "    postern: ");
    assert_contains(model_heard_last(), "\npostern: ");
}

Test(mcp, a_call_that_is_cut_short_ends_in_the_log_and_never_runs_again)
{
    static const char *const ways[][2] = {{"turn/cancel", "cancelled"}, {"session/suspend", "suspended"}};

    script_one_run("echo ran >>runs; until rm go; do sleep 0.05; done");
    for (size_t i = 0; i < ARRAY_COUNT(ways); i++) {
        struct serve *serve = serve_start("%s", model_flags("chat"));

        serve_submit(serve, "proceed");
        assert_eventually(text_equal(lab_read("runs"), "ran\n"));
        serve_call(serve, ways[i][0], "{}");
        serve_wait(serve, "{'type':'call.end','tool':'mcp__box__run','turn':'t1','interrupted':'%s'}",
                   ways[i][1]);
        lab_write("go", "");
        serve_call(serve, "session/continue", "{}");
        serve_submit(serve, "and now?");
        serve_expect_turn_end(serve, "root", ways[i][1]);
        serve_expect_turn_end(serve, "root", "completed");
        assert_status(serve_finish(serve), 0);
        cr_assert_eq(serve_count(serve, "{'type':'call.start'}"), 1);
        lab_expect("ran\n", "cat runs; rm -f runs go");
    }
    assert_model_content();
}

static void run_in_mode(struct serve *serve, const char *plan)
{
    serve_call(serve, "turn/submit", "{'mode':'start_if_idle','text':'proceed','settings':{'plan':%s}}",
               plan);
    serve_expect_turn_end(serve, "root", "completed");
}

Test(mcp, a_server_is_started_anew_whenever_the_mode_changes)
{
    script_one_run("echo ran >>runs; echo ran >>~/runs; echo run $(wc -l <~/runs)");

    struct serve *serve = serve_start("%s", model_flags("chat"));

    run_in_mode(serve, "false");
    run_in_mode(serve, "true");
    assert_contains(model_heard_last(), "Read-only file system\nrun 2");
    assert_text(lab_audit("call.end")->child->next, "tool", "mcp_server");
    run_in_mode(serve, "true");
    run_in_mode(serve, "false");
    lab_expect("ran\nran\n", "cat runs");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("call.start")), 3 + 4, "three servers and four calls");
    cr_assert_eq(serve_count(serve, "{'type':'notice'}"), 0);
    assert_status(serve_finish(serve), 0);
    assert_model_content();
}

Test(mcp, a_server_that_cannot_start_again_stalls_nothing)
{
    write_user_policy("{'agent': {'mcp_servers': {'box': {'command': ['./server']}}}}");
    lab_write("server", "#!/bin/sh\nexec python3 mcp_server.py\n");
    script_one_run("rm server");

    struct serve *serve = serve_start("%s", model_flags("chat"));

    run_in_mode(serve, "false");
    run_in_mode(serve, "true");
    assert_contains(json_text(serve_wait(serve, "{'type':'notice'}"), "text"), "box did not start");
    assert_contains(model_heard_last(), "there is no tool");
    assert_status(serve_finish(serve), 0);
}

Test(mcp, each_server_alone_gets_its_own_variables)
{
    write_user_policy("{'agent': {'mcp_servers': {"
                      "'a': {'command': ['python3', 'mcp_server.py'], 'env': {'WORD': 'one'}},"
                      "'b': {'command': ['python3', 'mcp_server.py'], 'env': {'WORD': 'two'}}}}}");
    model_server_start("[{'round': 0, 'calls': [call('mcp__a__run', script='echo a=$WORD.'),"
                       "   call('mcp__b__run', script='echo b=$WORD.'), shell('echo c=$WORD.')]},"
                       " {'last': ['a=one.', 'b=two.', 'c=.'], 'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent %s go", model_flags("chat"));
}
