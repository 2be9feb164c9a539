#include <signal.h>

#include "tests/frontends/common.h"

TestSuite(task, .init = lab_enter, .fini = lab_leave);

TestEachApi(task, answer_goes_to_stdout_and_progress_to_stderr)
{
    lab_write("notes.txt", "one\ntwo\n");
    model_server_start(
        "[{'round': 0, 'text': 'Looking.', 'calls': [shell('cat notes.txt; exit 7')]},"
        " {'round': 1,"
        "  'calls': [call('edit_file', path='notes.txt', old_string='two', new_string='three')]},"
        " {'text': 'All done.'}]");

    const struct outcome run = lab_sh("postern agent %s 'Fix the notes'", model_flags(api));

    assert_status(run, 0);
    cr_assert_str_eq(run.out, "All done.\n");
    assert_contains(run.err, "Looking.\n");
    assert_contains(run.err, "✗ shell cat notes.txt; exit 7 (exit 7, ");
    assert_contains(run.err, "✓ edit_file notes.txt");
    assert_contains(run.err, "-two\n    +three\n");
    assert_lacks(run.err, "All done.");
    assert_lacks(run.err, "\033");
    cr_assert_str_eq(lab_read("notes.txt"), "one\nthree\n");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("call.end")), 2);
    assert_model_content();
}

TestEachApi(task, json_prints_only_events)
{
    model_server_start("[{'round': 0, 'calls': [shell('echo hi')]},"
                       " {'text': ['It works.']}]");

    struct serve *agent = serve_watch("agent --json %s 'Say hi'", model_flags(api));
    const struct outcome run = serve_finish(agent);
    scoped_strings types = {0};
    const cJSON *event;

    assert_status(run, 0);
    cr_assert_str_empty(run.err);
    cJSON_ArrayForEach(event, agent->events) {
        strings_add(&types, json_text(event, "type"));
        assert_text(event, "session", lab_last_session());
        if (event != agent->events->child)
            cr_assert(json_text(event, "agent") && json_text(event, "turn"), "%s", json_print(event));
    }
    cr_assert_str_eq(strings_join(&types, " "), "session.start turn.start call.start call.end call.result "
                                                "text.delta message turn.end");
    assert_text(serve_wait(agent, "{'type':'call.start'}"), "command", "echo hi");
    assert_text(serve_wait(agent, "{'type':'call.end','status':0}"), "step",
                json_text(lab_audit_one("call.end"), "step"));
    assert_text(serve_wait(agent, "{'type':'message'}"), "text", "It works.");
    cr_assert_gt(
        json_integer(json_get(serve_expect_turn_end(agent, "root", "completed"), "usage"), "input_tokens", 0),
        0);
}

Test(task, text_from_the_model_and_the_sandbox_stays_text)
{
    model_server_start("[{'round': 0, 'text': 'a\\x1b[2Jb',"
                       "  'calls': [shell('printf \"\\\\033]0;x\\\\007\"; false # \\x1b[1m\\n✓ forged')]},"
                       " {'text': 'c\\x1b[31md\\u202e'}]");

    const struct outcome run = lab_sh("postern agent %s go", model_flags("chat"));

    assert_status(run, 0);
    cr_assert_str_eq(run.out, "c\\x1b[31md\\u202e\n");
    assert_contains(run.err, "a\\x1b[2Jb");
    assert_lacks(run.err, "\033");
    assert_lacks(run.err, "\n✓ forged");
}

Test(task, without_a_terminal_an_unlisted_host_is_refused_and_named)
{
    model_server_start("[{'round': 0, 'calls': [shell('curl -so /dev/null unlisted.test')]},"
                       " {'text': 'Done.'}]");

    const struct outcome run = lab_sh("postern agent %s go", model_flags("chat"));

    assert_status(run, 0);
    assert_contains(run.err, "refused unlisted.test:80");
    assert_text(lab_audit_one("net.decision"), "by", "default");
}

Test(task, the_task_comes_from_stdin_and_the_schema_from_a_file)
{
    lab_write(
        "schema.json",
        "\xef\xbb\xbf{\"type\": \"object\",\r\n \"properties\": {\"count\": {\"type\": \"integer\"}}}\r\n");
    model_server_start("[{'first': 'two\\nlines', 'text': '{\"count\": 2}'}]");
    lab_expect("{\"count\": 2}\n", "printf 'two\\nlines' | postern agent %s --output-schema schema.json -",
               model_flags("responses"));
    assert_contains(json_print(json_get(model_seen(0), "schema")), "count");
}

