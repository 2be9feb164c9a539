#include "agent/mcp/client.h"
#include "common/fd.h"
#include "tests/models/rig.h"

TestSuite(mcp, .init = lab_enter, .fini = lab_leave);

#define SERVER "exec \"$SOURCE/tests/models/mcp_server.py\" "

struct result {
    char *text;
    bool failed;
};

static struct mcp_client *client;
static unsigned changes;
static char *failure;
static bool close_on_result;

static void on_change(UNUSED void *context, const char *why)
{
    changes++;
    failure = text_copy(why);
}

static void on_result(void *context, const char *text, UNUSED const cJSON *images, bool failed)
{
    struct result *result = context;

    cr_assert_null(result->text, "a second result");
    *result = (struct result){text_copy(text), failed};
    if (close_on_result)
        mcp_client_close(TAKE(client));
}

static void start(const char *script, uint64_t start_timeout_ms, uint64_t call_timeout_ms)
{
    struct process *server = lab_start("%s", script);

    mcp_client_close(client);
    changes = 0;
    client =
        mcp_client_open(uv_default_loop(),
                        &(struct mcp_client_spec){"docs", fd_take(&server->fds[0]), fd_take(&server->fds[1]),
                                                  start_timeout_ms, call_timeout_ms, on_change});
    rig_run_until(changes > 0);
}

static struct result call(const char *name, const char *arguments)
{
    struct result result = {0};

    mcp_call_start(client, name, parsed(arguments), on_result, &result);
    cr_assert_null(result.text);
    rig_run_until(result.text);
    return result;
}

static struct result echo(const char *arguments)
{
    return call("mcp__docs__echo", arguments);
}

static const char *tool_name(int index)
{
    return json_text(cJSON_GetArrayItem(mcp_client_tools(client), index), "name");
}

Test(mcp, lists_every_page_under_portable_names)
{
    static const char *const manners[] = {SERVER "plain", SERVER "stateless"};

    for (size_t i = 0; i < ARRAY_COUNT(manners); i++) {
        start(manners[i], 0, 0);
        cr_assert_null(failure, "%s", failure);
        cr_assert_eq(cJSON_GetArraySize(mcp_client_tools(client)), 4);
        assert_json(
            at(mcp_client_tools(client), "1"),
            "{'name':'mcp__docs__files_read','description':'d','parameters':{'type':'object','properties':{}}}");
        cr_assert_str_eq(call(tool_name(1), "{}").text, "files.read");
        cr_assert_str_eq(call(tool_name(2), "{}").text, "files_read");
        cr_assert_eq(strlen(tool_name(3)), 64);
        cr_assert_eq(strlen(call(tool_name(3), "{}").text), 128);
        cr_assert(mcp_client_has_tool(client, tool_name(3)) && !mcp_client_has_tool(client, "echo"));
        cr_assert(call("mcp__docs__other", "{}").failed);
    }
    assert_contains(lab_read("mcp-log"), "notifications/initialized");
}

Test(mcp, results)
{
    static const struct {
        const char *reply, *text;
        bool failed;
    } rows[] = {
        {"{'result':{'content':[{'type':'text','text':'no'}],'isError':true}}", "no", true},
        {"{'error':{'code':-32602,'message':'Unknown tool'}}", "Unknown tool", true},
        {"{'result':{'content':[],'structuredContent':{'a':1}}}", "{\"a\":1}", false},
        {"{'result':{'content':[{'type':'image'},{'resource':{'text':'r'}}]}}",
         "[An image is left out: it is not a PNG, JPEG, GIF or WebP image.]\nr", false},
        {"{'result':{'content':[{'type':'text','text':'One row'}],'structuredContent':{'a':1}}}",
         "One row\n{\"a\":1}", false},
        {"{'result':{'resultType':'input_required'}}", "needs input", true},
        {"{'result':7}", "not a tool result", true},
        {"{}", "malformed", true},
    };

    start(SERVER "plain", 0, 0);
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        const struct result result = echo(text_format("{'reply':%s}", rows[i].reply));

        assert_contains(result.text, rows[i].text);
        cr_assert_eq(result.failed, rows[i].failed);
    }

    const char *long_text = echo("{'repeat':250000}").text;

    assert_contains(long_text, "[967232 bytes left out]");
    cr_assert_lt(strlen(long_text), 33000);
}

