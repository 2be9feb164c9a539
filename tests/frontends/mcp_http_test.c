/* MCP servers over streamable HTTP, which are reached through the proxy. */
#include "tests/frontends/common.h"

static void enter(void)
{
    lab_enter();
    lab_start_hosts();
    cr_assert(process_line(lab_start("exec $SOURCE/tests/frontends/mcp_http_server.py 8123")));
}

TestSuite(mcp_http, .init = enter, .fini = lab_leave);

#define ALLOWED "--allow-private docs.private.test:8123"

static void name_server(const char *path, const char *token)
{
    write_user_policy(
        text_format("{'agent': {'mcp_servers': {'docs': {'url': 'http://docs.private.test:8123%s',"
                    " 'headers': {'Authorization': 'Bearer %s'}}}}}",
                    path, token));
}

Test(mcp_http, a_session_outlasts_a_broken_stream_a_failure_and_its_own_expiry)
{
    name_server("/mcp", "token-marker");
    model_server_start(
        "[{'round': n, 'calls': [call('mcp__docs__act', how=how)]}"
        " for n, how in enumerate(['break off', 'fail', 'expire', 'more'])] + [{'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent " ALLOWED " %s go", model_flags("chat"));
    assert_contains(model_heard_last(), "did break off in session 1");
    assert_contains(model_heard_last(), "HTTP 500: Broken.");
    assert_contains(model_heard_last(), "did more in session 3");
    assert_text(lab_audit("net.decision")->child, "environment", "mcp.docs");
    assert_lacks(json_print(lab_audit(NULL)), "token-marker");
    assert_model_content();
}

Test(mcp_http, a_server_without_a_handshake_gets_its_headers_and_its_query_stays_private)
{
    name_server("/stateless?k=query-marker", "token-marker");
    model_server_start("[{'round': 0, 'calls': [call('mcp__docs__act', how=how) for how in ('it', 'a\\nb')]},"
                       " {'last': ['did it', 'did =?base64?YQpi?='], 'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent " ALLOWED " %s go", model_flags("chat"));
    assert_contains(json_print(lab_audit("call.start")), "/stateless");
    assert_lacks(json_print(lab_audit(NULL)), "query-marker");
}

Test(mcp_http, a_refused_host_or_token_is_named_and_the_turn_goes_on)
{
    name_server("/mcp/", "wrong");
    model_server_start("[{'text': 'Done.'}]");

    const struct outcome unlisted = lab_sh("postern agent --ask never %s go", model_flags("chat"));
    const struct outcome unknown = lab_sh("postern agent " ALLOWED " %s go", model_flags("chat"));

    cr_assert(unlisted.status == 0 && unknown.status == 0);
    assert_contains(unlisted.err, "refused docs.private.test:8123");
    assert_contains(unknown.err, "HTTP 401: Not so.");
}
