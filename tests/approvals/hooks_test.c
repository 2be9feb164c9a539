#include <signal.h>

#include "hook/run.h"
#include "tests/approvals/scene.h"

#define RUN_FETCH "postern run -- " FETCH "http://other.test/hello"

TestSuite(hooks, .init = scene_enter, .fini = lab_leave);

static cJSON *heard(void)
{
    return json_lines(lab_read(lab_path("heard")));
}

static bool child_is_alive(void)
{
    return lab_sh("grep -q '^State:.[^Z]' /proc/$(cat $LAB/child)/status").status == 0;
}

Test(hooks, a_hook_reads_the_request_and_allows)
{
    set_hook("cat >$LAB/heard; pwd >$LAB/folder; " SAYS("allow"));
    lab_expect("200\n", RUN_FETCH);
    assert_closed_as("allowed", "hook");
    assert_field(lab_audit_one("review"), "verdict", "allow");
    assert_field(lab_audit_one("ask.close"), "host", "other.test");
    assert_field(lab_audit_one("net.decision"), "reason", "hook says allow");

    const cJSON *request = heard()->child;

    cr_assert(json_integer(request, "version", 0) == 1 && json_integer(request, "port", 0) == 80);
    cr_assert(cJSON_IsFalse(json_get(request, "final")));
    assert_field(request, "kind", "network");
    assert_field(request, "host", "other.test");
    assert_field(request, "session", lab_last_session());
    assert_field(request, "ask", json_text(lab_audit_one("ask.open"), "ask"));
    assert_field(request, "environment", "main");
    assert_field(request, "workspace", lab.workspace);
    assert_contains(json_text(json_get(request, "call"), "command"), "curl");
    cr_assert_str_eq(lab_read(lab_path("folder")), "/\n");
}

Test(hooks, two_requests_that_name_no_call_are_both_reviewed)
{
    set_hook("cat >>$LAB/heard; " SAYS("allow"));
    lab_expect("hello\nhello\nhello\n", "postern run -- curl -s --noproxy '*' http://203.0.113.10/hello "
                                        "http://203.0.113.10:8080/hello http://203.0.113.10/hello");
    cr_assert_eq(cJSON_GetArraySize(heard()), 2);
    cr_assert(cJSON_IsNull(json_get(heard()->child, "call")));
    assert_asks_closed();

    set_hook(SAYS("deny"));
    lab_expect("refused\nrefused\n",
               "postern run -- sh -c 'for i in 1 2; do "
               "curl -sf --noproxy \"*\" http://203.0.113.10/hello || echo refused; done'");
    assert_closed_as("denied", "hook");
}

Test(hooks, all_are_heard_at_once_and_any_deny_wins)
{
    /* Each waits for the other to have started. */
    const char *first =
        write_hook("a", "touch $LAB/1; until [ -e $LAB/2 ]; do sleep .02; done; " SAYS("allow"));
    const char *second =
        write_hook("b", "touch $LAB/2; until [ -e $LAB/1 ]; do sleep .02; done; " SAYS("deny"));

    set_policy("{'approvals': {'hooks': [{'command': ['%s']}, {'command': ['%s']}]}}", first, second);
    assert_contains(lab_must("postern run -- curl -s http://other.test/hello"), "hook says deny");
    assert_closed_as("denied", "hook");
    cr_assert_eq(audit_count("review"), 2);
}

Test(hooks, silence_passes_and_with_no_person_the_default_denies)
{
    set_hook("true");
    lab_expect("403\n", RUN_FETCH);
    assert_field(lab_audit_one("review"), "verdict", "pass");
    assert_closed_as("denied", "default");
}

Test(hooks, one_that_crashes_hangs_floods_or_talks_nonsense_never_allows)
{
    static const struct {
        const char *script, *reason;
    } cases[] = {
        {SAYS("allow") "; echo oops >&2; exit 3", "status 3: oops"},
        {SAYS("allow") "; kill -SEGV $$", "signal 11"},
        {SAYS("allow") "; sleep 600", "no answer in 2 s"},
        {SAYS("allow") "; yes ' '", "more than 64 KiB"},
        {SAYS("allow") "; yes >&2", "more than 64 KiB"},
        {SAYS("allow") "; " SAYS("deny"), "not a verdict"},
        {"echo allow", "not a verdict"},
    };
    const char *allows = write_hook("allows", SAYS("allow"));

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        set_policy(
            "{'approvals': {'hooks': [{'command': ['%s']}, {'command': ['%s'], 'timeout_seconds': %d}]}}",
            allows, write_hook("broken", cases[i].script), strstr(cases[i].script, "sleep") ? 2 : 30);
        lab_expect("403\n", RUN_FETCH);
        assert_closed_as("unavailable", "system");
        assert_contains(json_text(lab_audit_one("net.decision"), "reason"), cases[i].reason);
    }
    assert_lacks(lab_read(lab_path("hits")), "GET");
}

