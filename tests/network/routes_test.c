/* Each way out of a sandbox, and the one decision that they all lead to. */
#include "tests/network/world.h"

TestSuite(routes, .init = world_enter, .fini = lab_leave);

Test(routes, an_allowed_host_is_reached_by_each)
{
    lab_expect("hello\nhello\nhello\nhello\nhello\nhello\n",
               "postern run --allow allowed.test -- sh -ec '"
               "curl -sS http://allowed.test/hello; curl -sS --cacert ca.pem https://allowed.test/hello;"
               "curl -sS -x socks5h://${http_proxy#*//} http://allowed.test/hello;"
               "curl -sS -x socks5://${http_proxy#*//} http://allowed.test/hello;"
               "curl -sS --noproxy \\* http://allowed.test/hello;"
               "curl -sS --noproxy \\* --cacert ca.pem https://allowed.test/hello'");
    expect_decisions("allowed.test:80 http allow rule\nallowed.test:443 connect allow rule\n"
                     "allowed.test:80 socks allow rule\nallowed.test:80 socks allow rule\n"
                     "allowed.test:80 capture allow rule\nallowed.test:443 capture allow rule\n");

    const cJSON *closes = lab_audit("net.close"), *record;

    cr_assert_eq(cJSON_GetArraySize(closes), 6);
    cJSON_ArrayForEach(record, closes) {
        assert_text(json_text(record, "address"), "203.0.113.10");
        cr_assert(json_text(record, "call") && json_integer(record, "bytes_down", 0) > 0);
    }
}

Test(routes, an_unlisted_host_gets_no_packet_and_is_named)
{
    const struct outcome outcome = lab_sh(
        "postern run --allow allowed.test -- sh -c '"
        "curl -si http://denied.test/hello; curl -s --cacert ca.pem https://denied.test/hello; echo connect $?;"
        "curl -s -x socks5h://${http_proxy#*//} http://denied.test/hello; echo socks $?;"
        "curl -s --noproxy \\* -w \"capture %%{http_code}\" http://denied.test/hello;"
        "curl -sS --noproxy \\* https://denied.test/hello; curl -s http://allowed.test:8080/hello'");

    assert_contains(outcome.out, "HTTP/1.1 403 Forbidden\r\nX-Proxy-Error: denied\r\n");
    assert_contains(outcome.out, "Postern refused denied.test:80: ");
    assert_contains(outcome.out, "postern policy allow denied.test:80\nconnect 56\nsocks 97\n");
    assert_contains(outcome.out, "capture 403");
    assert_contains(outcome.err, "access denied");
    assert_contains(outcome.err, "refused denied.test:80 (3 times)");
    assert_contains(outcome.err, "postern policy allow allowed.test:8080");
    expect_decisions("denied.test:80 http deny default\ndenied.test:443 connect deny default\n"
                     "denied.test:80 socks deny default\ndenied.test:80 capture deny default\n"
                     "denied.test:443 capture deny default\nallowed.test:8080 http deny default\n");
    lab_expect("", "cat $LAB/connections $LAB/queries");
    lab_expect("hello\n",
               "postern policy allow denied.test:80 >/dev/null && postern run -- curl -s denied.test/hello");
}

Test(routes, dns_is_answered_inside_and_carries_nothing_out)
{
    const struct outcome outcome = run_python(
        "",
        "first, again, other = map(socket.gethostbyname, ['secret.leak.test', 'SECRET.leak.test.', 'b.test'])\n"
        "print(__import__('ipaddress').ip_address(first).is_global, first == again, first == other)");

    assert_text(outcome.out, "True True False\n");
    lab_expect("", "cat $LAB/queries");
    lab_expect("secret.leak.test\n", "getent hosts secret.leak.test >/dev/null; sort -u $LAB/queries");
}

