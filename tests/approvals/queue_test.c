/* Asks answered from a second terminal, with real connections waiting on them. */
#include <signal.h>

#include "tests/approvals/scene.h"

TestSuite(queue, .init = scene_enter, .fini = lab_leave);

/* A session that runs each line it is sent. */
static struct process *start_shell(const char *flags)
{
    return lab_start("exec postern run --ask queue %s -- sh", flags);
}

static void expect_line(struct process *process, const char *expected)
{
    const char *line = process_line(process);

    cr_assert_str_eq(line ? line : "(the end)", expected);
}

static const char *only_grant(void)
{
    const cJSON *grants = json_lines(lab_must("postern approvals grants --json"));

    cr_assert_eq(cJSON_GetArraySize(grants), 1);
    return json_text(grants->child, "grant");
}

Test(queue, with_nobody_to_ask_an_unlisted_host_is_refused_at_once)
{
    lab_expect("403\n", "postern run -- " FETCH "http://other.test/hello");
    assert_field(lab_audit_one("net.decision"), "by", "default");
    cr_assert_eq(audit_count("ask.open"), 0);
    lab_expect("200\n", "postern run --allow other.test -- " FETCH "http://other.test/hello");
    assert_field(lab_audit_one("net.decision"), "by", "rule");
}

Test(queue, two_hundred_connections_make_one_ask)
{
    lab_write("many.py", "import socket\n"
                         "peers = [socket.create_connection(('other.test', 80)) for _ in range(200)]\n"
                         "for peer in peers: peer.sendall(b'GET /hello HTTP/1.0\\r\\n\\r\\n')\n"
                         "print('waiting', flush=True)\n"
                         "print(sum(peer.makefile().read().endswith('hello\\n') for peer in peers))\n");

    struct process *run = lab_start("postern run --ask queue -- python3 many.py");

    expect_line(run, "waiting");

    const cJSON *ask = wait_for_asks(1);

    assert_field(ask, "kind", "network");
    assert_field(ask, "host", "other.test");
    assert_field(ask, "command", "python3 many.py");
    cr_assert_eq(json_integer(ask, "port", 0), 80);
    assert_contains(lab_must("postern approvals list"), "other.test:80");
    lab_must("postern approvals allow %s", json_text(ask, "ask"));
    expect_line(run, "200");
    assert_ends_well(run);
    assert_closed_as("allowed", "user");
    cr_assert_eq(audit_count("net.decision"), 200);
}

Test(queue, a_second_answer_changes_nothing_and_says_so)
{
    struct process *shell = start_shell("");

    process_send(shell, FETCH "http://other.test/hello\n");

    const char *ask = wait_for_ask();

    lab_must("postern approvals deny %s", ask);
    expect_line(shell, "403");

    const struct outcome late = lab_sh("postern approvals allow %s --scope always", ask);

    assert_status(late, 1);
    assert_contains(late.err, "not open");
    process_send(shell, "for i in $(seq 20); do " FETCH "http://other.test/hello; done | uniq -c | xargs\n");
    expect_line(shell, "20 403");
    lab_expect("", "postern approvals grants --json");
    assert_ends_well(shell);
    assert_closed_as("denied", "user");
}

Test(queue, bad_usage_is_refused)
{
    static const char *const mistakes[] = {"allow", "deny a b", "allow a-1 --scope forever", "revoke",
                                           "frob"};

    for (size_t i = 0; i < ARRAY_COUNT(mistakes); i++)
        cr_assert_eq(lab_sh("postern approvals %s", mistakes[i]).status, 2, "%s", mistakes[i]);
    cr_assert_eq(lab_sh("postern approvals allow ../../x").status, 1);
    cr_assert_eq(lab_sh("postern approvals revoke g000000000000").status, 1);
    assert_contains(lab_must("postern approvals allow --help"), "\nExamples\n");
}

Test(queue, an_ask_expires_and_holds_the_calls_clock_meanwhile)
{
    lab_expect("403\n403\n", "postern run --ask queue --ask-timeout 6 --timeout 5 -- " FETCH
                             "http://other.test/ -o /dev/null http://other.test/");
    assert_closed_as("expired", "system");
    assert_field(lab_audit("net.decision")->child, "by", "system");
}

Test(queue, the_end_of_a_call_abandons_its_ask)
{
    struct process *shell = start_shell("");

    process_send(shell, "curl -s http://other.test/ &\n");
    wait_for_ask();
    assert_ends_well(shell);
    assert_closed_as("abandoned", "system");
    assert_field(lab_audit_one("net.decision"), "by", "system");
    lab_expect("", "postern approvals list --json; ls %s/control", lab.state);
}

