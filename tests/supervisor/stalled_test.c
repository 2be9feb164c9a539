/* Whatever stalls around the supervisor, it keeps its time limits and obeys signals. */
#include <signal.h>

#include "tests/support/lab.h"

TestSuite(stalled, .init = lab_enter, .fini = lab_leave);

static bool has_recorded(const char *text)
{
    return lab_sh("grep -qs '%s' %s/sessions/*/audit.jsonl", text, lab.state).status == 0;
}

static void terminate_and_await(void)
{
    lab_must("pkill -TERM -x postern");
    assert_eventually(lab_sh("pgrep -x postern").status != 0);
    cr_assert(has_recorded("session.end"));
}

Test(stalled, a_reader_holds_up_neither_the_time_limit_nor_sigterm)
{
    lab_start("postern run --timeout 1 -- yes 2>&1 | sleep 300");
    assert_eventually(has_recorded("\"limit\":\"seconds\""));
    terminate_and_await();
}

Test(stalled, one_sigterm_ends_a_command_whose_reader_has_stopped)
{
    lab_start("postern run -- sh -c 'yes & sleep 0.3; touch full; wait' 2>&1 | sleep 300");
    assert_eventually(lab_exists("full"));
    terminate_and_await();
}

Test(stalled, a_front_end_that_has_ended_is_not_waited_for_after_sigterm)
{
    lab_start(
        "yes '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}' | head -n 100 | postern mcp | sleep 300");
    assert_eventually(has_recorded("session.start"));
    terminate_and_await();
}

Test(stalled, a_locked_store_of_grants_does_not_stop_the_time_limit)
{
    lab_must("mkdir -p %s/grants", lab.state);
    lab_start("flock %s/grants sleep 300", lab.state);
    lab_start("exec postern run --ask queue --timeout 1 -- sh -c 'curl -s http://a.test/ & sleep 300'");
    assert_eventually(has_recorded("ask.open"));
    lab_start("postern approvals allow --scope always %s", json_text(lab_audit_one("ask.open"), "ask"));
    assert_eventually(has_recorded("session.end"));

    const char *events = json_print(lab_audit(NULL));

    cr_assert(strstr(events, "unsaved") > strstr(events, "\"limit\":\"seconds\""), "%s", events);
}

Test(stalled, sigterm_ends_a_run_whose_broker_has_stopped)
{
    struct process *run = lab_start("exec postern run -- sh -c 'touch written; echo up; read line'");

    cr_assert_str_eq(process_line(run), "up");
    lab_must("pkill -STOP -f 'postern-workspace broke[r]'");
    process_send(run, "\n");
    assert_eventually(lab_sh("pgrep -f '^sh -c touch writte[n]'").status != 0);
    assert_eventually(kill(run->pid, SIGTERM) == 0 && has_recorded("session.end"));
}
