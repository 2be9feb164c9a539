/* Several calls in one environment, through `postern mcp`. */
#include "tests/sandbox/inside.h"

TestSuite(calls, .init = lab_enter, .fini = lab_leave);
TestSuite(root_calls, .init = lab_enter_as_root, .fini = lab_leave);

static struct process *start_server(const char *options)
{
    struct process *server = lab_start("exec postern mcp %s", options);

    process_send(
        server,
        "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\",\"params\":{\"protocolVersion\":"
        "\"2025-06-18\",\"capabilities\":{},\"clientInfo\":{\"name\":\"test\",\"version\":\"1\"}}}\n");
    assert_contains(process_line(server), "\"result\"");
    process_send(server, "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
    return server;
}

/* Returns the whole answer, as JSON text. */
static const char *shell(struct process *server, const char *script, bool background)
{
    static int id;
    cJSON *arguments = cJSON_CreateObject();

    json_set_text(arguments, "command", script);
    json_set_flag(arguments, "background", background);
    process_send(
        server,
        "{\"jsonrpc\":\"2.0\",\"id\":%d,\"method\":\"tools/call\",\"params\":{\"name\":\"shell\",\"arguments\":%s}}\n",
        ++id, json_print(arguments));
    return process_line(server);
}

Test(calls, share_tmp_and_loopback_but_no_process)
{
    struct process *server = start_server("");

    shell(
        server,
        "echo shared >/tmp/note; cd /tmp; python3 -c \"import socket as s, time\n"
        "tcp = s.create_server(('127.0.0.1', 3000)); unix = s.create_server('/tmp/sock', family=s.AF_UNIX)\n"
        "open('$OLDPWD/up', 'w'); time.sleep(300)\"",
        true);
    assert_eventually(lab_exists("up"));
    assert_contains(
        shell(server,
              "echo $(cat /tmp/note) $(pgrep -c python3) $(python3 -c \"import socket as s\n"
              "s.create_connection(('localhost', 3000)); s.socket(s.AF_UNIX).connect('/tmp/sock')\n"
              "print('reached')\")",
              false),
        "shared 0 reached");
}

Test(calls, each_has_its_own_resolver_and_count_of_processes)
{
    struct process *server = start_server(with_policy("{\"limits\": {\"processes\": 10}}"));

    shell(server, "for i in 1 2 3 4 5 6; do sleep 300 & done; cp /etc/resolv.conf /tmp/first; : >up; wait",
          true);
    assert_eventually(lab_exists("up"));
    assert_contains(
        shell(server, "for i in 1 2 3 4 5 6; do sleep 300 & done; cmp /etc/resolv.conf /tmp/first", false),
        "differ");
}

/* The zygote starts an init in advance once it has reaped the second call's. A call is answered before that,
 * so a lone init may still be the old one. */
static void run_until_an_init_waits(struct process *server)
{
    shell(server, "true", false);
    assert_eventually(lab_sh("pgrep -x postern-init").status != 0);
    shell(server, ": >up; until test -e go; do sleep .02; done", true);
    assert_eventually(lab_exists("up"));

    const long old_init = strtol(lab_must("pgrep -x postern-init"), NULL, 10);

    lab_write("go", "");
    assert_eventually(
        !lab_sh("test ! -e /proc/%ld && pgrep -r S -x postern-init && pgrep -r S -x postern-sandbox",
                old_init)
             .status);
}

Test(calls, leave_nothing_in_the_zygote)
{
    static const char count[] =
        "p=$(pgrep -x postern-sandbox); echo $(ls /proc/$p/fd | wc -l) $(pgrep -cP $p) $(wc -l </proc/$p/mountinfo)";
    struct process *server = start_server("");

    run_until_an_init_waits(server);

    const char *before = lab_root_sh("%s", count).out;

    for (int i = 0; i < 30; i++)
        assert_contains(shell(server, "echo $((6 * 7))", false), "42");
    assert_eventually(text_equal(lab_root_sh("%s", count).out, before));
    process_finish(server);
    assert_eventually(lab_sh("pgrep postern").status != 0);
}

Test(calls, go_on_when_the_waiting_init_has_died)
{
    struct process *server = start_server("");

    run_until_an_init_waits(server);
    lab_must("kill -KILL $(pgrep -x postern-init)");
    assert_eventually(lab_sh("pgrep -x postern-init").status != 0);
    assert_contains(shell(server, "echo $((6 * 7))", false), "42");
}

Test(calls, see_what_the_host_did_between_them)
{
    struct process *server = start_server("");

    shell(server, "true", false);
    shell(server, "true", false);
    lab_write(".env", "KEY=hunter2\n");
    lab_write("new", "arrived\n");

    const char *answer = shell(server, "cat .env new", false);

    assert_contains(answer, "arrived");
    assert_lacks(answer, "hunter2");
}

/* An init that has built its walls has no capability left. */
static long await_built_init(struct process *server)
{
    static const char find[] = "for p in $(pgrep -r S -x postern-init); do"
                               " grep -q '^CapEff:.0*$' /proc/$p/status && echo $p; done | grep .";

    run_until_an_init_waits(server);
    assert_eventually(lab_sh("%s", find).status == 0);
    return strtol(lab_must("%s", find), NULL, 10);
}

Test(calls, take_an_init_that_built_its_walls_in_advance_and_still_get_their_masks)
{
    struct process *server = start_server("");
    const long init = await_built_init(server);

    lab_write(".env", "KEY=hunter2\n");
    shell(server, "cat .env >seen.new; mv seen.new seen; sleep 300", true);
    assert_eventually(lab_exists("seen"));
    lab_must("pgrep -P %ld", init);
    assert_contains(lab_read("seen"), "KEY");
    assert_lacks(lab_read("seen"), "hunter2");
}

Test(calls, see_a_given_path_that_the_host_replaced_between_them)
{
    lab_must("mkdir $LAB/data && echo old >$LAB/data/rows");

    struct process *server = start_server("--read $LAB/data");

    await_built_init(server);
    lab_must("cd $LAB && mv data gone && mkdir data && echo new-rows >data/rows");
    assert_contains(shell(server, text_format("cat %s", lab_path("data/rows")), false), "new-rows");
}

Test(root_calls, follow_a_workspace_that_changes_hands)
{
    struct process *server = start_server("");

    shell(server, "touch first", false);
    shell(server, "true", false);
    lab_must("chown lab: .");
    shell(server, "touch second", false);
    lab_expect("root\nlab\n", "stat -c %%U first second");
}

Test(calls, keep_their_own_etc_files_when_the_host_replaces_one_between_them)
{
    assert_status(
        lab_root_sh("mkdir /run/upper /run/work && cp /etc/passwd /etc/group /etc/hosts /run/upper &&"
                    " mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work etc /etc"),
        0);

    struct process *server = start_server("");

    run_until_an_init_waits(server);
    assert_eventually(lab_sh("grep -q /etc/hosts /proc/$(pgrep -nx postern-init)/mountinfo &&"
                             " pgrep -x -r S postern-init")
                          .status == 0);
    assert_status(lab_root_sh("sed -i '1i 203.0.113.7 inner.test' /etc/hosts"), 0);
    assert_contains(lab_must("cat /etc/hosts"), "inner.test");

    const char *seen = shell(server, "cat /etc/hosts", false);

    assert_contains(seen, "ip6-loopback");
    assert_lacks(seen, "inner.test");
}