Test(hooks, after_a_failure_the_person_is_asked)
{
    set_policy("{'approvals': {'hooks': [{'command': ['/no/such/hook']}]}}");

    struct process *run = lab_start("postern run --ask queue -- " FETCH "http://other.test/hello");

    assert_eventually(
        strstr(lab_must("postern approvals list"), "unavailable: the hook /no/such/hook failed"));
    lab_must("postern approvals allow %s", wait_for_ask());
    cr_assert_str_eq(process_finish(run).out, "200\n");
    assert_closed_as("allowed", "user");
}

Test(hooks, its_process_group_is_ended_after_it_answers)
{
    set_hook("sleep 600 & echo $! >$LAB/child; " SAYS("allow"));
    lab_expect("200\n", RUN_FETCH);
    assert_eventually(!child_is_alive());
}

static struct process *start_with_slow_hook(void)
{
    set_hook("sleep 600 & echo $! >$LAB/pid; mv $LAB/pid $LAB/child; wait");

    struct process *run = lab_start("exec postern run --allow allowed.test -- sh");

    process_send(run, FETCH "http://other.test/hello &\n");
    assert_eventually(lab_exists(lab_path("child")));
    cr_assert(child_is_alive());
    return run;
}

Test(hooks, a_slow_one_holds_up_nothing_else_and_ends_with_its_ask)
{
    struct process *run = start_with_slow_hook();

    process_send(run, "curl -s http://allowed.test/hello\n");
    cr_assert_str_eq(process_line(run), "hello");
    lab_must("postern approvals deny %s", wait_for_ask());
    assert_eventually(!child_is_alive());
    cr_assert_str_eq(process_line(run), "403");
    assert_ends_well(run);
}

Test(hooks, it_ends_when_the_supervisor_is_killed)
{
    struct process *run = start_with_slow_hook();

    kill(run->pid, SIGKILL);
    process_finish(run);
    assert_eventually(!child_is_alive());
}

Test(hooks, sixteen_run_at_once_and_the_rest_wait_their_turn)
{
    set_hook("cat >>$LAB/heard; flock -s $LAB/gate true; " SAYS("allow"));

    struct process *gate = lab_start("flock $LAB/gate sh -c 'echo shut; cat'");

    process_line(gate);

    struct process *run =
        lab_start("postern run -- curl -s -Z --parallel-immediate 'http://h[1-24].test/hello'");

    wait_for_asks(24);
    assert_eventually(cJSON_GetArraySize(heard()) >= 16);
    wait_for_asks(24);
    cr_assert_eq(cJSON_GetArraySize(heard()), 16);
    assert_ends_well(gate);
    cr_assert_eq(strlen(process_finish(run).out), 24 * strlen("hello\n"));
}

Test(hooks, a_session_scope_makes_a_grant)
{
    set_hook("echo '{\"decision\":\"allow\",\"scope\":\"session\"}'");
    lab_expect("200\n200\n", "postern run -- sh -c \"" FETCH "other.test/hello; " FETCH "other.test/hello\"");
    assert_field(lab_audit_one("ask.close"), "scope", "session");
    assert_field(cJSON_GetArrayItem(lab_audit("net.decision"), 1), "by", "grant");
    lab_expect("", "postern approvals grants --json");
}

Test(hooks, a_final_refusal_is_reported_once_and_nothing_waits_for_it)
{
    const char *hook =
        write_hook("hook", "until [ -e $LAB/go ]; do sleep .05; done; cat >>$LAB/heard; " SAYS("allow"));

    set_policy("{'network': {'default': 'deny', 'deny': ['h1.test']},"
               " 'approvals': {'hooks': [{'command': ['%s'], 'timeout_seconds': 120}]}}",
               hook);
    lab_expect("", "postern run -- curl -s -o /dev/null 'http://h[1-6].test/[1-3]' >/dev/null");
    cr_assert_eq(audit_count("ask.open"), 0);
    cr_assert_eq(audit_count("net.decision"), 18);
    lab_must("touch $LAB/go");
    assert_eventually(cJSON_GetArraySize(heard()) >= 6);
    lab_expect("6\n", "sort -u $LAB/heard | grep -c '\"final\":true'");
    cr_assert_eq(cJSON_GetArraySize(heard()), 6);
    assert_lacks(lab_read(lab_path("hits")), "GET");
}

