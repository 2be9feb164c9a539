#include <signal.h>

#include "tests/tools/client.h"

TestSuite(mcp, .init = lab_enter, .fini = lab_leave);

static int64_t next_error(void)
{
    return json_integer(json_get(mcp_next(), "error"), "code", 0);
}

static cJSON *next_question(void)
{
    cJSON *question = mcp_next();

    cr_assert(text_equal(json_text(question, "method"), "elicitation/create"), "%s", json_print(question));
    return question;
}

static void answer(const cJSON *question, const char *result)
{
    mcp_send("{'jsonrpc':'2.0','id':%s,'result':%s}", json_print(json_get(question, "id")), result);
}

Test(mcp, lives_on_after_malformed_messages)
{
    mcp_start("", "{}");
    mcp_send("{not json");
    cr_assert_eq(next_error(), -32700);
    mcp_send("7");
    cr_assert_eq(next_error(), -32600);
    mcp_send("{'jsonrpc':'2.0','id':1,'method':'server/discover'}");
    cr_assert_eq(next_error(), -32601);
    mcp_call(2, "no_such_tool", "{}");
    cr_assert_eq(next_error(), -32602);
    mcp_send("{'jsonrpc':'2.0','id':3,'method':'tools/list'}");
    cr_assert_eq(cJSON_GetArraySize(json_get(json_get(mcp_next(), "result"), "tools")), 9);
    cr_assert_eq(process_finish(mcp).status, 0);
}

Test(mcp, runs_calls_at_once_with_progress_and_cancels_one)
{
    mcp_start("", "{}");
    mcp_send("{'jsonrpc':'2.0','id':'slow','method':'tools/call','params':{'name':'shell',"
             "'arguments':{'command':'sleep 102'},'_meta':{'progressToken':'t'}}}");
    cr_assert_str_eq(json_text(json_get(mcp_next(), "params"), "progressToken"), "t");
    mcp_call(2, "shell", "{'command':'true'}");
    while (json_integer(mcp_next(), "id", 0) != 2)
        continue;
    lab_must("pgrep -fx 'sleep 102'");
    mcp_send("{'jsonrpc':'2.0','method':'notifications/cancelled','params':{'requestId':'slow'}}");
    assert_eventually(lab_sh("pgrep -fx 'sleep 102'").status != 0);
    assert_lacks(process_finish(mcp).out, "\"id\":\"slow\"");
}

Test(mcp, only_a_clear_allow_from_the_client_allows)
{
    static const struct {
        const char *result, *outcome;
    } cases[] = {
        {"{'action':'decline'}", "denied"},
        {"{'action':'cancel'}", "unavailable"},
        {"{'action':'accept'}", "unavailable"},
        {"{'action':'accept','content':{'decision':'allow','scope':'for ever'}}", "unavailable"},
        {"{'action':'accept','content':{'decision':'deny'}}", "denied"},
        {"{'action':'accept','content':{'decision':'allow'}}", "allowed"},
    };

    lab_start_hosts();
    mcp_start("", "{'elicitation':{}}");
    for (int i = 0; i < (int)ARRAY_COUNT(cases); i++) {
        cr_assert_str_empty(lab_read(lab_path("connections")));
        mcp_call(1, "fetch", "{'url':'http://other.test/hello'}");

        const cJSON *question = next_question();

        assert_contains(json_text(json_get(question, "params"), "message"), "other.test");
        answer(question, cases[i].result);
        cr_assert_eq(mcp_result(1).failed, !text_equal(cases[i].outcome, "allowed"));
        cr_assert_str_eq(json_text(cJSON_GetArrayItem(lab_audit("ask.close"), i), "outcome"),
                         cases[i].outcome);
    }
}

Test(mcp, an_ask_that_is_settled_elsewhere_is_withdrawn)
{
    mcp_start("", "{'elicitation':{'form':{}}}");
    mcp_call(1, "fetch", "{'url':'http://other.test/hello'}");
    next_question();
    lab_must("postern approvals deny %s", json_text(lab_audit_one("ask.open"), "ask"));
    cr_assert_str_eq(json_text(mcp_next(), "method"), "notifications/cancelled");
    cr_assert(mcp_result(1).failed);
}

Test(mcp, a_client_that_goes_away_clears_its_asks)
{
    mcp_start("", "{'elicitation':{}}");
    mcp_call(1, "shell", "{'command':'curl other.test'}");
    next_question();
    cr_assert_eq(process_finish(mcp).status, 0);
    cr_assert_str_neq(json_text(lab_audit_one("ask.close"), "outcome"), "allowed");
    lab_audit_one("session.end");
    assert_eventually(lab_sh("pgrep -x curl").status != 0);
}

Test(mcp, without_elicitation_an_unlisted_host_is_refused_at_once)
{
    assert_contains(tool_fails("shell", "{'command':'curl -fs other.test'}"), "refused other.test:80");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("ask.open")), 0);
    kill(mcp->pid, SIGTERM);
    process_finish(mcp);
    lab_audit_one("session.end");
}

Test(mcp, a_granted_path_holds_for_later_calls)
{
    const char *read = text_format("{'path':'%s/data/set'}", lab.home);

    lab_must("mkdir ~/data && echo rows >~/data/set && ln -s ~/data innocent");
    mcp_start("", "{'elicitation':{}}");
    tool_fails("read_file", read);
    assert_contains(tool_fails("request_permissions", "{'reason':'r','read':['~']}"), "home");
    assert_contains(tool_fails("request_permissions", "{'reason':'r','write':['.git/config']}"),
                    "in the workspace");
    mcp_call(1, "request_permissions", "{'reason':'the data set','read':['innocent']}");

    const cJSON *question = next_question();

    assert_contains(json_text(json_get(question, "params"), "message"), text_format("%s/data", lab.home));
    answer(question, "{'action':'accept','content':{'decision':'allow'}}");
    cr_assert_not(mcp_result(1).failed);
    cr_assert_str_eq(tool_ok("read_file", read), "rows\n");
    tool_fails("write_file", text_format("{'path':'%s/data/set','content':''}", lab.home));
    lab_must("rm -r ~/data");
    assert_contains(tool_ok("shell", "{'command':'true'}"), "a granted path was left out");
}
