/* Inspected hosts: methods, paths and credentials. */
#include "tests/network/world.h"

#define RUN "postern run --policy $LAB/policy.json -- "
#define READ_ONLY_API \
    "{\"network\": {\"allow\": [\"*.test:*\", {\"host\": \"api.test:*\", \"methods\": [\"GET\"]," \
    "\"paths\": [\"/hello\", \"/echo/**\", \"/git/**\"]}]}, \"credentials\": [{\"env\": \"TOKEN\", \"hosts\": [\"api.test:*\"]}]}"
#define API_WITH_TOKEN \
    "{\"network\": {\"allow\": [\"*.test:*\"]}, \"credentials\": [{\"env\": \"TOKEN\", \"hosts\": [\"api.test:*\"]}]}"

static void enter(void)
{
    world_enter();
    lab_setenv("SSL_CERT_FILE", lab_path("ca.pem"));
    lab_setenv("TOKEN", "real-secret");
    lab_write(lab_path("policy.json"), READ_ONLY_API);
}

TestSuite(inspection, .init = enter, .fini = lab_leave);

Test(inspection, methods_and_paths_hold_on_every_route)
{
    lab_write("try",
              "#!/bin/sh\nfor way; do\n"
              "curl -s --path-as-is -w '%{http_code} ' -o /dev/null $way/hello -o /dev/null $way/bytes/1\n"
              "curl -s -w '%{http_code}\\n' -o /dev/null -d x $way/echo\ndone\n");
    lab_expect(
        "200 403 403\n200 403 403\n200 403 403\n200 403 403\n200 403 403\n200 200 200\n", RUN
        "sh -c './try https://api.test http://api.test; no_proxy=* ./try https://api.test http://api.test;"
        "https_proxy=socks5h://${http_proxy#*//} ./try https://api.test; ./try https://other.test'");
    lab_expect("api.test GET /hello\n", "grep api.test $LAB/hits | sort -u");
}

Test(inspection, the_path_that_is_matched_is_the_one_sent_and_logged)
{
    const struct outcome outcome = lab_sh(
        RUN
        "curl -s --path-as-is 'https://api.test/bytes/..//%%68ello?key=1' https://api.test/echo/%%2e%%2e/bytes/1");

    assert_contains(outcome.out, "hello\nPostern refused GET api.test:443/bytes/1: ");
    assert_contains(outcome.err, "refused GET api.test:443/bytes/1");
    lab_expect("api.test GET /hello?key=1\n", "cat $LAB/hits");
    expect_decisions("api.test:443 connect allow rule\napi.test:443 connect allow rule GET /hello\n"
                     "api.test:443 connect deny rule GET /bytes/1\n");
}

Test(inspection, only_http_with_a_matching_host_passes)
{
    world_start_servers();
    lab_write(lab_path("policy.json"), API_WITH_TOKEN);
    assert_text(
        run_python(
            "--policy $LAB/policy.json",
            "import ssl\n"
            "def secure():\n"
            "    return ssl.create_default_context().wrap_socket(tunnel('connect', 'api.test', 8444),\n"
            "                                                    server_hostname='api.test')\n"
            "print([ask(secure(), request + '\\r\\n\\r\\n')[0] for request in (\n"
            "    'GET /digest HTTP/1.1\\r\\nHost: API.test.:8444', 'GET /digest HTTP/1.1\\r\\nHost: other.test',\n"
            "    'GET /digest HTTP/1.0', 'GET https://other.test/digest HTTP/1.1\\r\\nHost: api.test',\n"
            "    'SSH-2.0-client', 'PRI * HTTP/2.0\\r\\n\\r\\nSM',\n"
            "    'GET /socket HTTP/1.1\\r\\nHost: api.test\\r\\nConnection: Upgrade\\r\\nUpgrade: h2c')])")
            .out,
        "[200, 403, 403, 400, 400, 400, 404]\n");
}