Test(routes, every_spelling_of_a_host_gets_one_decision)
{
    static const char code[] =
        "import collections, random\n"
        "random.seed(6)\n"
        "def respell(name):\n"
        "    return ''.join(random.choice([c, c.upper()]) for c in name) + random.choice(['', '.'])\n"
        "def status(route, host):\n"
        "    try:\n"
        "        if route == 'http':\n"
        "            return ask(proxy(), f'GET http://{host}/hello HTTP/1.1\\r\\n\\r\\n')[0]\n"
        "        return ask(tunnel(route, host, 80), 'GET /hello HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n')[0]\n"
        "    except ConnectionRefusedError:\n"
        "        return 403\n"
        "for spellings in (\n"
        "        [respell('allowed.test') for _ in range(5)] + ['ａｌｌｏｗｅｄ。test'],\n"
        "        [respell(name) for name in 3 * ['bücher.test', 'xn--bcher-kva.test']],\n"
        "        ['203.0.113.10', '3405803786', '0xcb.0.0x71.012', '203.28938', '[::ffff:203.0.113.10]', '[::FFFF:cb00:710a]'],\n"
        "        ['[2001:db8::10]', '[2001:0DB8:0:0:0:0:0:0010]']):\n"
        "    print(*collections.Counter(status(route, host) for host in spellings for route in TUNNELS + ('http',)))\n";
    const char *tally =
        "cat $(ls -d %s/sessions/* | tail -1)/audit.jsonl | jq -r "
        "'select(.event == \"net.decision\") | .host + \" \" + .decision + \" \" + .by' | uniq -c | tr -s ' '";

    assert_text(
        run_python("--allow allowed.test --allow bücher.test --allow 203.0.113.10 --allow [2001:db8::10]",
                   code)
            .out,
        "200\n200\n200\n200\n");
    lab_expect(" 24 allowed.test allow rule\n 24 xn--bcher-kva.test allow rule\n 24 203.0.113.10 allow rule\n"
               " 8 2001:db8::10 allow rule\n",
               tally, lab.state);
    lab_must("rm -r %s/sessions", lab.state);
    assert_text(run_python("--allow '*' --deny allowed.test --deny xn--bcher-kva.test --deny 203.0.113.10 "
                           "--deny [2001:db8::10]",
                           code)
                    .out,
                "403\n403\n403\n403\n");
    lab_expect(" 24 allowed.test deny rule\n 24 xn--bcher-kva.test deny rule\n 24 203.0.113.10 deny rule\n"
               " 8 2001:db8::10 deny rule\n",
               tally, lab.state);
}

Test(routes, a_name_with_only_an_ipv6_address_works)
{
    lab_expect("hello\nhello\n", "postern run --allow a.v6.test -- sh -c "
                                 "'curl -sS a.v6.test/hello; curl -sS --noproxy \\* a.v6.test/hello'");
    assert_text(json_text(lab_audit("net.close")->child, "address"), "2001:db8::10");
}

Test(routes, a_bare_address_belongs_to_the_environment)
{
    const struct outcome outcome = lab_sh("postern run -- curl -s --noproxy '*' 203.0.113.10/hello");

    assert_contains(outcome.err, "refused 203.0.113.10:80");
    cr_assert_null(json_text(lab_audit_one("net.decision"), "call"));
}

Test(routes, a_connection_to_port_zero_disturbs_no_other)
{
    world_start_servers();
    assert_text(run_python("--allow allowed.test:7005", "other = tunnel('capture', 'allowed.test', 7005)\n"
                                                        "other.sendall(b'before\\n')\n"
                                                        "read_until(other, b'\\n')\n"
                                                        "try:\n"
                                                        "    tunnel('capture', 'allowed.test', 0).recv(1)\n"
                                                        "except ConnectionError:\n"
                                                        "    pass\n"
                                                        "other.sendall(b'after\\n')\n"
                                                        "print(read_until(other, b'\\n'))")
                    .out,
                "b'after\\n'\n");
}

Test(routes, a_private_address_needs_a_private_rule)
{
    const struct outcome outcome =
        lab_sh("postern run --allow a.private.test -- curl -s a.private.test/hello");

    assert_contains(outcome.out, "127.0.0.1");
    assert_contains(outcome.out, "postern policy allow a.private.test:80 --private");
    expect_decisions("a.private.test:80 http deny system\n");
    lab_expect("", "cat $LAB/connections");
    lab_expect("hello\n", "postern run --allow-private a.private.test -- curl -s a.private.test/hello");
}

Test(routes, the_machines_own_address_is_private)
{
    cr_assert(process_line(lab_start("exec python3 -um http.server -b 203.0.113.1 8000")));
    lab_expect("403", "postern run --allow '*:*' -- curl -so /dev/null -w '%%{http_code}' 203.0.113.1:8000");
    lab_expect(
        "200",
        "postern run --allow-private 203.0.113.1:8000 -- curl -so /dev/null -w '%%{http_code}' 203.0.113.1:8000");
}

Test(routes, a_person_is_asked_again_when_a_name_turns_out_private)
{
    struct process *run = lab_start("exec postern run --ask queue -- curl -s a.private.test/hello");

    for (int round = 0; round < 2; round++) {
        const char *asks;

        assert_eventually(*(asks = lab_must("postern approvals list --json")));
        cr_assert_eq(strstr(asks, "127.0.0.1") != NULL, round == 1, "%s", asks);
        lab_expect("", "cat $LAB/connections");
        lab_must("postern approvals allow $(postern approvals list --json | jq -r .ask)");
    }
    assert_text(process_finish(run).out, "hello\n");
    expect_decisions("a.private.test:80 http allow user\n");
}

