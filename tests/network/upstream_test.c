/* Behind a real company proxy: tinyproxy, with a password, and tunnels to two ports only. */
#include "tests/network/world.h"

#define PROXY "http://someone:pass%2Dword@127.0.0.1:3128"

static void enter(void)
{
    world_enter();
    lab_write(lab_path("filter"), "filtered.test\n");
    lab_write(
        lab_path("tinyproxy.conf"),
        "Port 3128\nListen 127.0.0.1\nLogLevel Connect\nConnectPort 443\nConnectPort 8444\nBasicAuth someone pass-word\n");
    lab_must("echo \"Filter \\\"$LAB/filter\\\"\" >>$LAB/tinyproxy.conf");
    lab_start("exec stdbuf -oL tinyproxy -d -c $LAB/tinyproxy.conf >$LAB/heard 2>&1");
    assert_eventually(lab_sh("curl -s 127.0.0.1:3128").status == 0);
    lab_setenv("http_proxy", PROXY);
    lab_setenv("HTTPS_PROXY", PROXY);
}

TestSuite(upstream, .init = enter, .fini = lab_leave);

static void expect_heard(const char *requests)
{
    lab_expect(requests, "grep -aoE '(GET|POST|TRACE|CONNECT) [^/ ][^ ]*' $LAB/heard || true");
}

Test(upstream, allowed_hosts_work_and_it_never_hears_of_a_denied_one)
{
    const char *out =
        lab_must("postern run --allow allowed.test -- sh -c 'env; for no_proxy in none \\*; do "
                 "for host in allowed denied; do curl -sf --cacert ca.pem -d x $host.test/hello "
                 "$host.test/hello https://$host.test/hello; done; done; echo end'");

    assert_contains(out, "\nhello\nhello\nhello\nhello\nhello\nhello\nend\n");
    expect_heard(
        "POST http://allowed.test/hello\nPOST http://allowed.test/hello\nCONNECT allowed.test:443\n"
        "POST http://allowed.test/hello\nPOST http://allowed.test/hello\nCONNECT allowed.test:443\n");
    assert_lacks(out, "someone");
    cr_assert_eq(lab_sh("grep -rE 'someone|c29tZW9uZ' %s", lab.state).status, 1);
    cr_assert(json_flag(lab_audit("net.close")->child, "upstream"));
}

Test(upstream, no_proxy_and_the_policy_choose_the_way)
{
    lab_expect("hello\nhello\nhello\n",
               "NO_PROXY='example.com, .allowed.test,203.0.113.0/24' postern run --allow '*' -- "
               "curl -s a.allowed.test/hello 203.0.113.10/hello notallowed.test/hello");
    lab_write(lab_path("none.json"), "{\"network\": {\"upstream_proxy\": \"\"}}");
    lab_expect("hello\n", "postern run --allow '*' --policy $LAB/none.json -- curl -s direct.test/hello");
    lab_write(lab_path("set.json"), "{\"network\": {\"upstream_proxy\": \"" PROXY "\"}}");
    lab_expect("hello\n",
               "env -u http_proxy postern run --allow '*' --policy $LAB/set.json -- curl -s set.test/hello");
    expect_heard("GET http://notallowed.test/hello\nGET http://set.test/hello\n");
}

Test(upstream, a_literal_address_is_still_checked)
{
    assert_contains(lab_must("postern run --allow '*' -- curl -s 203.0.113.1/hello"),
                    "Postern refused 203.0.113.1:80");
    expect_heard("");
}

Test(upstream, an_inspected_host_is_inspected_behind_it)
{
    world_start_servers();
    lab_write(lab_path("policy.json"),
              "{\"network\": {\"allow\": [\"api.test:*\"]},"
              "\"credentials\": [{\"env\": \"TOKEN\", \"hosts\": [\"api.test:*\"]}]}");
    lab_must("TOKEN=real-secret SSL_CERT_FILE=$LAB/ca.pem postern run --policy $LAB/policy.json -- "
             "sh -c 'curl -sS -H \"X-Key: $TOKEN\" https://api.test:8444/key'");
    lab_expect("real-secret\n", "cat $LAB/keys");
    expect_heard("CONNECT api.test:8444\n");
}

Test(upstream, a_refusal_gives_502_with_the_cause)
{
    static const char *const cases[][3] = {
        {PROXY, "8443", "the upstream proxy 127.0.0.1:3128: it answered 403"},
        {"127.0.0.1:3128", "443", "it answered 407"},
        {"http://someone:hush@127.0.0.1:9", "443", "the upstream proxy 127.0.0.1:9: Connection refused"},
        {"socks5://someone:hush@127.0.0.1:3128", "443", "must begin with http://"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome outcome =
            lab_sh("HTTPS_PROXY=%s postern run --allow '*:*' -- curl -sS https://allowed.test:%s",
                   cases[i][0], cases[i][1]);

        assert_contains(outcome.err, "502");
        assert_contains(outcome.err, cases[i][2]);
        assert_lacks(outcome.err, "hush");
    }

    const char *plain =
        lab_must("http_proxy=127.0.0.1:3128 postern run --allow '*' -- curl -si allowed.test/hello");

    assert_contains(plain, "502 Bad Gateway");
    assert_contains(plain, "answered 407");
}

Test(upstream, its_refusal_of_a_plain_request_is_told_from_the_servers)
{
    const struct outcome outcome = lab_sh("postern run --allow '*' -- curl -si filtered.test/hello");

    assert_contains(outcome.out, "502 Bad Gateway");
    assert_contains(outcome.out, "the upstream proxy answered 403 Filtered");
    assert_contains(outcome.err, "the upstream proxy answered 403 Filtered");
    lab_expect("404",
               "postern run --allow '*' -- curl -s -w '%%{http_code}' -o /dev/null allowed.test/absent");
}

Test(upstream, a_trace_never_carries_its_password)
{
    assert_contains(lab_must("postern run --allow '*' -- curl -s -X TRACE -H 'Max-Forwards: 0' allowed.test"),
                    "it answered 403");
    expect_heard("CONNECT allowed.test:80\n");
}

Test(upstream, a_variable_with_its_password_is_not_let_in)
{
    const struct outcome outcome = lab_sh("postern run --env HTTPS_PROXY -- env");

    assert_status(outcome, 125);
    assert_contains(outcome.err, "HTTPS_PROXY holds a proxy's user or password");
    assert_lacks(outcome.err, "someone");
    lab_expect("localhost\n", "no_proxy=localhost postern run --env no_proxy -- printenv no_proxy");
}

Test(upstream, an_offer_of_http2_needs_no_tunnel)
{
    lab_expect("hello\n", "postern run --allow '*' -- curl -s --http2 allowed.test/hello");
    expect_heard("GET http://allowed.test/hello\n");
}

Test(upstream, the_agents_model_traffic_uses_it_too)
{
    lab_sh("POSTERN_MODEL_RETRIES=0 SSL_CERT_FILE=$LAB/ca.pem postern agent --provider chat --model m "
           "--base-url https://api.test/v1 hello");
    expect_heard("CONNECT api.test:443\n");
    lab_expect("api.test POST /v1/chat/completions\n", "cat $LAB/hits");
    expect_decisions("");
}
