/* Agent trees: spawning, mail, waiting, closing and their limits. */
#include "tests/agent/support.h"

TestSuite(tree, .init = lab_enter, .fini = agent_lab_leave);

ApiTest(tree, results_come_up_through_waits_exactly_once)
{
    script("[{'first': 'Leaf-task', 'text': 'Leaf-result'},"
           " {'first': 'Middle-task', 'round': 0, 'calls': [spawn('unit', 'Leaf-task'), wait()]},"
           " {'first': 'Middle-task', 'last': 'Leaf-result', 'text': 'Middle-result'},"
           " {'round': 0, 'calls': [spawn('tests', 'Middle-task'), wait()]},"
           " {'last': 'Middle-result', 'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent %s Root-task", model_flags(api));
    cr_assert_eq(model_count("request"), 5);
    cr_assert_eq(count_in(text_seen(-1), "Middle-result"), 1);
    assert_lacks(text_seen(-1), "Leaf-result");
    assert_lacks(text_of(last_request_of("root/tests/unit")), "Root-task");
}

ApiTest(tree, a_result_or_a_failure_wakes_an_idle_root)
{
    script("[{'first': 'Good', 'until': 'good', 'text': 'Good-result'},"
           " {'first': 'Bad', 'until': 'bad', 'status': 400, 'message': 'Bad-luck'},"
           " {'round': 0, 'calls': [spawn('a', 'Good'), spawn('b', 'Bad')]},"
           " {'last': 'Bad-luck', 'text': 'Heard both.'},"
           " {'text': 'Waiting.'}]");

    struct process *process = lab_start("exec postern agent %s Go", model_flags(api));

    assert_eventually(model_count("held") == 2 &&
                      count_in(lab_read(journal_path(lab_last_session())), "\"type\":\"end\"") == 1);
    model_release("good");
    assert_eventually(count_in(lab_read(journal_path(lab_last_session())), "\"type\":\"end\"") == 3);
    model_release("bad");
    assert_text(process_finish(process).out, "Heard both.\n");
    cr_assert_eq(count_in(text_seen(-1), "Good-result"), 1);
    assert_contains(text_seen(-1), "Agent root/b failed");
}

ApiTest(tree, messages_go_both_ways)
{
    script("[{'first': 'Kid-task', 'round': 0, 'calls': [send('root', 'Question')]},"
           " {'first': 'Kid-task', 'last': 'Second-task', 'text': 'Second-result'},"
           " {'first': 'Kid-task', 'last': 'Answer', 'text': 'First-result'},"
           " {'first': 'Kid-task', 'calls': [shell('sleep 0.05')]},"
           " {'round': 0, 'calls': [spawn('kid', 'Kid-task'), wait()]},"
           " {'last': ['ended early', 'Question'], 'calls': [send('kid', 'Answer'), wait()]},"
           " {'last': 'First-result', 'calls': [send('root/kid', 'Second-task'), wait()]},"
           " {'last': 'Second-result', 'text': 'Done.'}]");

    const char *events = lab_must("postern agent --json %s Go", model_flags(api));

    assert_contains(events, "\"text\":\"Done.\"");
    cr_assert_eq(count_in(events, "\"type\":\"turn.start\",\"agent\":\"root/kid\""), 2);
}

Test(tree, a_wait_times_out_or_yields_to_the_user)
{
    script("[{'first': 'Kid-task', 'text': 'Never', 'hold_at': 0},"
           " {'round': 0, 'calls': [spawn('kid', 'Kid-task'), wait(timeout_seconds=0)]},"
           " {'last': ['timed out', 'still running'], 'calls': [wait(agents=['kid'])]},"
           " {'last': ['ended early', 'Hurry'], 'text': 'Done.'}]");

    struct serve *serve = serve_new("");

    serve_submit(serve, "Go");
    serve_wait(serve, "{'type':'call.start','tool':'wait_agent'}");
    serve_wait(serve, "{'type':'call.start','tool':'wait_agent'}");
    serve_submit(serve, "Hurry");
    serve_expect_turn_end(serve, "root", "completed");
    serve_end(serve);
}