Test(queue, a_client_that_gives_up_leaves_the_ask_for_its_retry)
{
    struct process *shell = start_shell("");

    process_send(shell, "curl -s http://other.test/ &\n");

    const char *ask = wait_for_ask();

    process_send(shell, "kill $!; wait; echo gone\n");
    expect_line(shell, "gone");
    lab_must("postern approvals allow %s", ask);
    process_send(shell, FETCH "http://other.test/hello\n");
    expect_line(shell, "200");
    assert_ends_well(shell);
    assert_closed_as("allowed", "user");
}

Test(queue, always_is_saved_and_settles_the_asks_of_other_sessions)
{
    struct process *first = lab_start("postern run --ask queue -- " FETCH "http://other.test/hello");
    struct process *second = lab_start("postern run --ask queue -- " FETCH "http://other.test/hello");

    lab_must("postern approvals allow %s --scope always", json_text(wait_for_asks(2), "ask"));
    cr_assert_str_eq(process_finish(first).out, "200\n");
    cr_assert_str_eq(process_finish(second).out, "200\n");
    lab_expect("200\n", "postern run -- " FETCH "http://other.test/hello");
    assert_field(lab_audit_one("net.decision"), "by", "grant");
    lab_expect("403\n", "postern run -- " FETCH "http://other.test:8080/hello");
    lab_must("postern approvals revoke %s", only_grant());
    lab_expect("403\n", "postern run -- " FETCH "http://other.test/hello");
}

Test(queue, an_answer_that_cannot_be_saved_lasts_for_the_session)
{
    struct process *shell = start_shell("");

    process_send(shell, FETCH "http://other.test/hello\n");

    const char *ask = wait_for_ask();

    lab_must("mkdir -p %s/grants && chmod 500 %s/grants", lab.state, lab.state);
    lab_must("postern approvals allow %s --scope always", ask);
    expect_line(shell, "200");
    assert_field(json_lines(lab_must("postern approvals grants --json"))->child, "scope", "session");
    assert_contains(process_finish(shell).err, "session");
}

static void check_revoke_cuts(const char *scope)
{
    struct process *shell = start_shell("");

    process_send(shell,
                 "{ curl -sN http://other.test/drip; echo \"curl $?\"; } | sed -un '1s/.*/flowing/p; $p'\n");
    lab_must("postern approvals allow %s --scope %s", wait_for_ask(), scope);
    expect_line(shell, "flowing");
    lab_must("postern approvals revoke %s", only_grant());

    const char *end = process_line(shell);

    assert_contains(end, "curl ");
    assert_lacks(end, "curl 0");
    process_send(shell, FETCH "http://other.test/hello\n");
    lab_must("postern approvals deny %s", wait_for_ask());
    expect_line(shell, "403");
    assert_ends_well(shell);
    assert_asks_closed();
}

Test(queue, revoking_a_session_grant_cuts_a_running_download)
{
    check_revoke_cuts("session");
}

Test(queue, revoking_a_saved_grant_cuts_a_running_download)
{
    check_revoke_cuts("always");
}

Test(queue, the_command_that_a_refusal_suggests_replaces_a_denial_for_once)
{
    struct process *shell = start_shell("");

    process_send(shell, FETCH "http://other.test/hello\n");
    lab_must("postern approvals deny %s", wait_for_ask());
    expect_line(shell, "403");
    lab_must("postern policy allow other.test");
    process_send(shell, FETCH "http://other.test/hello\n");
    expect_line(shell, "200");
    assert_ends_well(shell);
}

Test(queue, a_deny_that_is_saved_while_an_ask_is_open_beats_the_allow)
{
    struct process *run = lab_start("postern run --ask queue -- " FETCH "http://other.test/hello");
    const char *ask = wait_for_ask();

    cr_assert_eq(lab_sh("postern policy deny other.test && postern approvals allow %s", ask).status, 1);
    cr_assert_str_eq(process_finish(run).out, "403\n");
    assert_closed_as("denied", "grant");
}

Test(queue, a_name_that_turns_out_to_be_private_needs_a_second_yes_from_a_person)
{
    set_hook(SAYS("allow"));
    lab_expect("403\n", "postern run -- " FETCH "http://db.private.test/hello");
    assert_closed_as("allowed", "hook");

    struct process *run = lab_start("postern run --ask queue -- " FETCH "http://db.private.test/hello");
    const cJSON *ask;

    assert_eventually(text_equal(json_text(ask = open_asks()->child, "stage"), "person"));
    assert_field(ask, "address", "127.0.0.1");
    assert_contains(lab_must("postern approvals list"), "private address 127.0.0.1");
    lab_must("postern approvals allow %s", json_text(ask, "ask"));
    cr_assert_str_eq(process_finish(run).out, "200\n");
    cr_assert_eq(audit_count("ask.open"), 2);
}

