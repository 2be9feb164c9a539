/* Rules that depend on more than the host: on time, on what has been sent, and on the program. */
#include <signal.h>

#include "tests/policy/session.h"

#define PYTHON_FETCH(url) "/usr/bin/python3 -c \"import urllib.request as r; r.urlopen('" url "')\""

TestSuite(finer, .init = enter_with_hosts, .fini = lab_leave);

static const char *changes_on_record(void)
{
    return lab_must("cat %s/sessions/*/audit.jsonl | grep policy.change", lab.state);
}

Test(finer, a_grant_expires_and_its_connections_are_closed)
{
    struct process *session = start_session("");

    lab_must("postern policy allow allowed.test --for 1h && postern policy allow other.test --for 4s");
    cr_assert_not(succeeds(session, "curl -fs http://other.test/drip"));
    cr_assert(reaches(session, "allowed.test") && !reaches(session, "other.test"));
    process_finish(session);
    cr_assert_str_eq(json_text(lab_audit("net.close")->child, "error"), "its grant has expired");
    assert_contains(changes_on_record(), "\"change\":\"expire\"");
    assert_contains(lab_must("postern approvals grants"), ", until 2");
    assert_lacks(lab_must("postern approvals grants"), "other.test");
    assert_contains(lab_sh("postern policy allow other.test --for 2").err, "such as 45s");
}

Test(finer, an_answer_can_be_given_for_a_time)
{
    struct process *run = lab_start("postern run --ask queue -- curl -fs http://other.test/drip");
    const char *ask = json_text(wait_for_listed_ask(), "ask");

    assert_status(lab_sh("postern approvals allow %s --scope once --for 2s", ask), 2);
    lab_must("postern approvals allow %s --scope session --for 2s", ask);
    cr_assert_neq(process_finish(run).status, 0);
    cr_assert_str_eq(json_text(lab_audit_one("net.close"), "error"), "its grant has expired");

    run = lab_start("postern run --ask queue -- curl -fs http://other.test/hello");
    lab_must("postern approvals allow %s --for 2h", json_text(wait_for_listed_ask(), "ask"));
    assert_status(process_finish(run), 0);
    assert_contains(lab_must("postern approvals grants"), ", until 2");
    lab_expect("hello\n", "postern run -- curl -fs http://other.test/hello");
}

Test(finer, changes_between_sessions_are_on_record)
{
    lab_write(".postern/policy.json", "{}");
    lab_must("postern approvals revoke $(postern policy allow other.test | cut -d ' ' -f 1)");
    lab_must("postern policy trust --yes && postern policy trust --revoke && postern audit verify");
    for (const char *const *change =
             (const char *const[]){"\"grant\",", "\"revoke\"", "\"trust\"", "\"untrust\"", NULL};
         *change; change++) {
        scoped_text field = text_format("\"change\":%s", *change);

        cr_assert_eq(count_in(changes_on_record(), field), 1, "%s", field);
    }
    cr_assert_eq(count_in(changes_on_record(), lab.workspace), 4);
}

Test(finer, uploads_are_counted_over_the_session_and_all_its_connections)
{
    write_user_policy("{'network': {'allow': ['*.test', {'host': '**.api.test', 'max_upload_mb': 1}]}}");
    lab_must("head -c 600000 /dev/zero >part");

    struct process *session = start_session("");

    cr_assert(succeeds(session, "curl -fsH Expect: -T part http://api.test/hello"));
    cr_assert_not(succeeds(session, "curl -fsH Expect: -T part http://b.api.test/hello"));
    cr_assert_not(reaches(session, "api.test"));
    cr_assert(succeeds(session,
                       "for i in 1 2 3; do curl -fsH Expect: -T part http://other.test/hello || exit; done"));
    process_finish(session);
    assert_contains(lab_read(lab_path("messages")), "max_upload_mb");

    lab_sh(
        "postern run -- sh -c 'for i in 1 2 3 4 5 6; do curl -ksH Expect: -T part https://api.test/hello & done; wait'");

    const cJSON *closed;
    int64_t sent = 0;

    cJSON_ArrayForEach(closed, lab_audit("net.close"))
        sent += json_integer(closed, "bytes_up", 0);
    cr_assert(sent > 500000 && sent <= 1 << 20, "%ld", sent);
}

