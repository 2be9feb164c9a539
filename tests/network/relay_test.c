/* Bytes through a tunnel: all of them, in both directions, however either side ends. */
#include "tests/network/world.h"

#define ANY_PORT "--allow 'allowed.test:*'"

static void enter(void)
{
    world_enter();
    world_start_servers();
}

TestSuite(relay, .init = enter, .fini = lab_leave);

Test(relay, a_server_may_speak_first_and_bytes_are_counted)
{
    assert_text(run_python(ANY_PORT, "for route in TUNNELS:\n"
                                     "    peer = tunnel(route, 'allowed.test', 7001)\n"
                                     "    greeting = read_until(peer, b'\\n')\n"
                                     "    peer.sendall(b'hi')\n"
                                     "    peer.shutdown(socket.SHUT_WR)\n"
                                     "    print(greeting + read_all(peer))")
                    .out,
                "b'welcome\\nhi'\nb'welcome\\nhi'\nb'welcome\\nhi'\n");

    const cJSON *closes = lab_audit("net.close"), *record;

    cr_assert_eq(cJSON_GetArraySize(closes), 3);
    cJSON_ArrayForEach(record, closes) {
        cr_assert_eq(json_integer(record, "bytes_up", 0), 2);
        cr_assert_eq(json_integer(record, "bytes_down", 0), 10);
    }
}

Test(relay, a_large_upload_is_answered_after_a_half_close)
{
    assert_text(run_python(ANY_PORT, "import hashlib\n"
                                     "data = b'x' + os.urandom(32 << 20)\n"
                                     "for route in TUNNELS:\n"
                                     "    peer = tunnel(route, 'allowed.test', 7002)\n"
                                     "    peer.sendall(data)\n"
                                     "    peer.shutdown(socket.SHUT_WR)\n"
                                     "    print(read_all(peer).decode() == hashlib.sha256(data).hexdigest())")
                    .out,
                "True\nTrue\nTrue\n");
}

Test(relay, a_fast_download_ends_though_its_connection_stays_open)
{
    lab_expect(
        "100000001 1\n100000001 0\n100000001 1\n100000001 0\n",
        "for skip in '' '*'; do postern run --allow allowed.test -- curl -s --noproxy \"$skip\" -o /dev/null "
        "-w '%%{size_download} %%{num_connects}\\n' 'allowed.test/bytes/10000000{1,1}'; done");
}

Test(relay, slow_readers_get_every_byte_from_a_server_that_closed_at_once)
{
    /* More of them than the proxy has pipes. */
    assert_text(run_python(ANY_PORT,
                           "import time\n"
                           "peers = [tunnel(route, 'allowed.test', 7003) for route in TUNNELS * 7]\n"
                           "time.sleep(0.5)\n"
                           "print({len(read_all(peer)) for peer in reversed(peers)})")
                    .out,
                "{8388608}\n");
}

static long proxy_pipe_ends(void)
{
    return strtol(lab_root_sh("ls -l /proc/%d/fd | grep -c pipe:", pid_of("postern-proxy")).out, NULL, 10);
}

Test(relay, keeps_one_pipe_once_the_streams_have_ended)
{
    struct process *run = start_python(
        ANY_PORT, "tunnel('connect', 'allowed.test', 7001).close()\n"
                  "print('started', flush=True); input()\n"
                  "peers = [tunnel('connect', 'allowed.test', 7003) for _ in range(12)]\n"
                  "input(); print({len(read_all(peer)) for peer in peers}, flush=True); input()");

    assert_text(process_line(run), "started");

    const long at_first = proxy_pipe_ends();

    process_send(run, "\n");
    assert_eventually(proxy_pipe_ends() >= at_first + 6);
    process_send(run, "\n");
    assert_text(process_line(run), "{8388608}");
    assert_eventually(proxy_pipe_ends() == at_first + 2);
}