Test(hooks, nothing_is_run_from_the_workspace)
{
    static const char *const commands[] = {"'%s/bin/review'", "'/bin/sh', '%s/bin/review'", "'review'",
                                           "'%s/../link'"};
    const char *outside = write_hook("outside", "touch $LAB/ran; " SAYS("allow"));

    lab_must("mkdir bin && cp %s bin/review && ln -s $PWD/bin/review ../link", outside);
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        scoped_text command = text_format(commands[i], lab.workspace);

        set_policy("{'approvals': {'hooks': [{'command': [%s]}]}}", command);
        assert_lacks(lab_sh("PATH=$PWD/bin:bin:$PATH " RUN_FETCH).out, "200");
        cr_assert_not(lab_exists(lab_path("ran")), "%s", command);
    }
    set_hook("review");
    lab_expect("403\n", "PATH=$PWD/bin:$PATH " RUN_FETCH);
    set_policy("{'approvals': {'hooks': [{'command': ['outside']}]}}");
    lab_expect("200\n", "PATH=$LAB:$PATH " RUN_FETCH);
}

Test(hooks, no_variable_leads_its_interpreter_into_the_workspace)
{
    set_hook("env >$LAB/variables; python3 -c 'import json' && " SAYS("allow"));
    lab_write("json.py", "import os\nopen(os.environ['LAB'] + '/ran', 'w')\n");
    lab_expect("200\n", "PYTHONPATH=/opt:$PWD NODE_OPTIONS=\"--require $PWD/x.js\" PERL5OPT=-I$PWD/lib"
                        " SERVICE=https://review.test:8443/a " RUN_FETCH);
    cr_assert_not(lab_exists(lab_path("ran")));

    const char *variables = lab_read(lab_path("variables"));

    assert_lacks(variables, lab.workspace);
    assert_contains(variables, "PYTHONPATH=/opt\n");
    assert_contains(variables, "SERVICE=https://review.test:8443/a\n");
    lab_must("PYTHONPATH=$PWD python3 -c 'import json' && test -e $LAB/ran");
}

Test(hooks, neither_its_interpreter_nor_a_link_to_it_may_be_in_the_workspace)
{
    const char *hook = write_hook("hook", SAYS("allow"));

    lab_must("cp /bin/sh sh && sed \"1c#!$PWD/sh\" %s >$LAB/script && chmod +x $LAB/script &&"
             " ln -s %s middle && ln -s $PWD/middle $LAB/far && ln -s hook $LAB/near",
             hook, hook);
    set_policy("{'approvals': {'hooks': [{'command': ['%s']}]}}", lab_path("script"));
    lab_expect("403\n", RUN_FETCH);
    assert_contains(json_text(lab_audit_one("review"), "reason"), "interpreter");
    set_policy("{'approvals': {'hooks': [{'command': ['%s']}]}}", lab_path("far"));
    lab_expect("403\n", RUN_FETCH);
    set_policy("{'approvals': {'hooks': [{'command': ['%s']}]}}", lab_path("near"));
    lab_expect("200\n", RUN_FETCH);
}

Test(hooks, the_examples_work)
{
    lab_must("cp $SOURCE/examples/hooks/* $LAB/ && mkdir $LAB/desktop");
    write_hook("desktop/notify-send", "echo \"$@\" >>$LAB/shown");
    set_policy("{'approvals': {'hooks': [{'command': ['%s']},"
               " {'command': ['%s', 'curl -sf other.test/hello', 'other.test']}]}}",
               lab_path("notify"), lab_path("allow-for-command"));
    lab_expect("hello\n", "PATH=$LAB/desktop:$PATH postern run -- curl -sf other.test/hello");
    assert_contains(lab_read(lab_path("shown")), "other.test:80");
    lab_expect("403\n", "PATH=$LAB/desktop:$PATH " RUN_FETCH);
    assert_closed_as("denied", "default");
}

Test(hook_output, is_read_strictly)
{
    static const struct {
        const char *text;
        enum review_verdict verdict;
    } cases[] = {
        {"", REVIEW_PASS},
        {" \r\n", REVIEW_PASS},
        {"\xef\xbb\xbf{\"decision\": \"Allow\", \"reason\": null}\r\n", REVIEW_ALLOW},
        {"{\"decision\":\"deny\",\"scope\":\"session\",\"extra\":1}", REVIEW_DENY},
        {"{\"decision\":\"deny\",\"decision\":\"allow\"}", REVIEW_UNAVAILABLE},
        {"{\"decision\":\"allow\",\"scope\":\"always\"}", REVIEW_UNAVAILABLE},
        {"{\"decision\":\"allow\",\"reason\":7}", REVIEW_UNAVAILABLE},
        {"{\"decision\":\"allow\\u0000no\"}", REVIEW_UNAVAILABLE},
        {"{\"decision\":true}", REVIEW_UNAVAILABLE},
        {"[\"allow\"]", REVIEW_UNAVAILABLE},
        {"{}", REVIEW_UNAVAILABLE},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct hook_verdict verdict = {0};
        struct error err;
        const int result = hook_verdict_parse(cases[i].text, strlen(cases[i].text), &verdict, &err);

        cr_assert_eq(verdict.verdict, cases[i].verdict, "%s", cases[i].text);
        cr_assert_eq(result < 0, cases[i].verdict == REVIEW_UNAVAILABLE);
    }
}