Test(inspection, streams_and_websockets_pass_through)
{
    world_start_servers();
    lab_write(lab_path("policy.json"), API_WITH_TOKEN);
    assert_text(
        run_python(
            "--policy $LAB/policy.json",
            "import hashlib, http.client\n"
            "def send(*request, **more):\n"
            "    connection = http.client.HTTPSConnection('api.test', 8444)\n"
            "    connection.request(*request, **more)\n"
            "    return connection\n"
            "events = send('GET', '/events').getresponse()\n"
            "print(events.readline())\n"
            "send('GET', '/release').getresponse()\n"
            "print(events.read())\n"
            "data = os.urandom(8 << 20)\n"
            "for body in (data, iter([data, b''])):\n"
            "    print(send('PUT', '/digest', body).getresponse().read().decode() == hashlib.sha256(data).hexdigest())\n"
            "peer = send('GET', '/socket', headers={'Connection': 'Upgrade', 'Upgrade': 'websocket'}).sock\n"
            "read_until(peer, b'welcome\\n')\n"
            "peer.sendall(b'frame\\n')\n"
            "print(read_until(peer, b'\\n'))")
            .out,
        "b'data: 1\\n'\nb'\\ndata: 2\\n\\n'\nTrue\nTrue\nb'frame\\n'\n");
    lab_expect("30000000\n", RUN "sh -c 'curl -sS https://api.test/bytes/30000000 | wc -c'");
}

Test(inspection, python_node_and_java_trust_the_authority_with_no_set_up)
{
    lab_write("Get.java", "public class Get { public static void main(String[] words) throws Exception {\n"
                          "new java.net.URL(words[0]).openStream().transferTo(System.out); } }\n");
    lab_write(
        "get.js",
        "fetch(process.argv[2]).then(reply => reply.text()).then(text => process.stdout.write(text))\n");
    lab_write(
        "get.py",
        "import sys, urllib.request\nprint(urllib.request.urlopen(sys.argv[1]).read().decode(), end='')\n");
    lab_expect(
        "hello\nhello\nhello\nhello\n",
        RUN "sh -ec 'for run in \"python3 get.py\" \"node get.js\" \"java Get.java\" \"env -i curl -sS\"; do "
            "$run https://api.test/hello; done'");
    assert_contains(lab_sh(RUN "curl -sv https://api.test/hello").err,
                    "issuer: CN=Postern session authority");
    assert_contains(lab_sh(RUN "curl -sv https://other.test/hello").err, "issuer: CN=lab");
}

Test(inspection, a_server_whose_certificate_fails_gets_nothing)
{
    lab_write(lab_path("policy.json"),
              "{\"network\": {\"allow\": [{\"host\": \"*.test\", \"methods\": [\"GET\"]}]}}");

    const char *misnamed = lab_must(RUN "curl -si https://stranger.test/hello");

    assert_contains(misnamed, "502 Bad Gateway");
    assert_contains(misnamed, "its certificate can't be trusted: hostname mismatch");
    assert_contains(lab_must("unset SSL_CERT_FILE; " RUN "curl -s https://api.test/hello"),
                    "self-signed certificate");
    lab_expect("", "cat $LAB/hits");
}

Test(inspection, a_credential_goes_only_to_its_hosts_and_only_over_tls)
{
    lab_write(lab_path("policy.json"), API_WITH_TOKEN);
    lab_write("send", "#!/bin/sh\ncurl -sSL -H \"X-Key: a $TOKEN z\" -d \"$TOKEN\" \"$1?$TOKEN\"\n");

    const char *own = lab_must(RUN "./send https://api.test/echo");

    assert_contains(own, "/echo?postern-placeholder-");
    assert_contains(own, "\"body\": \"postern-placeholder-");

    const char *others[] = {"https://other.test:8444/key", "http://api.test:8081/key",
                            "https://api.test/redirect/https://other.test:8444/key"};

    world_start_servers();
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        lab_must(RUN "./send %s", others[i]);

    lab_write("trace",
              "#!/bin/sh\ncurl -sS -H \"X-Key: $TOKEN\" -H 'X-HTTP-Method-Override: trace' \"$1\"\n");
    lab_must(RUN "./trace https://api.test:8444/key");
    lab_expect("4\n", "grep -c postern-placeholder- $LAB/keys");
    lab_must(RUN "./send https://api.test:8444/key");
    lab_expect("a real-secret z\n", "grep real $LAB/keys");

    const char *seen =
        lab_must("postern run --policy $LAB/policy.json --env TOKEN -- sh -c "
                 "'env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /run/postern/trust/* | tr -d \\\\0'");

    assert_contains(seen, "TOKEN=postern-placeholder-");
    assert_lacks(seen, "real-secret");
    assert_lacks(seen, "PRIVATE KEY");
    cr_assert_eq(lab_sh("grep -rE 'real-secret|PRIVATE KEY' %s", lab.state).status, 1);
}