Test(relay, streams_do_not_mix_when_others_are_dropped_midway)
{
    assert_text(run_python(ANY_PORT,
                           "import concurrent.futures, threading\n"
                           "def echoed(number):\n"
                           "    tunnel('connect', 'allowed.test', 7003).recv(1)\n"
                           "    data = b'x' + os.urandom(4 << 20)\n"
                           "    peer = tunnel(TUNNELS[number % 3], 'allowed.test', 7001)\n"
                           "    threading.Thread(target=peer.sendall, args=(data,)).start()\n"
                           "    return peer.makefile('rb').read(8 + len(data)) == b'welcome\\n' + data\n"
                           "print(set(concurrent.futures.ThreadPoolExecutor(8).map(echoed, range(24))))")
                    .out,
                "{True}\n");
}

Test(relay, a_reset_reaches_the_client_after_the_last_bytes)
{
    assert_text(run_python(ANY_PORT, "peer = tunnel('capture', 'allowed.test', 7004)\n"
                                     "peer.sendall(b'x')\n"
                                     "print(read_until(peer, b'\\n'))\n"
                                     "try:\n"
                                     "    peer.recv(1)\n"
                                     "except ConnectionResetError:\n"
                                     "    print('reset')")
                    .out,
                "b'last words\\n'\nreset\n");
}

Test(relay, what_a_program_sends_just_before_it_exits_arrives)
{
    const char *expected = lab_must("echo parting | sha256sum | cut -d' ' -f1");

    for (int i = 0; i < 2; i++) {
        unlink(lab_path("received"));
        lab_must("postern run " ANY_PORT
                 " --allow 203.0.113.10:7002 -- bash -c 'echo parting >/dev/tcp/%s/7002'",
                 i ? "allowed.test" : "203.0.113.10");
        assert_eventually(text_equal(lab_read(lab_path("received")), expected));
    }
}

Test(relay, it_arrives_whole_at_a_server_that_reads_slowly)
{
    /* The program ends once every buffer on the way is full. */
    const char *sent = run_python(ANY_PORT, "import hashlib, select\n"
                                            "peer, total = tunnel('connect', 'allowed.test', 7006), 0\n"
                                            "peer.setblocking(False)\n"
                                            "while select.select([], [peer], [], 0.1)[1]:\n"
                                            "    total += peer.send(bytes(1 << 16))\n"
                                            "print(hashlib.sha256(bytes(total)).hexdigest())")
                           .out;

    assert_eventually(lab_exists(lab_path("received")) && *lab_read(lab_path("received")));
    assert_text(lab_read(lab_path("received")), sent);
}

Test(relay, the_user_is_told_if_the_server_stops_reading_it)
{
    const struct outcome outcome = run_python(ANY_PORT, "import select\n"
                                                        "peer = tunnel('connect', 'allowed.test', 7007)\n"
                                                        "peer.setblocking(False)\n"
                                                        "while select.select([], [peer], [], 0.1)[1]:\n"
                                                        "    peer.send(bytes(1 << 16))");

    assert_contains(outcome.err, "too slow to take the last bytes");
    assert_contains(json_text(lab_audit_one("net.close"), "error"), "too slow");
}

Test(relay, or_if_it_takes_long_to_find_the_server_missing)
{
    /* No host of the lab has this address, and the kernel takes three seconds to give up on it. */
    assert_contains(
        lab_sh("postern run --allow 203.0.113.11:7002 -- bash -c 'echo parting >/dev/tcp/203.0.113.11/7002'")
            .err,
        "203.0.113.11:7002");
}