Test(queue, a_thousand_hosts_meet_the_bound_while_allowed_traffic_flows)
{
    lab_write(
        "flood.py",
        "import os, resource, select, socket, sys, urllib.request\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)\n"
        "proxy = ('127.0.0.1', int(os.environ['http_proxy'].rstrip('/').rsplit(':')[-1]))\n"
        "waiting, peers, refused, served = select.epoll(), {}, 0, 0\n"
        "for i in range(1000):\n"
        "    peer = socket.create_connection(proxy)\n"
        "    peer.sendall(b'CONNECT h%d.test:443 HTTP/1.1\\r\\n\\r\\n' % i)\n"
        "    peers[peer.fileno()] = peer\n"
        "    waiting.register(peer, select.EPOLLIN | select.EPOLLONESHOT)\n"
        "    if i % 100 == 99:\n"
        "        served += urllib.request.urlopen('http://allowed.test/hello').read() == b'hello\\n'\n"
        "while refused < 744:\n"
        "    refused += sum(b' 403 ' in peers[fd].recv(99) for fd, _ in waiting.poll())\n"
        "print(refused, served, flush=True)\n"
        "sys.stdin.read()\n");

    struct process *run = lab_start("postern run --ask queue --allow allowed.test -- python3 flood.py");
    const cJSON *decision;
    int at_limit = 0;

    expect_line(run, "744 10");
    wait_for_asks(256);
    assert_ends_well(run);
    cJSON_ArrayForEach(decision, lab_audit("net.decision"))
        at_limit += strstr(json_text(decision, "reason"), "256") && !json_get(decision, "ask") &&
                    text_equal(json_text(decision, "by"), "system");
    cr_assert_eq(at_limit, 744);
    cr_assert_eq(audit_count("ask.open"), 256);
    assert_asks_closed();
}

Test(queue, a_full_disk_denies_and_the_log_catches_up)
{
    const struct outcome mounted = lab_root_sh(
        "mkdir $LAB/small && mount -t tmpfs -o size=2m,uid=%u none $LAB/small", (unsigned)lab.uid);

    assert_status(mounted, 0);
    lab_setenv("XDG_STATE_HOME", lab_path("small"));

    struct process *shell = start_shell("--allow allowed.test");

    process_send(shell, FETCH "http://allowed.test/hello; " FETCH "http://other.test/hello &\n");
    expect_line(shell, "200");

    const char *ask = wait_for_ask();

    /* The log's last page still has room, which allowed requests use up. */
    lab_sh("cat /dev/zero >$LAB/small/filler");
    process_send(shell, "for i in $(seq 40); do " FETCH "http://allowed.test/hello; done | tail -1\n");
    expect_line(shell, "403");

    const struct outcome answer = lab_sh("postern approvals allow %s", ask);

    assert_status(answer, 1);
    assert_contains(answer.err, "audit log");
    expect_line(shell, "403");
    assert_lacks(lab_read(lab_path("hits")), "other.test");
    lab_must("rm $LAB/small/filler");
    assert_contains(process_finish(shell).err, "No space left");
    lab_expect("1\n", "grep -c 'ask.close.*unavailable' $LAB/small/postern/sessions/*/audit.jsonl");
    lab_must("postern audit verify --last");
}

static void check_recovery(const char *next_command)
{
    struct process *run = lab_start("exec postern run --ask queue -- curl -s http://other.test/");

    wait_for_ask();
    kill(run->pid, SIGKILL);
    process_finish(run);

    scoped_text log = text_format("%s/sessions/%s/audit.jsonl", lab.state, lab_last_session());

    lab_must("printf '{\"v\":1,\"seq\":' >>%s", log);
    lab_expect("", "postern approvals list --json");
    lab_must("%s", next_command);
    lab_expect("1\n", "grep -c 'ask.close.*\"lost\"' %s", log);
    lab_must("postern audit verify");
    lab_expect("", "postern approvals list --json; ls %s/control", lab.state);
}

Test(queue, the_next_run_closes_a_killed_sessions_ask_as_lost)
{
    check_recovery("postern run -- true");
}

Test(queue, so_does_the_next_audit_command)
{
    check_recovery("postern audit show");
}

Test(queue, the_socket_works_from_a_long_path_and_only_for_its_user)
{
    scoped_text state = text_format("%s/%0120d", lab.home, 0);

    lab_setenv("XDG_STATE_HOME", state);

    struct process *shell = start_shell("");

    process_send(shell, "curl -s http://other.test/ &\n");
    wait_for_ask();
    lab_expect("700\n", "stat -c %%a %s/postern/control", state);
    process_send(shell, "test -e %s/postern/control || echo absent\n", state);
    expect_line(shell, "absent");

    /* Root passes the folder's mode, so this shows the check on the peer. */
    const struct outcome other = lab_root_sh("XDG_STATE_HOME=%s postern approvals list --json", state);

    assert_status(other, 0);
    cr_assert_str_empty(other.out);
    wait_for_ask();
    assert_ends_well(shell);
}
