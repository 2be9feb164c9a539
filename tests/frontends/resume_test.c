#include "tests/frontends/common.h"

TestSuite(resume, .init = lab_enter, .fini = lab_leave);

Test(resume, goes_on_in_the_old_workspace_with_the_old_model)
{
    model_server_start("[{'last': 'first words', 'text': 'One.'},"
                       " {'last': 'where', 'calls': [shell('pwd')]},"
                       " {'text': 'Two.'}]");
    lab_expect("One.\n", "postern agent %s 'first words'", model_flags("anthropic"));

    const char *id = lab_last_session();

    lab_must("postern run -- true");
    lab_expect("", "postern resume %s", id);
    cr_assert_eq(model_count("request"), 1);
    lab_expect("Two.\n", "cd / && postern resume --last where");
    assert_text(model_seen(-1), "api", "anthropic");
    assert_text(model_seen(-1), "model", "test-model");
    assert_contains(model_heard_last(), "first words");
    assert_contains(model_heard_last(), lab.workspace);
    lab_expect("Two.\n", "postern resume --model other %.20s again", id);
    assert_text(model_seen(-1), "model", "other");
    assert_model_content();
}

Test(resume, a_workspace_and_a_policy_whose_names_are_not_utf8_are_found_again)
{
    model_server_start("[{'last': 'again', 'calls': [shell('touch made')]}, {'text': 'Done.'}]");
    lab_must("mkdir \"$(printf '../caf\\351%%41')\" && cd ../caf* && echo {} >policy &&"
             " postern agent %s --policy policy first",
             model_flags("chat"));
    lab_expect("Done.\n", "postern resume --last again");
    lab_must("test -e ../caf*/made");
}

Test(resume, another_api_brings_its_own_model)
{
    model_server_start("[{'text': 'Hello.'}]");
    lab_must("postern agent %s go", model_flags("chat"));
    lab_must("POSTERN_MODEL=other postern resume --last --provider anthropic --base-url %s again",
             model_server_url());
    assert_text(model_seen(-1), "api", "anthropic");
    assert_text(model_seen(-1), "model", "other");
    assert_model_content();
}

Test(resume, history_goes_to_the_endpoint_that_had_it_however_that_was_named)
{
    model_server_start("[{'text': 'Hello.'}]");
    lab_must("POSTERN_MODEL=m OPENAI_BASE_URL=%s postern agent go", model_server_url());
    lab_expect("Hello.\n", "postern resume --last again");
    cr_assert_eq(model_count("request"), 2);
}

Test(resume, keeps_what_restricts_and_drops_what_widens)
{
    lab_start_hosts();
    model_server_start("[{'last': 'try',"
                       "  'calls': [shell('touch made; curl -s a.test/hello b.test/hello')]},"
                       " {'text': 'Done.'}]");
    lab_must("postern agent %s --staged --deny b.test --allow a.test try", model_flags("chat"));
    lab_expect("a.test GET /hello\n", "cat $LAB/hits");
    lab_must("postern resume --last --allow b.test try");
    lab_expect("a.test GET /hello\n", "cat $LAB/hits");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("net.decision")), 4);
    cr_assert_not(lab_exists("made"));
    assert_contains(lab_must("postern changes diff --last"), "made");
}

Test(resume, keeps_the_policy_of_the_program_that_started_it)
{
    lab_write("notes", "marker\n");
    lab_write(lab_path("tool.json"), "{\"files\": {\"hide\": [\"notes\"]}}");
    model_server_start(
        "[{'last': 'try', 'calls': [shell('grep marker notes >>seen; echo ran >>seen')]}, {'text': 'Done.'}]");
    lab_must("cd $LAB; postern agent %s -C %s --tool-policy tool.json try", model_flags("chat"),
             lab.workspace);
    lab_must("postern resume --last try");
    lab_expect("ran\nran\n", "cat seen");
}

Test(resume, refusals_name_their_cause)
{
    static const char *const cases[][2] = {
        {"", "--last"},
        {"nonesuch", "nonesuch"},
        {"--last --plan --no-plan", "not both"},
        {"--last -C $LAB/elsewhere", "leave out -C"},
        {"--last one two", "put quotes"},
    };

    model_server_start("[{'text': 'Hello.'}]");
    assert_status(lab_sh("postern resume --last"), 2);

    struct serve *serve = serve_start("%s", model_flags("chat"));
    const struct outcome live = lab_sh("postern resume --last");

    assert_status(live, 1);
    assert_contains(live.err, "another process");
    serve_finish(serve);
    lab_must("mkdir $LAB/elsewhere");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome run = lab_sh("postern resume %s", cases[i][0]);

        assert_status(run, 2);
        assert_contains(run.err, cases[i][1]);
    }
    lab_must("echo '{\"version\": 2}' >%s/sessions/%s/ledger.json", lab.state, serve->session);
    assert_contains(lab_sh("postern resume --last").err, "later version");
}

Test(resume, a_moved_workspace_is_named_with_c)
{
    model_server_start("[{'text': 'Hello.'}]");
    lab_must("mkdir ~/old && postern agent -C ~/old %s go && mv ~/old ~/new", model_flags("chat"));
    assert_contains(lab_sh("postern resume --last go").err, "name it with -C");
    lab_expect("Hello.\n", "postern resume --last -C ~/new go");
    assert_contains(lab_must("postern sessions"), "~/new");
}

Test(resume, sessions_lists_every_kind)
{
    lab_expect("", "postern sessions");
    model_server_start("[{'text': 'Hello.'}]");
    lab_must("postern run -- true && postern agent %s \"$(printf 'Paint it \\033[31mred')\"",
             model_flags("chat"));

    struct serve *serve = serve_start("%s", model_flags("chat"));
    const char *table = lab_must("postern sessions");

    assert_contains(table, "run    ended");
    assert_contains(table, "agent  completed  ~/work");
    assert_contains(table, "Paint it ");
    assert_lacks(table, "\033");
    assert_contains(table, "serve  running");
    lab_expect("run ended False None\nagent completed True test-model\nserve running True\n",
               "postern sessions --json | python3 -c 'import json, sys\n"
               "for row in map(json.loads, sys.stdin):\n"
               "    print(row[\"mode\"], row[\"status\"], row[\"resumable\"],"
               " *[row.get(\"model\")] * (row[\"mode\"] != \"serve\"))'");
    lab_expect("2\n", "postern sessions --agent --json | wc -l");
    assert_status(lab_sh("postern sessions extra"), 2);
    serve_finish(serve);
}

Test(resume, the_sample_launch_file_is_read)
{
    model_server_start("[{'text': 'Hello.'}]");
    lab_must("postern agent %s go", model_flags("chat"));
    lab_must("sed 's|/home/user/project|%s|' $SOURCE/tests/samples/agent-session/launch.json "
             ">%s/sessions/%s/launch.json",
             lab.workspace, lab.state, lab_last_session());

    const struct outcome run = lab_sh("postern resume --last --base-url %s go", model_server_url());

    assert_status(run, 0);
    assert_text(model_seen(-1), "api", "anthropic");
    cr_assert(json_flag(lab_audit("session.start")->child->next, "staged"));
}