Test(task, bad_usage_is_status_2_and_asks_no_model)
{
    static const char *const cases[][2] = {
        {"", "needs a terminal"},
        {"--json", "give a TASK"},
        {"--frobnicate go", "--frobnicate"},
        {"fix the test", "put quotes"},
        {"' '", "the task is empty"},
        {"- </dev/zero", "limit of 8 MiB"},
        {"--policy missing.json go", "missing.json"},
        {"--output-schema missing.json go", "missing.json"},
        {"--output-schema list.json go", "not a JSON object"},
        {"--ephemeral --ask suspend go", "--ephemeral"},
        {"--ask terminal go", "needs a terminal"},
        {"--provider other go", "--provider"},
        {"-C / go", "workspace"},
    };

    lab_write("list.json", "[]");
    model_server_start("[{'text': 'Hello.'}]");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome run = lab_sh("postern agent %s %s", model_flags("chat"), cases[i][0]);

        assert_status(run, 2);
        assert_contains(run.err, cases[i][1]);
        cr_assert_str_empty(run.out);
        cr_assert_eq(strchr(run.err, '\n')[1], '\0', "more than one message: %s", run.err);
    }
    assert_status(lab_sh("postern agent go"), 2);
    cr_assert_eq(model_count("request"), 0);
    lab_expect("Hello.\n", "postern agent %s go", model_flags("chat"));
}

Test(task, every_command_has_help_with_examples)
{
    static const char *const commands[] = {"agent", "resume", "sessions", "serve"};

    for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
        assert_contains(lab_must("postern %s --help", commands[i]), "\nExamples\n  postern ");
}

Test(task, a_failed_turn_is_status_1_with_one_message)
{
    lab_setenv("POSTERN_MODEL_RETRIES", "0");
    model_server_start("[{'status': 401, 'message': 'the key is wrong'}]");

    const struct outcome refused = lab_sh("postern agent %s go", model_flags("chat"));
    const struct outcome unreachable =
        lab_sh("postern agent --provider chat --model m --base-url http://127.0.0.1:9/v1 go");

    assert_status(refused, 1);
    assert_contains(refused.err, "the key is wrong");
    assert_status(unreachable, 1);
    assert_contains(unreachable.err, "127.0.0.1");
    cr_assert_eq(strchr(unreachable.err, '\n')[1], '\0', "more than one message: %s", unreachable.err);
    cr_assert_str_empty(unreachable.out);
    cr_assert_eq(json_integer(lab_audit_one("session.end"), "status", 0), 1);
}

Test(task, an_answer_that_cannot_be_written_is_a_failure)
{
    model_server_start("[{'text': 'Hello.'}]");

    const struct outcome run = lab_sh("postern agent %s go >/dev/full", model_flags("chat"));

    assert_status(run, 1);
    assert_contains(run.err, "standard output");
}

static struct serve *start_sleeping(const char *flags)
{
    model_server_start("[{'round': 0, 'calls': [shell('touch began; sleep 600')]},"
                       " {'text': 'Back.'}]");

    struct serve *agent = serve_watch("agent --json %s %s go", model_flags("chat"), flags);

    assert_eventually(lab_exists("began"));
    return agent;
}

Test(task, sigint_cancels_with_130)
{
    struct serve *agent = start_sleeping("");

    kill(agent->process->pid, SIGINT);
    assert_status(serve_finish(agent), 130);
    serve_expect_turn_end(agent, "root", "cancelled");
    assert_text(lab_audit_one("call.end"), "interrupted", "cancelled");
}

Test(task, sigterm_suspends_with_3_and_resume_goes_on)
{
    struct serve *agent = start_sleeping("");

    kill(agent->process->pid, SIGTERM);

    const struct outcome run = serve_finish(agent);

    assert_status(run, 3);
    assert_contains(run.err, agent->session);
    serve_expect_turn_end(agent, "root", "suspended");
    assert_contains(lab_must("postern sessions"), "suspended");
    lab_expect("Back.\n", "postern resume --last");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("call.start")), 1);
    lab_must("postern audit verify --last");
    assert_model_content();
}

Test(task, sigterm_cancels_an_ephemeral_session_which_leaves_no_history)
{
    struct serve *agent = start_sleeping("--ephemeral");

    kill(agent->process->pid, SIGTERM);
    assert_status(serve_finish(agent), 130);
    lab_expect("", "cd %s/sessions/%s && find . -name '*.json*' ! -name audit.jsonl", lab.state,
               agent->session);

    const struct outcome resumed = lab_sh("postern resume %s", agent->session);

    assert_status(resumed, 2);
    assert_contains(resumed.err, "ephemeral");
}

