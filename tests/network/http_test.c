/* Plain HTTP through the proxy. */
#include "tests/network/world.h"

TestSuite(http, .init = world_enter, .fini = lab_leave);

Test(http, each_request_on_a_kept_alive_connection_is_decided_anew)
{
    assert_text(
        run_python(
            "--allow allowed.test --allow other.test",
            "peer = proxy()\n"
            "hosts = ('allowed', 'allowed', 'other', 'denied')\n"
            "peer.sendall(b''.join(f'GET http://{host}.test/hello HTTP/1.1\\r\\nHost: denied.test\\r\\n\\r\\n'.encode()\n"
            "                      for host in hosts))\n"
            "print([response(peer)[0] for _ in hosts])")
            .out,
        "[200, 200, 200, 403]\n");
    expect_decisions("allowed.test:80 http allow rule\nallowed.test:80 http allow rule\n"
                     "other.test:80 http allow rule\ndenied.test:80 http deny default\n");
    lab_expect("allowed.test GET /hello\nallowed.test GET /hello\nother.test GET /hello\n", "cat $LAB/hits");
    lab_expect("2\n", "wc -l <$LAB/connections");
}

Test(http, a_client_keeps_its_connection_when_the_server_closes_after_a_stated_length)
{
    world_start_servers();
    assert_text(
        run_python(
            "--allow allowed.test:8081",
            "peer = proxy()\n"
            "def send(reply):\n"
            "    peer.sendall(b'POST http://allowed.test:8081/raw HTTP/1.1\\r\\n'\n"
            "                 b'Content-Length: %d\\r\\n\\r\\n%s' % (len(reply), reply))\n"
            "for version in b'1.1', b'1.0':\n"
            "    send(b'HTTP/%s 200 OK\\r\\nConnection: close\\r\\nContent-Length: 2\\r\\n\\r\\nhiextra'\n"
            "         % version)\n"
            "    print(response(peer))\n"
            "send(b'HTTP/1.1 200 OK\\r\\n\\r\\nall')\n"
            "print(read_all(peer))")
            .out,
        "(200, 'hi')\n(200, 'hi')\nb'HTTP/1.1 200 OK\\r\\nConnection: close\\r\\n\\r\\nall'\n");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("net.decision")), 3);
    cr_assert_eq(cJSON_GetArraySize(lab_audit("net.close")), 3);
}

/* Sends each line's `URL, PADDING, KEY, REPLY` over one connection, to a server that closes every time. */
static struct process *start_outliving_client(const char *policy)
{
    world_start_servers();
    lab_write(lab_path("policy.json"), policy);
    return start_python(
        "--policy $LAB/policy.json",
        "import sys\n"
        "peer = proxy()\n"
        "for url, padding, key, reply in map(eval, sys.stdin):\n"
        "    body = f'HTTP/1.1 200 OK\\r\\nConnection: close\\r\\nContent-Length: 0\\r\\nX-Reply: {reply}\\r\\n'\n"
        "    body += '\\r\\n' + 'x' * padding\n"
        "    try:\n"
        "        peer.sendall(f'POST {url} HTTP/1.1\\r\\nX-Key: {key}\\r\\n'\n"
        "                     f'Content-Length: {len(body)}\\r\\n\\r\\n{body}'.encode())\n"
        "        print(*read_until(peer, b'\\r\\n\\r\\n').decode().split())\n"
        "    except OSError:\n"
        "        print('cut')");
}

static const char *exchange(struct process *client, const char *request)
{
    process_send(client, "%s\n", request);
    return process_line(client);
}

#define RAW "'http://api.test:8081/raw', "

Test(http, a_deny_between_two_requests_of_a_client_that_outlives_its_server_refuses_the_second)
{
    struct process *client = start_outliving_client("{\"network\": {\"allow\": [\"api.test:*\"]}}");

    assert_contains(exchange(client, RAW "0, '', ''"), " 200 ");
    lab_must("postern policy deny 203.0.113.10");
    assert_eventually(lab_audit("policy.change")->child);
    assert_contains(exchange(client, RAW "0, '', ''"), " 403 ");
    process_finish(client);
    expect_decisions("api.test:8081 http allow rule\napi.test:8081 http deny grant\n");
    lab_audit_one("net.close");
    lab_expect("1\n", "wc -l <$LAB/hits");
}

Test(http, uploads_add_up_over_the_servers_that_a_client_outlives)
{
    struct process *client = start_outliving_client(
        "{\"network\": {\"allow\": [{\"host\": \"api.test:*\", \"max_upload_mb\": 1}]}}");
    const cJSON *closed;
    int64_t sent = 0;

    assert_contains(exchange(client, RAW "400000, '', ''"), " 200 ");
    assert_contains(exchange(client, RAW "400000, '', ''"), " 200 ");
    assert_lacks(exchange(client, RAW "400000, '', ''"), " 200 ");
    assert_contains(process_finish(client).err, "max_upload_mb");
    cJSON_ArrayForEach(closed, lab_audit("net.close"))
        sent += json_integer(closed, "bytes_up", 0);
    cr_assert(sent > 800000 && sent <= 1 << 20, "%ld", sent);
}