Test(finer, a_rule_for_one_program_is_not_for_another)
{
    write_user_policy(
        "{'network': {'allow': [{'host': 'allowed.test', 'programs': ['/usr/bin/python3', '/usr/bin/git']}, 'other.test'],"
        "             'deny': [{'host': 'other.test', 'programs': ['/usr/*/curl']}]}}");

    struct process *session = start_session("");

    for (int captured = 0; captured < 2; captured++) {
        scoped_text python =
            text_format("%s" PYTHON_FETCH("http://allowed.test/hello"), captured ? "no_proxy='*' " : "");

        cr_assert(succeeds(session, python));
        cr_assert_not(succeeds(session, captured ? "curl --noproxy '*' -fs http://allowed.test/hello"
                                                 : "curl -fs http://allowed.test/hello"));
    }
    cr_assert(succeeds(session, PYTHON_FETCH("http://other.test/hello")));
    cr_assert_not(reaches(session, "other.test"));
    succeeds(session, "git ls-remote http://allowed.test/none");
    assert_contains(lab_read(lab_path("hits")), "/none/info/refs");
    process_finish(session);
    assert_contains(json_text(lab_audit("net.decision")->child, "program"), "/usr/bin/python3");
    assert_contains(lab_must("postern policy explain allowed.test --program /usr/bin/python3"), "allow\n");
    assert_contains(lab_must("postern policy explain allowed.test"), "ask\n");
}

Test(finer, the_program_is_found_under_a_thread_and_when_it_hides_its_descriptors)
{
    lab_write("client.py",
              "import ctypes, subprocess, threading, urllib.request\n"
              "ctypes.CDLL(None).prctl(4, 0)\n"
              "urllib.request.urlopen('http://allowed.test/hello')\n"
              "threading.Thread(target=subprocess.run, args=[['curl', '-s', 'other.test/hello']]).start()\n");

    struct process *run =
        lab_start("postern run --allow allowed.test --ask queue -- /usr/bin/python3 client.py");
    const cJSON *ask = wait_for_listed_ask();

    cr_assert_str_eq(json_text(ask, "program"), "/usr/bin/curl");
    assert_contains(lab_must("postern approvals list"), "program   /usr/bin/curl");
    lab_must("postern approvals deny %s", json_text(ask, "ask"));
    process_finish(run);
    assert_contains(json_text(lab_audit("net.decision")->child, "program"), "/usr/bin/python3");
}

Test(finer, a_policy_runs_its_own_tests)
{
    lab_must("postern policy allow b.example.org");
    write_user_policy(
        "{'network': {'allow': ['*.example.com', {'host': 'c.test', 'programs': ['/bin/c']}]},\n"
        " 'tests': [{'host': 'a.example.com', 'expect': 'allow'}, {'host': 'a.example.com:22', 'expect': 'ask'},\n"
        "           {'host': 'b.example.org', 'expect': 'ask'}, {'host': 'c.test', 'program': '/bin/c', 'expect': 'allow'}]}");
    assert_contains(lab_must("postern policy check"), "4 of 4 tests passed");

    const struct outcome failed = lab_sh("postern policy check --deny a.example.com:443");

    assert_status(failed, 1);
    assert_contains(failed.err, "policy.json:2: the test expects allow for a.example.com:443, but gets deny");
}

Test(finer, look_ups_that_hang_hold_up_no_other)
{
    lab_root_start(
        "/usr/bin/python3 -c \"import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('127.0.0.9', 53))\n"
        "while True: print(s.recv(512)[13:20], file=open('$LAB/unanswered', 'a'))\"");
    assert_eventually(lab_root_sh("grep -q 0900007F:0035 /proc/net/udp").status == 0);
    assert_status(
        lab_root_sh("printf 'nameserver 127.0.0.9\\noptions timeout:30 attempts:4\\n' >$LAB/etc/resolv.conf;"
                    "echo 203.0.113.10 allowed.test >>$LAB/etc/hosts"),
        0);

    struct process *session = start_session("--allow '*.test'");

    succeeds(session, "curl -s -Z --parallel-immediate --parallel-max 100 'http://hang[100-199].test/' &");
    assert_eventually(text_equal(lab_sh("sort -u $LAB/unanswered | grep -c hang").out, "100\n"));
    cr_assert(reaches(session, "allowed.test"));
    cr_assert_eq(cJSON_GetArraySize(lab_audit("net.decision")), 1);
}

Test(finer, the_next_session_removes_a_killed_ones_control_socket)
{
    struct process *run = lab_start("exec postern run --ask queue -- curl -s http://other.test/hello");
    const char *session = json_text(wait_for_listed_ask(), "session");

    kill(run->pid, SIGKILL);
    process_finish(run);
    lab_must("test -S %s/control/%s", lab.state, session);
    lab_expect("", "postern run -- true && ls %s/control", lab.state);
}