ApiTest(tree, closing_ends_a_subtree_and_frees_its_name)
{
    script("[{'first': 'Leaf-task', 'round': 0,"
           "  'calls': [call('shell', command='flock lock sleep 600', background=True)]},"
           " {'first': 'Leaf-task', 'text': 'Never', 'hold_at': 0},"
           " {'first': 'New-task', 'text': 'New-result'},"
           " {'first': 'Middle-task', 'calls': [spawn('leaf', 'Leaf-task'), wait()]},"
           " {'round': 0, 'calls': [spawn('kid', 'Middle-task')]},"
           " {'round': 1, 'until': 'go', 'calls': [close('kid'), spawn('kid', 'New-task'), wait()]},"
           " {'last': 'New-result', 'text': 'Done.'}]");

    struct serve *serve = serve_new("");

    serve_submit(serve, "Go");
    wait_until_held(2);
    assert_eventually(lab_sh("test ! -e lock || flock -n lock true").status == 1);
    model_release("go");
    serve_expect_turn_end(serve, "root/kid/leaf", "cancelled");
    serve_expect_turn_end(serve, "root/kid", "cancelled");
    serve_expect_turn_end(serve, "root", "completed");
    assert_eventually(model_count("closed") == 1 && lab_sh("flock -n lock true").status == 0);
    assert_contains(serve_call_fails(serve, "agent/load", "{'agent':'root/kid/leaf'}"), "no agent");
    assert_lacks(text_of(last_request_of("root/kid")), "Middle-task");
    serve_end(serve);
}

Test(tree, a_child_can_neither_close_nor_wait_for_others)
{
    script("[{'first': 'Meddle', 'round': 0, 'calls': [close('root'), close('root/other'),"
           "  wait(agents=['root'])]},"
           " {'system': 'You are agent', 'text': 'Over.'},"
           " {'round': 0, 'calls': [spawn('other', 'Rest'), spawn('kid', 'Meddle'), wait()]},"
           " {'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent %s Go", model_flags(api));
    cr_assert_eq(count_in(text_of(last_request_of("root/kid")), "was not started by you"), 3);
}

ApiTest(tree, is_at_most_four_deep)
{
    script("[{'round': 0, 'calls': [spawn('d', 'Deeper'), wait()]}, {'text': 'Up.'}]");
    lab_expect("Up.\n", "postern agent %s Go", model_flags(api));
    assert_contains(text_of(last_request_of("root/d/d/d/d")), "the limit is agents 4 deep");
    cr_assert_eq(model_count("request"), 10);
}

ApiTest(tree, has_at_most_64_children)
{
    script("[{'system': 'You are agent', 'text': 'Over.'},"
           " {'round': 0, 'calls': [spawn(f'k{i}', 'T') for i in [0, *range(65)]] + [wait()]},"
           " {'round': 1, 'calls': [close('k0'), spawn('k64', 'T'), wait(agents=['k64'])]},"
           " {'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent %s Go", model_flags(api));
    cr_assert_eq(count_in(text_seen(-1), "exists already"), 1);
    cr_assert_eq(count_in(text_seen(-1), "the limit is 64 agents"), 1);
    cr_assert_eq(count_in(text_seen(-1), " completed."), 65);
}

Test(tree, a_child_has_its_parents_model_and_plan_mode)
{
    script("[{'first': 'Kid-task', 'last': 'Write', 'calls': [shell('touch written; echo status-$?')]},"
           " {'first': 'Kid-task', 'text': 'Over.'},"
           " {'round': 0, 'calls': [spawn('kid', 'Kid-task: Write'), wait()]},"
           " {'text': 'Done.'}]");

    struct serve *serve = serve_new("");

    serve_call(serve, "turn/submit",
               "{'mode':'start_or_steer','text':'Go','settings':{'model':'other-model','plan':true}}");
    serve_expect_turn_end(serve, "root/kid", "completed");
    serve_expect_turn_end(serve, "root", "completed");
    serve_call(serve, "turn/submit",
               "{'mode':'start_or_steer','agent':'root/kid','text':'Write','settings':{'plan':false}}");
    serve_expect_turn_end(serve, "root/kid", "completed");
    assert_text(json_text(last_request_of("root/kid"), "model"), "other-model");
    cr_assert_eq(count_in(text_of(last_request_of("root/kid")), "status-1"), 2);
    cr_assert_not(lab_exists("written"));
    serve_end(serve);
}