Test(task, the_death_of_the_agent_process_fails_clearly_and_closes_everything)
{
    write_user_policy("{'commands': [{'prefix': ['tee'], 'decision': 'ask'}]}");
    model_server_start("[{'round': 0, 'calls': [shell('sleep 600'), shell('tee x')]},"
                       " {'text': 'Back.'}]");

    struct serve *agent = serve_watch("agent --json --ask queue %s go", model_flags("chat"));

    serve_wait(agent, "{'type':'ask.open'}");
    kill(descendant_named(agent->process->pid, "postern-agent"), SIGKILL);

    const struct outcome run = serve_finish(agent);

    assert_status(run, 1);
    assert_contains(run.err, "the agent's process ended");
    serve_expect_turn_end(agent, "root", "failed");
    serve_wait(agent, "{'type':'ask.close'}");
    cr_assert_neq(json_integer(lab_audit_one("call.end"), "status", 0), 0);
    assert_contains(lab_must("postern sessions"), "crashed");
}

static long peak_kib(pid_t pid)
{
    scoped_text path = text_format("/proc/%d/status", pid);

    return strtol(strstr(lab_read(path), "VmHWM:") + strlen("VmHWM:"), NULL, 10);
}

Test(task, memory_stays_flat_with_2_gib_of_output)
{
    lab_setenv("ASAN_OPTIONS", "quarantine_size_mb=0"); /* Else a sanitized build keeps what it has freed. */
    model_server_start("[{'last': 'small', 'calls': [shell('yes | head -c 1M')]},"
                       " {'last': 'large', 'calls': [shell('yes | head -c 2G')]},"
                       " {'text': 'Done.'}]");

    struct serve *serve = serve_start("%s", model_flags("chat"));
    const pid_t supervisor = serve->process->pid, agent = descendant_named(supervisor, "postern-agent");

    serve_submit(serve, "small");
    serve_expect_turn_end(serve, "root", "completed");

    const long before[] = {peak_kib(supervisor), peak_kib(agent)};

    serve_submit(serve, "large");
    serve_expect_turn_end(serve, "root", "completed");

    const long after[] = {peak_kib(supervisor), peak_kib(agent)};

    cr_log_info("peak KiB after 1 MiB and 2 GiB: supervisor %ld, %ld; agent %ld, %ld", before[0], after[0],
                before[1], after[1]);
    cr_assert_lt(after[0] - before[0], 8192);
    cr_assert_lt(after[1] - before[1], 8192);
    assert_contains(model_heard_last(), "21474");
    assert_status(serve_finish(serve), 0);
}

Test(task, a_call_whose_arguments_are_not_json_is_shown_as_not_run)
{
    model_server_start(
        "[{'round': 0, 'calls': [{'name': 'shell', 'arguments': '{command'}]}, {'text': 'Done.'}]");

    const struct outcome run = lab_sh("postern agent %s go", model_flags("chat"));

    assert_status(run, 0);
    assert_contains(run.err, "✗ shell\n    Not run");
}

Test(task, agents_that_share_a_pipe_leave_it_blocking)
{
    model_server_start("[{'text': ['word '] * 3000}]");
    lab_expect("True\n",
               "(for i in 1 2 3 4; do postern agent --ephemeral --json %s go & done; wait;"
               " python3 -c 'import os; print(os.get_blocking(1))') | tail -1",
               model_flags("chat"));
}

Test(task, a_csv_job_keeps_its_input_however_it_is_spelt_and_the_user_sees_why)
{
    lab_write("rows.csv", "name\nfirst\n");
    model_server_start(
        "[{'first': 'begin', 'round': 0,"
        "  'calls': [call('spawn_agents_on_csv', csv_path='rows.csv', instruction='{name}',"
        "                 output_csv_path=path) for path in ('./rows.csv', '%s//a/../rows.csv')]},"
        " {'text': 'Done.'}]",
        lab.workspace);

    const struct outcome run = lab_sh("mkdir a && postern agent %s begin", model_flags("chat"));

    assert_status(run, 0);
    assert_contains(run.err, "    Error: `output_csv_path` would overwrite");
    lab_expect("name\nfirst\n", "cat rows.csv");
}