Test(http, a_credential_needs_tls_and_is_concealed_for_a_client_that_outlives_its_server)
{
    lab_setenv("SSL_CERT_FILE", lab_path("ca.pem"));
    lab_setenv("TOKEN", "real-secret");

    struct process *client =
        start_outliving_client("{\"network\": {\"allow\": [\"*.test:*\"]},"
                               "\"credentials\": [{\"env\": \"TOKEN\", \"hosts\": [\"api.test:*\"]}]}");
    static const char *const urls[] = {"http://api.test:8081", "http://api.test:8081",
                                       "https://api.test:8444", "https://api.test:8444",
                                       "https://other.test:8444"};

    for (size_t i = 0; i < ARRAY_COUNT(urls); i++) {
        scoped_text request = text_format("'%s/raw', 0, os.environ['TOKEN'], 'real-secret'", urls[i]);

        assert_contains(exchange(client, request),
                        strstr(urls[i], "api") ? "X-Reply: postern-placeholder-" : "X-Reply: real-secret");
    }
    process_finish(client);
    lab_expect("postern\npostern\nreal\nreal\npostern\n", "cut -d- -f1 $LAB/keys");
}

Test(http, the_server_gets_the_request_without_what_was_for_the_proxy)
{
    const char *out =
        lab_must("postern run --allow allowed.test -- curl -s -U a:b -H 'X-Empty;' -H 'X-Kept: é 1' "
                 "-d body 'allowed.test/echo?secret=é'");

    assert_contains(out, "\"path\": \"/echo?secret=\\u00c3\\u00a9\"");
    assert_contains(out, "\"X-Empty\": \"\"");
    assert_contains(out, "\"X-Kept\"");
    assert_contains(out, "\"body\": \"body\"");
    assert_lacks(out, "Proxy");
    assert_lacks(lab_must("cat %s/sessions/*/audit.jsonl | grep net[.]", lab.state), "secret");
}

Test(http, headers_that_connection_names_go_no_further)
{
    const char *out =
        lab_must("postern run --allow allowed.test -- curl -s -H 'Connection: x-a, Content-Length' "
                 "-H 'X-A: 1' -H 'X-B: 2' -d body allowed.test/echo");

    assert_lacks(out, "X-A");
    assert_contains(out, "X-B");
    assert_contains(out, "\"body\": \"body\"");
}

Test(http, a_sloppy_response_is_mended_unless_its_length_is_ambiguous)
{
    world_start_servers();
    lab_write("raw",
              "#!/bin/sh\nprintf \"$1\" | curl -si --data-binary @- allowed.test:8081/raw | tr -d '\\r'\n");
    lab_setenv("RUN", "postern run --allow allowed.test:8081 -- ./raw");
    lab_expect(
        "HTTP/1.1 200 OK\nX-A: 1\nContent-Length: 2\n\nhi",
        "$RUN 'HTTP/1.1 200 OK\\nX-A : 1\\nnonsense\\nConnection: X-B\\nX-B: 2\\nContent-Length\\t: 2\\n\\nhi'");
    assert_contains(lab_must("$RUN 'HTTP/1.1 200 OK\\nContent-Length : 1\\nContent-Length: 2\\n\\nhi'"),
                    " 502 ");
    assert_contains(
        lab_must("$RUN 'HTTP/1.1 200 OK\\nTransfer-Encoding : chunked\\nContent-Length: 2\\n\\nhi'"),
        " 502 ");
}

Test(http, sloppy_chunks_and_a_length_that_is_stated_twice_pass)
{
    world_start_servers();
    lab_write(
        "raw",
        "#!/bin/sh\nprintf \"HTTP/1.1 200 OK\\n$1\" | curl -sS --data-binary @- allowed.test:8081/raw\n");
    lab_setenv("RUN", "postern run --allow allowed.test:8081 -- ./raw");
    lab_expect("hi", "$RUN 'Content-Length: 2\\ncontent-length: 2\\n\\nhi'");
    lab_expect("a\nbc", "$RUN 'Transfer-Encoding: chunked\\n\\n2\\na\\n\\n2;x=y\\nbc\\n0\\nA: 1\\n\\n'");
    cr_assert_neq(lab_sh("$RUN 'Transfer-Encoding: chunked\\n\\n1\\na\\n1'").status, 0);
}

Test(http, any_method_token_reaches_the_server)
{
    lab_expect("501 501 400 ",
               "postern run --allow allowed.test -- sh -c 'for method in BASELINE-CONTROL v2.get %033d; do "
               "curl -s -o /dev/null -w \"%%{http_code} \" -X $method allowed.test/hello; done'",
               0);
}

