/* host_ports and publish. */
#include "tests/network/world.h"

TestSuite(ports, .init = world_enter, .fini = lab_leave);

Test(ports, a_host_port_appears_on_the_sandboxs_localhost)
{
    assert_status(lab_sh("postern run -- curl -s localhost:8080/hello"), 7);
    assert_status(lab_sh("postern run --host-port 8080 -- curl -s localhost/hello"), 7);
    lab_expect("hello\nhello\nhello\n", "postern run --host-port 8080 --host-port 80 -- "
                                        "curl -sS 127.0.0.1:8080/hello [::1]:8080/hello localhost/hello");
    expect_decisions("localhost:8080 host_port allow rule\nlocalhost:8080 host_port allow rule\n"
                     "localhost:80 host_port allow rule\n");
    assert_text(json_text(lab_audit("net.close")->child, "address"), "127.0.0.1");
}

Test(ports, a_deny_stands_against_a_host_port)
{
    cr_assert_neq(
        lab_sh("postern run --host-port 8080 --deny localhost:8080 -- curl -s 127.0.0.1:8080/hello").status,
        0);
    expect_decisions("localhost:8080 host_port deny rule\n");
}

Test(ports, a_deny_saved_meanwhile_cuts_a_host_port_and_no_other)
{
    static const char *const patterns[] = {"localhost:8080", "127.0.0.1:8080"};

    /* The default says nothing about a port that the user named. */
    lab_write(lab_path("policy.json"), "{\"network\": {\"default\": \"deny\"}}");
    for (size_t i = 0; i < ARRAY_COUNT(patterns); i++) {
        struct process *run = start_python(
            "--policy $LAB/policy.json --host-port 8080 --host-port 80",
            "denied, other = (tunnel('capture', '127.0.0.1', port) for port in (8080, 80))\n"
            "hello = 'GET /hello HTTP/1.1\\r\\n\\r\\n'\n"
            "print(ask(denied, hello)[0], ask(other, hello)[0])\n"
            "print(is_cut(denied), ask(other, hello)[0], os.system('curl -s localhost:8080/hello') != 0)");

        assert_text(process_line(run), "200 200");
        lab_must("postern policy deny %s >$LAB/grant", patterns[i]);
        assert_text(process_line(run), "True 200 True");
        assert_contains(process_finish(run).err, "localhost:8080");
        lab_must("postern approvals revoke $(cut -d' ' -f1 $LAB/grant)");
    }
}

Test(ports, allowing_localhost_points_at_host_port)
{
    assert_contains(lab_sh("postern run --allow localhost:5432 -- true").err, "--host-port");
}

Test(ports, a_published_port_is_on_the_machines_loopback_only)
{
    lab_write("page", "inside\n");

    /* Node's "localhost" may well be ::1 alone. */
    struct process *run = lab_start(
        "exec postern run --publish 3000 -- sh -c 'python3 -um http.server -b ::1 3000 & read stop'");

    cr_assert(process_line(run));
    lab_expect("inside\ninside\n", "curl -sS 127.0.0.1:3000/page [::1]:3000/page");
    assert_status(lab_sh("curl -s 203.0.113.1:3000/page"), 7);
    process_finish(run);
    expect_decisions("localhost:3000 publish allow rule\nlocalhost:3000 publish allow rule\n");
    assert_status(lab_sh("curl -s 127.0.0.1:3000/page"), 7);
}

Test(ports, one_that_cannot_work_stops_the_run)
{
    const struct outcome taken = lab_sh("postern run --publish 8080 -- touch ran");

    assert_status(taken, 125);
    assert_contains(taken.err, "publish port 8080: listen on 127.0.0.1: Address already in use");
    assert_status(lab_sh("postern run --publish 3000 --host-port 3000 -- touch ran"), 125);
    cr_assert_not(lab_exists("ran"));
}
