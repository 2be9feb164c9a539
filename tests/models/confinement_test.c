/* The built program: how the agent's process reaches its model, and what it and its commands can't see. */
#include <arpa/inet.h>
#include <errno.h>

#include "agent/model/client.h"
#include "tests/models/rig.h"

TestSuite(confinement, .init = lab_enter, .fini = lab_leave);
TestSuite(confinement_as_root, .init = lab_enter_as_root, .fini = lab_leave);
TestSuite(endpoint, .init = lab_enter, .fini = lab_leave);

/* Prints the key wherever a process that it can see holds it, and whether the endpoint answers. */
static void write_search(void)
{
    lab_write("search", text_format("cat /proc/*/environ /proc/*/cmdline 2>/dev/null | tr '\\0' '\\n' |\n"
                                    "    grep -e 'sk-tes[t]' -e \"$(echo %s | cut -d/ -f3)\"\n"
                                    "curl -s -o /dev/null -w 'direct %%{http_code}\\n' --noproxy '*' %s\n"
                                    "curl -s -o /dev/null -w 'proxied %%{http_code}\\n' --noproxy '' %s\n",
                                    model_server_url(), model_server_url(), model_server_url()));
}

static void commands_see_neither_key_nor_endpoint(void)
{
    lab_setenv("OPENAI_API_KEY", TEST_KEY);
    lab_setenv("OPENAI_BASE_URL",
               model_server_start(
                   "[{'round': 0, 'calls': [{'name': 'shell', 'arguments': {'command': 'sh search'}}]},"
                   " {'text': 'Done.'}]"));
    write_search();

    const char *outside = lab_must("sh search");

    assert_contains(outside, TEST_KEY);
    assert_contains(outside, model_server_url());
    assert_contains(outside, "direct 501");
    lab_expect("Done.\n", "postern agent --model m --base-url %s Look", model_server_url());

    const char *inside = json_text(json_get(model_seen(1), "messages")->child->prev, "text");

    assert_json(at(model_seen(0), "headers/authorization"), "'Bearer " TEST_KEY "'");
    assert_contains(inside, "direct 000");
    assert_contains(inside, "proxied 403");
    assert_lacks(inside, TEST_KEY);
    assert_lacks(inside, model_server_url());
    cr_assert_eq(lab_sh("grep -r %s %s", TEST_KEY, lab.state).status, 1);
}

Test(confinement, commands_see_neither_key_nor_endpoint)
{
    commands_see_neither_key_nor_endpoint();
}

Test(confinement_as_root, commands_see_neither_key_nor_endpoint)
{
    commands_see_neither_key_nor_endpoint();
}

static void assert_agent_is_confined(const char *workspace)
{
    model_server_start("[{'text': 'Done.', 'until': 'seen'}]");

    struct process *agent = lab_start("OPENAI_API_KEY=" TEST_KEY " exec postern agent -C %s %s Wait",
                                      workspace, model_flags("chat"));

    assert_eventually(model_count("held") == 1);

    const char *process = text_format("/proc/%ld", strtol(lab_must("pgrep -x postern-agent"), NULL, 10));
    const char *list =
        "find %s/ \\( -name proc -o -name usr -o -name sys \\) -prune -o -name '*.jsonl' -print; ls %s%s/README";
    const char *outside = lab_root_sh(list, lab.home, "", workspace).out;
    const char *root = text_format("%s/root", process),
               *inside = lab_root_sh(list, root, root, workspace).out;

    assert_contains(outside, "audit.jsonl");
    assert_contains(outside, "README");
    assert_contains(inside, "journal.jsonl");
    assert_lacks(inside, "audit.jsonl");
    assert_lacks(inside, "README");
    assert_lacks(lab_root_sh("ls -l %s/fd/ %s/cwd", process, process).out, "audit.jsonl");

    const struct outcome words = lab_root_sh("cat %s/environ %s/cmdline | tr '\\0' ' '", process, process);

    assert_contains(words.out, "postern-agent");
    assert_lacks(words.out, TEST_KEY);
    cr_assert_str_neq(lab_root_sh("readlink %s/ns/net", process).out, lab_must("readlink /proc/self/ns/net"));
    cr_assert_str_neq(lab_must("grep Seccomp_filters %s/status", process), /* It has pinned its sockets. */
                      lab_must("postern run -- grep Seccomp_filters /proc/self/status"));
    model_release("seen");
    cr_assert_str_eq(process_finish(agent).out, "Done.\n");
}

Test(confinement, the_agent_sees_neither_workspace_nor_audit_log)
{
    assert_agent_is_confined(lab.workspace);
}

Test(confinement_as_root, the_agent_sees_neither_workspace_nor_audit_log)
{
    assert_agent_is_confined(lab.workspace);
}

Test(confinement, nor_a_workspace_in_a_system_folder)
{
    cr_assert_eq(lab_root_sh("mount -t tmpfs -o mode=1777 lab /usr/src").status, 0);
    lab_must("git clone -q . /usr/src/work");
    assert_agent_is_confined("/usr/src/work");
}

static int listen_anywhere(struct sockaddr_in *ret_address)
{
    const int listener = socket(AF_INET, SOCK_STREAM, 0);

    *ret_address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    cr_assert(bind(listener, (struct sockaddr *)ret_address, sizeof *ret_address) == 0 &&
              listen(listener, 8) == 0);
    cr_assert_eq(getsockname(listener, (struct sockaddr *)ret_address, &(socklen_t){sizeof *ret_address}), 0);
    return listener;
}