Test(http, an_https_address_in_a_plain_request_is_fetched_over_verified_tls)
{
    static const char script[] =
        "peer = proxy()\n"
        "for url in 'https://allowed.test', 'http://allowed.test', 'https://allowed.test', 'https://stranger.test':\n"
        "    print(ask(peer, f'GET {url}/hello HTTP/1.1\\r\\n\\r\\n')[0], end=' ')";

    lab_setenv("SSL_CERT_FILE", lab_path("ca.pem"));
    assert_text(run_python("--allow '*.test'", script).out, "200 200 200 502 ");
    expect_decisions("allowed.test:443 http allow rule\nallowed.test:80 http allow rule\n"
                     "allowed.test:443 http allow rule\nstranger.test:443 http allow rule\n");
}

Test(http, bodies_of_every_framing_pass)
{
    world_start_servers();
    lab_must("head -c 20000000 /dev/urandom >big && echo 12345 >$LAB/www/file");

    const char *digest = lab_must("sha256sum big | head -c 64");

    lab_setenv("RUN", "postern run --allow allowed.test --allow allowed.test:8081 --");
    lab_expect(digest, "$RUN curl -sS -T big allowed.test:8081/digest");
    lab_expect(digest, "$RUN curl -sS -T - allowed.test:8081/digest <big");
    lab_expect("all\nall\n", "$RUN curl -sS allowed.test:8081/unframed allowed.test:8081/unframed");
    lab_expect("50000000\n", "$RUN sh -c 'curl -sS allowed.test/bytes/50000000 | wc -c'");
    lab_expect("hello\nhello\n", "$RUN curl -sS --http1.0 allowed.test/hello allowed.test/hello");
    lab_expect("2\n", "$RUN curl -sSI allowed.test/file allowed.test/file | grep -c 'Content-Length: 6'");
    cr_assert_neq(lab_sh("$RUN curl -sS allowed.test:8081/broken").status, 0);
}

Test(http, an_upgrade_becomes_a_tunnel)
{
    world_start_servers();
    assert_text(
        run_python("--allow allowed.test:8081",
                   "peer = proxy()\n"
                   "peer.sendall(b'GET http://allowed.test:8081/socket HTTP/1.1\\r\\n'\n"
                   "             b'Connection: keep-alive, Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n')\n"
                   "print(read_until(peer, b'welcome\\n').split()[1])\n"
                   "peer.sendall(b'\\x81\\x00\\n')\n"
                   "print(read_until(peer, b'\\n'))")
            .out,
        "b'101'\nb'\\x81\\x00\\n'\n");
}

Test(http, a_request_that_could_be_read_two_ways_is_refused)
{
    assert_text(
        run_python(
            "--allow allowed.test",
            "start = 'POST http://allowed.test/echo HTTP/1.1\\r\\n'\n"
            "print([ask(proxy(), request + '\\r\\n\\r\\n0\\r\\n\\r\\n')[0] for request in (\n"
            "    start + 'Content-Length: 5\\r\\nTransfer-Encoding: chunked',\n"
            "    start + 'Content-Length: 5\\r\\nContent-Length: 4',\n"
            "    start + 'Transfer-Encoding: gzip, chunked',\n"
            "    'GET /hello HTTP/1.1\\r\\nHost: allowed.test', 'CONNECT allowed.test HTTP/1.1', 'nonsense')])\n"
            "print(ask(proxy(), start + 'Content-Length: 5\\r\\n\\r\\n12345')[0])")
            .out,
        "[400, 400, 400, 400, 400, 400]\n200\n");
    lab_expect("allowed.test POST /echo\n", "cat $LAB/hits");
}

Test(http, a_head_past_the_limit_is_told_so)
{
    assert_text(run_python("--allow allowed.test",
                           "start = 'GET http://allowed.test/hello HTTP/1.1\\r\\nX: '\n"
                           "for size in (65536, 65537):\n"
                           "    print(*ask(proxy(), start.ljust(size - 4, 'a') + '\\r\\n\\r\\n'), end='')")
                    .out,
                "200 hello\n431 Postern refused this request: its head is past the limit of 64 KiB.\n");
}

Test(http, silent_and_slow_clients_hold_nobody_up_and_are_let_go)
{
    assert_text(
        run_python("--allow allowed.test",
                   "silent = [proxy() for _ in range(300)]\n"
                   "stalled, slow = proxy(), proxy()\n"
                   "stalled.sendall(b'GET http://allowed.test/hel')\n"
                   "slow.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)\n"
                   "for byte in b'GET http://allowed.test/hello HTTP/1.1\\r\\nA: b\\r\\n\\r\\n':\n"
                   "    slow.sendall(bytes([byte]))\n"
                   "    os.sched_yield()\n"
                   "print(response(slow)[0], response(stalled)[0], {peer.recv(1) for peer in silent})")
            .out,
        "200 408 {b''}\n");
}