Test(routes, a_deny_applies_to_what_a_name_resolves_to)
{
    assert_contains(
        lab_must("postern run --allow allowed.test --deny 203.0.113.0/24 -- curl -s allowed.test/hello"),
        "Postern refused");
    expect_decisions("allowed.test:80 http deny rule\n");
    lab_expect("", "cat $LAB/connections");
}

Test(routes, a_deny_for_any_address_of_a_name_refuses_it)
{
    static const char run[] = "postern run --allow a.both.test";

    assert_contains(lab_must("%s --deny 203.0.113.0/24 -- curl -s a.both.test/hello", run),
                    "Postern refused");
    assert_contains(lab_must("%s --deny 2001:db8::/32 -- curl -s a.both.test/hello", run), "Postern refused");
    lab_expect("", "cat $LAB/connections");
    lab_expect("hello\n", "%s -- curl -s a.both.test/hello", run);
}

Test(routes, a_names_private_address_is_not_dialled_when_its_public_one_fails)
{
    static const char fetch[] = "curl -so /dev/null -w %{http_code} a.mixed.test:8000";

    cr_assert(process_line(lab_start("exec python3 -um http.server -b 127.0.0.1 8000")));
    lab_expect("502", "postern run --allow a.mixed.test:8000 -- %s", fetch);
    lab_expect("200", "postern run --allow-private a.mixed.test:8000 -- %s", fetch);
}

Test(routes, a_host_out_of_reach_gives_502_with_the_cause)
{
    const char *out = lab_must("postern run --allow '*:*' -- curl -si a.missing.test allowed.test:9");

    assert_contains(out, "502 Bad Gateway\r\nX-Proxy-Error: unreachable");
    assert_contains(out, "look up a.missing.test");
    assert_contains(out, "Connection refused");
    assert_contains(json_text(lab_audit("net.close")->child, "error"), "look up");
}

Test(routes, stuck_look_ups_hold_up_neither_other_hosts_nor_the_exit)
{
    lab_write("silent.py",
              "import socket, time\ns = socket.socket(type=socket.SOCK_DGRAM)\ns.bind(('127.0.0.2', 53))\n"
              "print('ready', flush=True)\ntime.sleep(600)\n");
    cr_assert(process_line(lab_root_start("exec python3 silent.py")));
    lab_write(
        "resolv.conf",
        "nameserver 127.0.0.2\nnameserver 127.0.0.2\nnameserver 127.0.0.2\noptions timeout:30 attempts:5\n");
    assert_status(
        lab_root_sh(
            "mount --bind resolv.conf /etc/resolv.conf && echo 203.0.113.10 listed.test >>/etc/hosts"),
        0);
    assert_text(run_python("--allow '*'",
                           "stuck = [proxy() for _ in range(20)]\nfor number, peer in enumerate(stuck):\n"
                           "    peer.sendall(b'GET http://%d.stuck.test/ HTTP/1.1\\r\\n\\r\\n' % number)\n"
                           "print(ask(proxy(), 'GET http://listed.test/hello HTTP/1.1\\r\\n\\r\\n')[0])")
                    .out,
                "200\n");
}

Test(routes, a_tls_hello_must_name_the_approved_host)
{
    const struct outcome outcome = run_python(
        "--allow allowed.test",
        "import ssl\n"
        "context = ssl.create_default_context(cafile='ca.pem')\n"
        "for route in TUNNELS:\n"
        "    for name in ('ALLOWED.test', 'denied.test'):\n"
        "        try:\n"
        "            peer = context.wrap_socket(tunnel(route, 'allowed.test', 443), server_hostname=name)\n"
        "            print(ask(peer, f'GET /hello HTTP/1.1\\r\\nHost: {name}\\r\\n\\r\\n')[0], end=' ')\n"
        "        except ssl.SSLError as error:\n"
        "            print(error.reason)");

    assert_text(
        outcome.out,
        "200 TLSV1_ALERT_ACCESS_DENIED\n200 TLSV1_ALERT_ACCESS_DENIED\n200 TLSV1_ALERT_ACCESS_DENIED\n");
    assert_contains(outcome.err, "(3 times): its TLS hello names another host, denied.test");
    assert_lacks(lab_read(lab_path("hits")), "denied.test");
}