Test(inspection, a_credential_that_a_response_head_repeats_is_a_placeholder_again)
{
    world_start_servers();
    lab_write(lab_path("policy.json"), API_WITH_TOKEN);
    lab_write("try", "#!/bin/sh -e\n"
                     "curl -sSi -H \"Origin: a $TOKEN z\" -u me:$TOKEN https://api.test:8444/mirror >head\n"
                     "grep -c \"X-Origin: a $TOKEN z\" head\n"
                     "grep -cF \"X-Authorization: Basic $(printf me:$TOKEN | base64 -w0)\" head\n");
    lab_expect("1\n1\n", RUN "./try");
}

Test(inspection, a_method_that_a_header_names_must_pass_too)
{
    lab_write(lab_path("policy.json"),
              "{\"network\": {\"allow\": [{\"host\": \"api.test\", \"methods\": [\"POST\", \"PATCH\"]}]}}");
    lab_write("try",
              "#!/bin/sh\nfor header; do\n"
              "curl -s -w '%{http_code} ' -o /dev/null -d x -H \"$header\" https://api.test/hello\ndone\n");

    const struct outcome outcome = lab_sh(RUN "./try 'X-HTTP-Method-Override: PATCH' 'X-HTTP-Method: PUT' "
                                              "'x-http-method-override: delete' 'X-Method-Override: DELETE'");

    assert_text(outcome.out, "200 403 403 403 ");
    assert_contains(outcome.err, "refused PUT api.test:443/hello");
    lab_expect("api.test POST /hello\n", "cat $LAB/hits");
}

Test(inspection, a_credential_that_is_not_set_stops_the_run)
{
    const struct outcome outcome = lab_sh("unset TOKEN; " RUN "touch ran");

    assert_status(outcome, 125);
    assert_contains(outcome.err, "the credential TOKEN is not set");
    cr_assert_not(lab_exists("ran"));
}

Test(inspection, git_pushes_with_an_injected_token_unless_only_get_is_allowed)
{
    static const char push[] =
        RUN "sh -c 'git push -q https://someone:$TOKEN@api.test:8444/git/repo HEAD:refs/heads/pushed'";

    world_start_servers();
    lab_must("git init -q --bare $LAB/git/repo && head -c 3000000 /dev/urandom >big && git add big && "
             "git -c user.name=a -c user.email=a@example.com commit -qm big");

    const struct outcome refused = lab_sh(push);

    cr_assert_neq(refused.status, 0);
    assert_contains(refused.err, "refused POST api.test:8444/git/repo/git-receive-pack");
    lab_expect("", "git -C $LAB/git/repo branch");
    lab_write(lab_path("policy.json"), API_WITH_TOKEN);
    lab_must(push);
    lab_expect("  pushed\n", "git -C $LAB/git/repo branch");
}

Test(inspection, a_proxy_that_is_started_again_is_trusted_as_before)
{
    struct process *run = lab_start(
        "exec " RUN
        "sh -c 'grep -q BEGIN $SSL_CERT_FILE && echo started; read go; curl -sS https://api.test/hello'");

    assert_text(process_line(run), "started");
    assert_status(lab_root_sh("kill -KILL %d", pid_of("postern-proxy")), 0);
    assert_eventually(pid_of("postern-proxy") == 0);
    process_send(run, "\n");
    assert_text(process_line(run), "hello");
    assert_status(process_finish(run), 0);
}

