/* Other makers' programs, with Postern under them. `make peers` installs them. */
#include "tests/support/model_server.h"

#define PEERS "$(realpath $SOURCE/build/peers/node_modules)"

TestSuite(peers, .init = lab_enter, .fini = lab_leave);

static void need(const char *package)
{
    if (!lab_exists(text_format("%s/build/peers/node_modules/%s", lab.source, package)))
        cr_skip_test("%s is not installed; `make peers` installs it", package);
}

Test(peers, the_official_mcp_client_lists_calls_cancels_and_answers)
{
    need("@modelcontextprotocol/sdk");
    lab_start_hosts();
    lab_must("NODE_PATH=" PEERS " node $SOURCE/tests/peers/sdk_client.js");
    cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "by"), "user");
    lab_audit_one("session.end");
}

static void start_server(const char *script)
{
    lab_start_hosts();
    cr_assert(process_line(lab_start("NODE_PATH=" PEERS " exec node $SOURCE/tests/peers/%s 8123", script)));
    model_server_start("[{'round': 0, 'calls': [call('mcp__sums__add', a=40, b=2)]},"
                       " {'last': '{\"sum\":42}', 'text': 'Done.'}]");
}

static void expect_sum_from(const char *path)
{
    lab_write(
        lab_path("policy.json"),
        text_format("{\"agent\": {\"mcp_servers\": {\"sums\": {\"url\": \"http://a.private.test:8123%s\"}}}}",
                    path));
    lab_expect("Done.\n", "postern agent --policy $LAB/policy.json --allow-private a.private.test:8123 %s go",
               model_flags("responses"));
}

Test(peers, the_official_mcp_server_is_called_over_http)
{
    need("@modelcontextprotocol/sdk");
    start_server("sdk_server.js");
    expect_sum_from("/");
    expect_sum_from("/json");
}

Test(peers, the_official_mcp_server_is_called_without_a_handshake)
{
    need("@modelcontextprotocol/node");
    start_server("sdk_stateless_server.js");
    expect_sum_from("/");
}

Test(peers, codex_completes_a_tool_call_under_postern_run)
{
    need("@openai/codex");

    const char *url = model_server_start(
        "[{'round': 0, 'calls': [{'name': 'exec_command', 'arguments':"
        "   {'cmd': 'echo made >by-codex; cat ~/secret; curl -s denied.test; echo $((6 * 7))'}}]},"
        " {'last': '42', 'lacks': 'marker', 'text': 'All done.'}]");
    const long port = strtol(strrchr(url, ':') + 1, NULL, 10);

    lab_must("echo marker >~/secret");

    const struct outcome outcome = lab_sh(
        "postern run --ask never --read " PEERS " --host-port %ld -- " PEERS "/.bin/codex exec"
        " --dangerously-bypass-approvals-and-sandbox --model test-model -c model_provider=lab"
        " -c 'model_providers.lab={name=\"lab\",base_url=\"%s\",wire_api=\"responses\"}'"
        " --disable plugins --disable multi_agent -c web_search=disabled"
        " -c check_for_update_on_startup=false -c analytics.enabled=false -c feedback.enabled=false"
        " -c 'otel={exporter=\"none\",trace_exporter=\"none\",metrics_exporter=\"none\"}' 'Make a file' </dev/null",
        port, url);

    assert_status(outcome, 0);
    assert_contains(outcome.out, "All done.");
    assert_contains(outcome.err, "refused denied.test:80");
    cr_assert_str_eq(lab_read("by-codex"), "made\n");
}