Test(mcp, data_that_the_text_repeats_is_given_once)
{
    start(SERVER "plain", 0, 0);
    cr_assert_str_eq(
        echo("{'reply':{'result':{'content':[{'text':'{`a`: 1.0}'}],'structuredContent':{'a':1}}}}").text,
        "{\"a\": 1.0}");
}

Test(mcp, an_empty_cursor_is_followed_while_it_brings_more)
{
    start(SERVER "blank-cursor", 0, 0);
    cr_assert_null(failure, "%s", failure);
    cr_assert_str_eq(tool_name(1), "mcp__docs__second");
}

Test(mcp, a_reply_of_countless_values_fails_only_its_call)
{
    start(SERVER "plain", 0, 0);
    assert_contains(echo("{'values':1000000}").text, "past the limit of 250,000 JSON values");
    assert_contains(echo("{'values':1000}").text, "[0,0,");
}

Test(mcp, answers_the_server_and_skips_its_chatter)
{
    start(SERVER "plain", 0, 0);
    cr_assert_str_eq(
        echo("{'ask':['ping','roots/list'],'print':'starting up\\n[]\\n{`jsonrpc`:`2.0`,`id`:99}\\r\\n'}")
            .text,
        "echo");
    echo("{}");
    assert_contains(lab_read("mcp-log"), "{\"id\":\"ping\",\"result\":{}");
    assert_contains(lab_read("mcp-log"), "{\"id\":\"roots/list\",\"error\":{\"code\":-32601");
}

Test(mcp, follows_a_changed_list)
{
    start(SERVER "plain", 0, 0);
    echo("{'add':'new'}");
    rig_run_until(changes == 2);
    cr_assert_str_eq(tool_name(4), "mcp__docs__new");
}

Test(mcp, cancelling_tells_the_server_and_drops_a_late_result)
{
    struct result late = {0};

    start(SERVER "plain", 0, 0);
    mcp_call_cancel(mcp_call_start(client, "mcp__docs__echo", parsed("{}"), on_result, &late));
    cr_assert_str_eq(echo("{}").text, "echo");
    cr_assert_null(late.text);
    assert_contains(lab_read("mcp-log"), "notifications/cancelled");
    close_on_result = true;
    cr_assert_str_eq(echo("{'add':'new'}").text, "echo");
}

Test(mcp, a_call_meets_its_deadline)
{
    start(SERVER "plain", 0, 1000);
    assert_contains(echo("{'hang':1}").text, "no result in 1 s");
    rig_run_until(strstr(lab_read("mcp-log"), "notifications/cancelled"));
}

Test(mcp, a_server_that_breaks_fails_its_calls)
{
    static const char *const rows[][2] = {
        {"{'exit':1}", "it has ended"},
        {"{'hang':1,'print':'nonsense\\n','times':200000}", "not JSON-RPC"},
        {"{'hang':1,'print':'x','times':17000000}", "16 MiB"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        start(SERVER "plain", 0, 0);
        assert_contains(echo(rows[i][0]).text, rows[i][1]);
        assert_contains(failure, rows[i][1]);
        cr_assert(echo("{}").failed && changes == 2 && !mcp_client_tools(client)->child);
    }
}

Test(mcp, a_server_that_never_gets_ready_is_given_up)
{
    start("exit 1", 0, 0);
    assert_contains(failure, "the MCP server docs");
    start(SERVER "refusing", 0, 0);
    assert_contains(failure, "neither 2025-11-25 nor 2026-07-28: Method not found");
    start(SERVER "silent", 200, 0);
    assert_contains(failure, "in time");
    start(SERVER "endless", 500, 0);
    cr_assert(failure);
}