Test(inspection, nothing_starts_until_a_program_opens_the_bundle)
{
    struct process *run =
        lab_start("exec " RUN "sh -c 'echo started; read go; head -1 $SSL_CERT_FILE; read go'");

    assert_text(process_line(run), "started");
    cr_assert_eq(pid_of("postern-proxy"), 0);
    process_send(run, "\n");
    assert_text(process_line(run), "-----BEGIN CERTIFICATE-----");
    cr_assert_neq(pid_of("postern-proxy"), 0);
    process_finish(run);
}

Test(inspection, a_companys_authority_is_trusted_whichever_variable_names_it_and_its_key_stays_out)
{
    lab_must("cat $LAB/ca.pem >$LAB/company.pem; openssl genpkey -algorithm ed25519 >>$LAB/company.pem");
    lab_write("try", "#!/bin/sh\ncurl -sS https://api.test/hello https://other.test/hello\n"
                     "! grep KEY- $NODE_EXTRA_CA_CERTS\n");
    lab_expect("hello\nhello\n", "unset SSL_CERT_FILE; NODE_EXTRA_CA_CERTS=$LAB/company.pem " RUN "./try");
    lab_expect("hello\nhello\n", "unset SSL_CERT_FILE; REQUESTS_CA_BUNDLE=$LAB/company.pem " RUN "./try");
}

Test(inspection, git_trusts_the_sessions_authority_beside_the_one_that_its_repository_names)
{
    lab_must("git init -q --bare $LAB/www/app.git && git -C $LAB/www/app.git update-server-info &&"
             "git config http.sslCAInfo $PWD/ca.pem && git config --global credential.helper true");
    lab_write(lab_path("policy.json"), "{\"network\": {\"allow\": [\"*.test\"]}}");
    /* This curl is built on OpenSSL, as git is in many distributions. */
    assert_contains(
        lab_must(RUN
                 "sh -ec 'git ls-remote https://api.test/app.git; cp /usr/bin/curl /tmp/git-lfs;"
                 "/tmp/git-lfs -sSv --cacert ca.pem --capath $GIT_SSL_CAPATH https://api.test/hello 2>&1'"),
        "issuer: CN=Postern session authority");
    lab_must(
        "git config --global --rename-section credential credential.https://other.test; unset SSL_CERT_FILE;" RUN
        "git ls-remote https://api.test/app.git");
}

Test(inspection, a_narrow_rule_that_a_session_cannot_enforce_refuses_its_host)
{
    lab_write(lab_path("policy.json"), "{\"network\": {\"allow\": [\"*.test\"]}}");

    struct process *run =
        lab_start("exec " RUN "sh -c 'while read go; do curl -sd x api.test/hello | head -1; done'");

    process_send(run, "\n");
    assert_text(process_line(run), "hello");
    lab_write(lab_path("policy.json"),
              "{\"network\": {\"allow\": [{\"host\": \"api.test\", \"methods\": [\"GET\"]}]}}");
    assert_eventually(lab_audit("policy.change")->child);
    process_send(run, "\n");
    assert_contains(process_line(run), "newer than this session");
    process_finish(run);
}

Test(inspection_as_root, the_sandboxs_other_user_can_read_the_bundle, .init = lab_enter_as_root,
     .fini = lab_leave)
{
    lab_start_hosts();
    lab_write(lab_path("policy.json"), API_WITH_TOKEN);
    for (int i = 0; i < 2; i++)
        assert_contains(
            lab_must("umask 077; TOKEN=real-secret SSL_CERT_FILE=$LAB/ca.pem postern run %s --host-port 8080 "
                     "--policy $LAB/policy.json -- sh -ec 'curl -sS localhost:8080/hello; "
                     "curl -sS -H \"X-Key: $TOKEN\" https://api.test/echo'",
                     i ? "--user nobody" : ""),
            "\"X-Key\": \"postern-placeholder-");
}