/* Tries to point a connected socket at another port, and returns the port that it leads to afterwards. */
static in_port_t port_after_turning(int connection, const struct sockaddr_in *elsewhere)
{
    struct sockaddr_in peer = {0};

    cr_assert_eq(connect(connection, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)), 0);
    cr_assert_eq(connect(connection, (const struct sockaddr *)elsewhere, sizeof *elsewhere), 0);
    cr_assert_eq(getpeername(connection, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}), 0);
    return peer.sin_port;
}

Test(confinement, a_socket_to_the_model_leads_nowhere_else)
{
    struct sockaddr_in model, other;
    int connections[2];
    struct error err;

    lab_join_network();
    listen_anywhere(&model);
    listen_anywhere(&other);
    for (int i = 0; i < 2; i++) {
        connections[i] = socket(AF_INET, SOCK_STREAM, 0);
        cr_assert_eq(connect(connections[i], (struct sockaddr *)&model, sizeof model), 0);
    }
    cr_assert_eq(port_after_turning(connections[0], &other), other.sin_port);
    cr_assert_eq(model_pin_sockets(&err), 0, "%s", err.text);
    cr_assert_eq(port_after_turning(connections[1], &other), model.sin_port);
    cr_assert(sendto(connections[1], "x", 1, MSG_FASTOPEN, (struct sockaddr *)&other, sizeof other) < 0 &&
              errno == EPERM);
    cr_assert(listen(connections[1], 1) < 0 && errno == EPERM);
}

Test(endpoint, an_unreachable_model_is_one_clear_message)
{
    const struct outcome outcome = lab_sh("postern agent --model m --base-url http://127.0.0.1:1/v1 Hello");
    const char *message = strstr(outcome.err, "the model at http://127.0.0.1:1/v1 can't be reached");

    assert_status(outcome, 1);
    cr_assert_str_empty(outcome.out);
    assert_contains(message, "Connection refused");
    assert_lacks(message + 1, "the model at");
}

Test(endpoint, bad_settings_are_bad_usage)
{
    struct outcome outcome = lab_sh("postern agent Hello");

    assert_status(outcome, 2);
    assert_contains(outcome.err, "--model");
    outcome = lab_sh("postern agent --model m Hello");
    assert_status(outcome, 2);
    assert_contains(outcome.err, "OPENAI_API_KEY");
}

Test(endpoint, the_provider_follows_from_the_key)
{
    const char *url =
        model_server_start("[{'api': 'responses', 'text': 'o'}, {'api': 'anthropic', 'text': 'a'}]");

    lab_expect("o\n", "OPENAI_API_KEY=k OPENAI_BASE_URL=%s postern agent --model m Hello", url);
    lab_expect("a\n", "ANTHROPIC_API_KEY=k ANTHROPIC_BASE_URL=%s postern agent --model m Hello", url);
}

Test(endpoint, tls_is_verified_against_ssl_cert_file)
{
    lab_must(
        "cd \"$LAB\" && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=model "
        "-addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem && cat key.pem cert.pem >model.pem");

    const char *by_address = model_server_start("[{'text': 'Done.'}]");
    const char *by_name = text_format("https://localhost%s", strrchr(by_address, ':'));
    struct outcome outcome = lab_sh("postern agent --model m --base-url %s Hello", by_name);

    assert_status(outcome, 1);
    assert_contains(outcome.err, "certificate");
    lab_setenv("SSL_CERT_FILE", lab_path("cert.pem"));
    outcome = lab_sh("postern agent --model m --base-url %s Hello", by_address);
    assert_status(outcome, 1);
    assert_contains(outcome.err, "127.0.0.1");
    cr_assert_eq(model_count("request"), 0);
    lab_expect("Done.\n", "postern agent --model m --base-url %s Hello", by_name);
    model_server_start("[{'text': ['x' * 100000] * 9}]"); /* Many TLS records at once. */
    lab_expect("900001\n", "postern agent --model m --base-url %s Hello 2>/dev/null | wc -c", by_name);
}

Test(endpoint, is_reached_through_the_upstream_proxy)
{
    const char *port = strrchr(model_server_start("[{'text': 'Done.'}]"), ':');

    lab_start_hosts();
    lab_write("proxy.conf", "Port 3128\nListen 127.0.0.1\nBasicAuth me secret\nLogLevel Connect\n");
    lab_start("exec tinyproxy -d -c proxy.conf >\"$LAB/proxy-log\" 2>&1");
    assert_eventually(lab_sh("curl -s http://127.0.0.1:3128/").status == 0);

    const struct outcome outcome = lab_sh(
        "OPENAI_API_KEY=" TEST_KEY " http_proxy=http://me:secret@127.0.0.1:3128 "
        "postern agent --api-key-env OPENAI_API_KEY --model m --base-url http://model.private.test%s Hello",
        port);

    cr_assert_str_eq(outcome.out, "Done.\n", "%s", outcome.err);
    assert_contains(lab_read(lab_path("proxy-log")), "CONNECT model.private.test");
    assert_contains(outcome.err, "OPENAI_API_KEY is not sent"); /* The URL is plain HTTP, and not loopback. */
    cr_assert_null(at(model_seen(0), "headers/authorization"));
}