Test(relay, an_interrupted_command_is_not_waited_for)
{
    static const char *const signals[] = {"INT", "TERM"};

    for (size_t i = 0; i < ARRAY_COUNT(signals); i++) {
        scoped_text script = text_format("import select, signal\n"
                                         "peer = tunnel('connect', 'allowed.test', 7007)\n"
                                         "peer.setblocking(False)\n"
                                         "while select.select([], [peer], [], 0.1)[1]:\n"
                                         "    peer.send(bytes(1 << 16))\n"
                                         "print('full', flush=True)\n"
                                         "signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
                                         "signal.raise_signal(signal.SIG%s)",
                                         signals[i]);
        const struct outcome outcome = process_finish(start_python(ANY_PORT, script));

        assert_text(outcome.out, "full\n");
        assert_lacks(outcome.err, "too slow");
    }
}

Test(relay, a_deny_saved_meanwhile_cuts_a_download)
{
    struct process *run = lab_start("exec postern run --allow allowed.test -- curl -sN allowed.test/drip");

    assert_text(process_line(run), "drip");
    lab_must("postern policy deny allowed.test");

    const struct outcome outcome = process_finish(run);

    assert_status(outcome, 56);
    assert_contains(outcome.err, "allowed.test:80");
    cr_assert(json_text(lab_audit_one("net.close"), "error"));
}

Test(relay, a_new_rule_for_the_address_or_the_methods_cuts_a_tunnel_and_no_other)
{
    static const char *const rules[] = {"\"203.0.113.0/24:7001\"",
                                        "{\"host\": \"allowed.test:7001\", \"methods\": [\"POST\"]}"};

    for (size_t i = 0; i < ARRAY_COUNT(rules); i++) {
        lab_write(lab_path("policy.json"), "{}");

        struct process *run = start_python(
            "--policy $LAB/policy.json " ANY_PORT,
            "denied, other = (tunnel('connect', 'allowed.test', port) for port in (7001, 7005))\n"
            "print(read_until(denied, b'\\n').decode(), end='')\n"
            "print(is_cut(denied), other.send(b'x'), other.recv(1))");
        scoped_text policy = text_format("{\"network\": {\"deny\": [%s]}}", rules[i]);

        assert_text(process_line(run), "welcome");
        lab_write(lab_path("policy.json"), policy);
        assert_text(process_line(run), "True 1 b'x'");
        assert_contains(process_finish(run).err, "allowed.test:7001");
    }
}

static long proxy_figure(const char *command)
{
    return strtol(lab_root_sh("cd /proc/%d && %s", pid_of("postern-proxy"), command).out, NULL, 10);
}

Test(relay, the_connection_past_the_limit_is_told_so_and_nothing_stays_behind)
{
    if (strtol(lab_must("ulimit -Hn"), NULL, 10) < 17100)
        cr_skip_test("8,192 connections need a hard limit of 17,100 descriptors");

    struct process *run = start_python(
        ANY_PORT, "allow_many_sockets()\n"
                  "def echoing(number):\n"
                  "    peer = tunnel(TUNNELS[number % 3], 'allowed.test', 7005)\n"
                  "    peer.sendall(b'x')\n"
                  "    assert peer.recv(1) == b'x'\n"
                  "    return peer\n"
                  "peers = [echoing(number) for number in range(8192)]\n"
                  "print(*ask(proxy(), 'GET http://allowed.test/ HTTP/1.1\\r\\n\\r\\n'), end='')\n"
                  "input()\n"
                  "peers.clear()\n"
                  "input()\n"
                  "print(ask(proxy(), 'GET http://allowed.test/hello HTTP/1.1\\r\\n\\r\\n')[0])");

    assert_text(process_line(run),
                "503 Postern refused allowed.test:80: the session is at its limit of 8192 open connections");
#ifndef __SANITIZE_ADDRESS__
    cr_assert_lt(proxy_figure("awk '/RssAnon/ { print $2 }' status"), 8192 * 3,
                 "more than 3 KiB a connection");
#endif
    process_send(run, "\n");
    assert_eventually(proxy_figure("ls fd | wc -l") < 32);
    process_send(run, "\n");
    assert_text(process_line(run), "200");
    assert_status(process_finish(run), 0);
}
