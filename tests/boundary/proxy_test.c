/* A proxy that has been taken over, and holds a link that was allowed; and one that ends during a drain. */
#include "tests/boundary/stand_in.h"

#define READY "send 0 {\"type\":\"ready\"}\nawait door\n"
#define OPEN_AT(link, host, port) \
    "send 0 {\"type\":\"open\",\"link\":" #link ",\"door\":1,\"call\":0,\"via\":2,\"host\":\"" host \
    "\",\"port\":" #port "}\n"
#define OPEN(link, host) OPEN_AT(link, host, 80)
#define WRITE(text) \
    OPEN(2, "denied.test") REFUSED "switch\nsend 0 " text "\nswitch\n" /* After all is heard. */
#define KEEP(link) "send 0 {\"type\":\"close\",\"link\":" #link ",\"keep\":true}\n"
#define REQUEST(link, method, host) \
    "send 0 {\"type\":\"request\",\"link\":" #link ",\"method\":\"" method \
    "\",\"target\":\"/hello\",\"authority\":\"" host "\"}\n"
#define ALLOWED "await \"allowed\"\n"
#define REFUSED "await \"refused\"\n"
#define END "send 0 {\"type\":\"failed\",\"text\":\"The script has ended\"}\nawait the end"

static void enter(void)
{
    lab_enter();
    lab_start_hosts();
}

TestSuite(proxy, .init = enter, .fini = lab_leave);

/* Returns the session's records of the network, a line each. */
static const char *run_script(const char *options, const char *script)
{
    stand_in("postern-proxy", READY "%s" END, script);
    assert_contains(lab_sh(HOSTILE " run %s -- curl -s -m 30 http://a.test/", options).err,
                    "The script has ended");
    return lab_must(
        "jq -r 'select(.event | startswith(\"net.\")) | \"\\(.host) \\(.decision // \"close\")\"' "
        "%s/sessions/%s/audit.jsonl",
        lab.state, lab_last_session());
}

Test(proxy, the_socket_of_a_kept_link_carries_nothing_more)
{
    struct process *server = lab_root_start(
        "exec ip netns exec far python3 -uc \"import socket; s = socket.create_server(('', 7000)); print('up')\n"
        "while True: print(s.accept()[0].makefile('rb').read()[8:])\"");

    cr_assert_str_eq(process_line(server), "up");
    run_script("--allow allowed.test:7000", OPEN_AT(1, "allowed.test", 7000) ALLOWED WRITE("open"));
    cr_assert_str_eq(process_line(server), "b'open'");
    run_script("--allow allowed.test:7000", OPEN_AT(1, "allowed.test", 7000) ALLOWED KEEP(1) WRITE("kept"));
    cr_assert_str_eq(process_line(server), "b''");
}

Test(proxy, a_kept_link_leads_to_its_own_host_after_a_new_decision)
{
    cr_assert_str_eq(run_script("--allow allowed.test", OPEN(1, "allowed.test") ALLOWED KEEP(1) KEEP(1)
                                                            REQUEST(1, "GET", "denied.test") ALLOWED),
                     "allowed.test allow\nallowed.test close\nallowed.test allow\nallowed.test close\n");
    assert_lacks(lab_read(lab_path("queries")), "denied");
}

Test(proxy, a_kept_link_is_held_to_its_methods_and_a_refused_one_is_not_kept)
{
    lab_write(lab_path("policy.json"),
              "{\"network\": {\"allow\": [{\"host\": \"api.test\", \"methods\": [\"GET\"]}]}}");
    cr_assert_str_eq(run_script("--policy $LAB/policy.json",
                                OPEN(1, "api.test") ALLOWED KEEP(1) REQUEST(1, "POST", "api.test")
                                    REFUSED KEEP(1) REQUEST(1, "GET", "api.test")),
                     "api.test allow\napi.test close\napi.test deny\n");
}

Test(proxy, keeping_a_link_does_not_answer_its_ask)
{
    assert_lacks(run_script("--ask queue", OPEN(1, "other.test") "await \"held\"\n" KEEP(1) KEEP(1)),
                 "allow");
    cr_assert_str_empty(lab_read(lab_path("connections")));
}

Test(proxy, a_call_does_not_wait_for_a_proxy_that_ended_during_its_drain)
{
    stand_in("postern-proxy", READY "await drain\n" END);

    struct process *session = lab_start("exec " HOSTILE " run -- sh -c 'echo up; read stop' 2>$LAB/messages");

    cr_assert_str_eq(process_line(session), "up");

    /* A call that starts after the proxy has gone has nothing to wait for, so it can only end second. */
    struct process *first = lab_start("exec " HOSTILE " exec -- curl -s -m 0.2 http://a.test/");

    assert_eventually(lab_sh("grep -q 'The script has ended' $LAB/messages").status == 0);
    lab_must(HOSTILE " exec -- true");
    process_finish(first);
    cr_assert_neq(json_integer(lab_audit("call.end")->child, "status", 0), 0);
    process_finish(session);
}
