/* `postern acp -- AGENT`, with an agent that does as each test's prompt says. */
#include <signal.h>

#include "tests/acp/editor.h"

#define RUN(script) \
    "['terminal/create',{'command':'" script "'}],['terminal/wait_for_exit',{'terminalId':'$terminal'}]," \
    "['terminal/output',{'terminalId':'$terminal'}]"
#define UPDATE(fields) "['session/update',{'update':{" fields "}},null]"
#define GET "{'sh':'curl -s other.test/hello'}"

TestSuite(relay, .init = lab_enter, .fini = lab_leave);

static int begin(struct editor *editor, const char *steps)
{
    return editor_prompt(editor, double_quoted(text_format("[%s]", steps)));
}

static cJSON *replies(struct editor *editor, int prompt)
{
    return cJSON_Parse(editor_expect_stop(editor, prompt, "end_turn"));
}

static cJSON *act(struct editor *editor, const char *steps)
{
    return replies(editor, begin(editor, steps));
}

static int code_at(const cJSON *results, int index)
{
    return (int)json_integer(cJSON_GetArrayItem(results, index), "code", 0);
}

static void set_policy(const char *policy)
{
    lab_write(text_format("%s/.config/postern/policy.json", lab.home), double_quoted(policy));
}

Test(relay, files_are_read_and_written_in_the_sandbox_and_can_be_undone)
{
    lab_write("notes", "one\ntwo\nthree\nfour");
    lab_must(
        "echo marker >~/secret; ln -s ~/secret link; printf 'caf\\351' >latin; cat link | grep -q marker");

    struct editor *editor = editor_start(PUPPET);
    const cJSON *results = act(
        editor,
        text_format("['fs/read_text_file',{'path':'%1$s/notes'}],"
                    "['fs/read_text_file',{'path':'%1$s/notes','line':2,'limit':2}],"
                    "['fs/write_text_file',{'path':'%1$s/src/new','content':'made'}],"
                    "['fs/read_text_file',{'path':'%2$s/secret'}],['fs/read_text_file',{'path':'%1$s/link'}],"
                    "['fs/write_text_file',{'path':'%2$s/secret','content':'changed'}],"
                    "['fs/write_text_file',{'path':'%1$s/.git/hooks/pre-commit','content':'#!/bin/sh'}],"
                    "['fs/read_text_file',{'path':'%1$s/latin'}],['fs/read_text_file',{}],"
                    "['fs/write_text_file',{'path':'%1$s/notes','content':'a\\u0000b'}]",
                    lab.workspace, lab.home));

    cr_assert_str_eq(text_at(results, "0.content"), "one\ntwo\nthree\nfour");
    cr_assert_str_eq(text_at(results, "1.content"), "two\nthree\n");
    cr_assert_eq(code_at(results, 3), -32002);
    cr_assert_eq(code_at(results, 4), -32002);
    assert_contains(text_at(results, "7.message"), "not UTF-8");
    cr_assert_eq(code_at(results, 8), -32602);
    cr_assert_eq(code_at(results, 9), -32602);
    assert_status(editor_finish(editor), 0);
    assert_lacks(editor->heard.data, "\"method\":\"fs/");
    assert_contains(editor->heard.data, "Postern: quarantined");
    cr_assert_not(lab_exists(".git/hooks/pre-commit"));
    lab_expect("marker\nmade", "cat ~/secret src/new");
    lab_must("postern undo && test ! -e src/new");
}

Test(relay, terminals_run_in_the_sandbox_under_the_command_rules)
{
    set_policy("{'commands':[{'prefix':['rm'],'decision':'deny','reason':'nothing is removed'}]}");
    lab_must("echo marker >~/secret; mkdir sub");

    struct editor *editor = editor_start(PUPPET);
    const cJSON *results = act(
        editor,
        RUN("cat ~/secret; exit 3") ","
                                    "['terminal/create',{'command':'sh','args':['-c','echo $A; basename $PWD; printf \\\\\\\\303\\\\\\\\251x'],"
                                    "  'env':[{'name':'A','value':'a b;'}],'cwd':'sub'}],"
                                    "['terminal/wait_for_exit',{'terminalId':'$terminal'}],['terminal/output',{'terminalId':'$terminal'}],"
                                    "['terminal/create',{'command':'yes \\u00e9 | head -n 100000; printf x','outputByteLimit':6}],"
                                    "['terminal/wait_for_exit',{'terminalId':'$terminal'}],['terminal/output',{'terminalId':'$terminal'}],"
                                    "['terminal/create',{'command':'rm','args':['-r','sub']}],"
                                    "['terminal/create',{'command':'sleep 106'}],['terminal/kill',{'terminalId':'$terminal'}],"
                                    "['terminal/output',{'terminalId':'$terminal'}],['terminal/release',{'terminalId':'$terminal'}],"
                                    "['terminal/output',{'terminalId':'$terminal'}],"
                                    "['terminal/create',{'command':'true','env':[{'name':'A;rm','value':''}]}]");

    cr_assert_eq(json_integer(json_at(results, "1"), "exitCode", 0), 3);
    assert_contains(text_at(results, "2.output"), "No such file");
    cr_assert_str_eq(text_at(results, "5.output"), "a b;\nsub\néx");
    cr_assert_str_eq(text_at(results, "8.output"), "\né\nx");
    cr_assert(cJSON_IsTrue(json_at(results, "8.truncated")));
    assert_contains(text_at(results, "9.message"), "nothing is removed");
    cr_assert_str_eq(text_at(results, "12.exitStatus.signal"), "SIGKILL");
    cr_assert_eq(code_at(results, 14), -32002);
    cr_assert_eq(code_at(results, 15), -32602);
    cr_assert_not(is_running("sleep 106"));
    editor_finish(editor);
    assert_lacks(editor->heard.data, "\"method\":\"terminal/");
    cr_assert(lab_exists("sub"));
}

Test(relay, a_terminal_in_a_tool_call_is_shown_as_its_output)
{
    struct editor *editor = editor_start(PUPPET);

    act(editor,
        "['terminal/create',{'command':'until test -e go; do sleep 0.05; done; echo $((6 * 7))'}]," UPDATE(
            "'sessionUpdate':'tool_call','toolCallId':'c','title':'Sum',"
            "'content':[{'type':'terminal','terminalId':'$terminal'}]"));
    cr_assert_str_eq(text_at(editor_wait_update(editor, "{'title':'Sum'}"), "content.0.type"), "content");
    lab_write("go", "");
    assert_contains(text_at(editor_wait_update(editor, "{'toolCallId':'c'}"), "content.0.content.text"),
                    "42");
    editor_finish(editor);
    assert_lacks(editor->heard.data, "\"type\":\"terminal\"");
}

Test(relay, what_it_does_not_know_never_reaches_the_editor)
{
    struct editor *editor = editor_start(PUPPET);
    const cJSON *results = act(
        editor,
        "['_editor/marker',{}],['mcp/connect',{'acpId':'marker'}],['fs/delete_marker',{}],"
        "['elicitation/create',{'mode':'url','url':'https://marker.test/','message':'Open'}],"
        "['_editor/marker',{},null],{'raw':'not JSON: marker'},"
        "{'raw':'[{\\'jsonrpc\\':\\'2.0\\',\\'method\\':\\'_marker\\'}]'}," UPDATE("'sessionUpdate':'marker'") "," UPDATE(
            "'sessionUpdate':'tool_call','toolCallId':'c','title':'Fine \\ud800','_meta':{'run':'marker'}"));

    for (int i = 0; i < 3; i++)
        cr_assert_eq(code_at(results, i), -32601);
    cr_assert_eq(code_at(results, 3), -32602);
    editor_wait_update(editor, "{'title':'Fine \\ufffd'}");
    editor_finish(editor);
    *strstr(editor->heard.data, "agent_message_chunk") = '\0'; /* The puppet's report quotes the errors. */
    assert_lacks(editor->heard.data, "marker");
}

Test(relay, a_malformed_message_gets_an_error_and_escape_sequences_stay_text)
{
    struct editor *editor = editor_start(PUPPET);

    process_send(editor->process, "{not JSON\n");
    editor_wait(editor, "{'error':{'code':-32700}}");

    const int prompt = begin(
        editor,
        UPDATE(
            "'sessionUpdate':'agent_thought_chunk','content':{'type':'text','text':'\\u001b]52;'}") ","
                                                                                                    "['session/request_permission',{'toolCall':{'toolCallId':'c','title':'x\\nPostern: y'},'options':[]}]");
    const cJSON *ask = editor_wait(editor, AN_ASK);

    cr_assert_str_eq(text_at(editor_wait_update(editor, "{}"), "content.text"), "\\x1b]52;");
    cr_assert_str_eq(text_at(ask, "params.toolCall.title"), "Agent: x\\nPostern: y");
    editor_choose(editor, ask, NULL);
    cr_assert_str_eq(text_at(replies(editor, prompt), "1.outcome.outcome"), "cancelled");
    editor_finish(editor);
}

Test(relay, the_handshake_offers_nothing_that_runs_outside)
{
    lab_setenv("HANDSHAKE",
               double_quoted("{'protocolVersion':1,'agentCapabilities':{'loadSession':true,'nes':{},"
                             "'mcpCapabilities':{'http':true,'acp':true}},'authMethods':["
                             "{'id':'a','name':'A','type':'terminal','env':{'LD_PRELOAD':'marker'}},"
                             "{'id':'b','name':'B','_meta':{'terminal-auth':{'command':'marker'}}}]}"));

    struct editor *editor = editor_launch("exec postern acp --env HANDSHAKE " PUPPET);
    const cJSON *result = editor_call(editor, "initialize",
                                      "{'protocolVersion':2,'clientCapabilities':{'auth':{'terminal':true},"
                                      "'elicitation':{'url':{}},'_meta':{'terminal-auth':true}}}");

    cr_assert_str_eq(
        json_print(result),
        double_quoted("{'protocolVersion':1,'agentCapabilities':{'loadSession':true,'mcpCapabilities':"
                      "{'http':true}},'authMethods':[{'id':'b','name':'B'}]}"));
    assert_contains(lab_read("heard"),
                    double_quoted("{'protocolVersion':1,'clientCapabilities':{'fs':"
                                  "{'readTextFile':true,'writeTextFile':true},'terminal':true}}"));
    editor_finish(editor);

    lab_setenv("HANDSHAKE", "{\"protocolVersion\":2}");
    editor = editor_launch("exec postern acp --env HANDSHAKE " PUPPET);
    assert_contains(text_at(editor_call_fails(editor, "initialize", "{'protocolVersion':2}"), "message"),
                    "version 1");
}

Test(relay, an_ask_is_answered_in_the_editor_and_the_agent_never_hears_of_it)
{
    lab_start_hosts();

    struct editor *editor = editor_start(PUPPET);
    int prompt = begin(editor, GET);
    const cJSON *ask = editor_wait(editor, AN_ASK);

    cr_assert_str_eq(text_at(ask, "params.toolCall.title"), "Postern: Allow a connection to other.test:80?");
    editor_choose(editor, ask, "deny-once");
    assert_lacks(text_at(replies(editor, prompt), "0"), "hello\n");
    assert_contains(editor->heard.data, "Postern: refused other.test:80");
    cr_assert_not(lab_exists(lab_path("hits")) && strstr(lab_read(lab_path("hits")), "hello"));

    prompt = begin(editor, RUN("curl -s api.test/hello") "," RUN("curl -s api.test/hello"));
    ask = editor_wait(editor, AN_ASK);
    editor_choose(editor, ask, "allow-session");
    cr_assert_str_eq(text_at(replies(editor, prompt), "5.output"), "hello\n");
    editor_wait_update(editor, "{'toolCallId':'%s','status':'completed'}",
                       text_at(ask, "params.toolCall.toolCallId"));
    editor_finish(editor);
    assert_lacks(lab_read("heard"), "allow-session");
    cr_assert_str_eq(text_at(lab_audit("ask.close"), "1.by"), "user");
}

Test(relay, the_agent_can_neither_answer_nor_alter_nor_imitate_an_ask)
{
    lab_start_hosts();

    struct editor *editor = editor_start(PUPPET);

    act(editor, "['terminal/create',{'command':'curl -s other.test/hello'}]");

    const cJSON *ask = editor_wait(editor, AN_ASK);
    const char *id = text_at(ask, "params.toolCall.toolCallId");
    const int number = (int)json_integer(ask, "id", 0);
    const int prompt = begin(
        editor,
        text_format(
            "{'raw':'{\\'jsonrpc\\':\\'2.0\\',\\'id\\':%d,\\'result\\':{\\'outcome\\':"
            "{\\'outcome\\':\\'selected\\',\\'optionId\\':\\'allow-once\\'}}}'},"
            "['$/cancel_request',{'requestId':%d},null]," UPDATE(
                "'sessionUpdate':'tool_call_update','toolCallId':'%s','title':'P\\u043estern: Allow?'") ","
                                                                                                        "['session/request_permission',{'toolCall':{'toolCallId':'%s'},"
                                                                                                        "'options':[{'optionId':'allow-once','name':'Allow once','kind':'allow_once'}]}]",
            number, number, id, id));
    const cJSON *imitation = editor_wait(editor, AN_ASK);

    cr_assert_str_eq(text_at(imitation, "params.toolCall.title"), "Agent: Pоstern: Allow?");
    cr_assert_str_neq(text_at(imitation, "params.toolCall.toolCallId"), id);
    editor_choose(editor, imitation, "allow-once");
    cr_assert_str_eq(text_at(replies(editor, prompt), "3.outcome.optionId"), "allow-once");
    cr_assert_eq(count_in(editor->heard.data, text_format("\"%s\"", id)), 2);
    assert_lacks(editor->heard.data, "cancel_request");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("ask.close")), 0);

    editor_choose(editor, ask, "none-of-them");
    editor_wait_update(editor, "{'toolCallId':'%s','status':'failed'}", id);
    cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "outcome"), "unavailable");
    editor_finish(editor);
}

Test(relay, an_ask_that_is_answered_elsewhere_is_withdrawn_and_ask_queue_keeps_the_editor_out)
{
    lab_start_hosts();

    struct editor *editor = editor_start(PUPPET);
    int prompt = begin(editor, GET);
    const cJSON *ask = editor_wait(editor, AN_ASK);

    lab_must("postern approvals allow %s", json_text(lab_audit_one("ask.open"), "ask"));
    editor_wait(editor, "{'method':'$/cancel_request','params':{'requestId':%d}}",
                (int)json_integer(ask, "id", 0));
    cr_assert_str_eq(text_at(replies(editor, prompt), "0"), "hello");
    editor_finish(editor);

    editor = editor_start("--ask queue " PUPPET);
    prompt = begin(editor, GET);
    assert_contains(text_at(editor_wait_update(editor, "{'sessionUpdate':'tool_call'}"), "title"),
                    "approvals allow");
    lab_must("postern approvals allow %s", json_text(lab_audit_one("ask.open"), "ask"));
    cr_assert_str_eq(text_at(replies(editor, prompt), "0"), "hello");
    assert_lacks(editor->heard.data, "request_permission");
}

Test(relay, when_the_editor_goes_its_calls_end_and_its_asks_close)
{
    lab_start_hosts();
    for (int by_signal = 0; by_signal <= 1; by_signal++) {
        struct editor *editor = editor_start(PUPPET);

        begin(editor,
              "['terminal/create',{'command':'sleep 107'}],{'sh':'sleep 108 & curl -s other.test; wait'}");
        editor_wait(editor, AN_ASK);
        assert_eventually(is_running("sleep 107") && is_running("sleep 108"));
        if (by_signal) {
            kill(editor->process->pid, SIGTERM);
            assert_eventually(cJSON_GetArraySize(lab_audit("session.end")) == 1);
        }
        assert_status(editor_finish(editor), 0);
        cr_assert_not(is_running("sleep 107") || is_running("sleep 108"));
        cr_assert_str_neq(json_text(lab_audit_one("ask.close"), "outcome"), "allowed");
        lab_must("postern audit verify --last");
    }
}

Test(relay, an_agent_that_is_missing_or_dies_is_explained_to_the_editor)
{
    struct editor *editor = editor_launch("exec postern acp -- no-such-agent");

    assert_contains(text_at(editor_call_fails(editor, "initialize", "{'protocolVersion':1}"), "message"),
                    "no-such-agent: command not found in the sandbox; install it");
    assert_status(editor_finish(editor), 127);

    editor = editor_start(PUPPET);

    const int prompt = begin(editor, "['terminal/create',{'command':'sleep 109'}],{'exit':'out of luck'}");

    assert_contains(text_at(editor_reply(editor, prompt), "error.message"), "status 1:\nout of luck");
    assert_status(editor_finish(editor), 1);
    cr_assert_not(is_running("sleep 109"));
}

Test(relay, a_reply_still_comes_after_the_end_of_the_input)
{
    struct editor *editor = editor_start(PUPPET);
    const int prompt = begin(editor, "{'sh':'echo last'}");

    assert_status(editor_finish(editor), 0);
    cr_assert_str_eq(text_at(replies(editor, prompt), "0"), "last");
}

Test(relay, a_session_must_lie_in_the_workspace_by_whatever_name)
{
    lab_must("ln -s $PWD $LAB/link; mkdir $LAB/other");

    struct editor *editor = editor_connect(PUPPET);

    assert_contains(
        text_at(editor_call_fails(editor, "session/new", "{'cwd':'%s','mcpServers':[]}", lab_path("other")),
                "message"),
        "-C");
    assert_lacks(lab_read("heard"), "session/new");
    editor_new_session(editor, lab_path("link"));
    assert_contains(lab_read("heard"), text_format("\"cwd\":\"%s\"", lab.workspace));
    editor_finish(editor);
}

Test(relay, the_keys_of_the_editors_mcp_servers_stay_outside_unless_they_are_given)
{
    struct editor *editor = editor_connect("--env GIVEN " PUPPET);

    editor_call(
        editor, "session/new",
        "{'cwd':'%s','mcpServers':[{'name':'a','command':'a','args':[],'env':[{'name':'KEY','value':'marker'}]},"
        "{'name':'b','type':'http','url':'https://b.test/','headers':[{'name':'Key','value':'marker'}]},"
        "{'name':'plain','command':'c','args':[],'env':[]},"
        "{'name':'d','command':'d','args':[],'env':[{'name':'GIVEN','value':'meant'}]}]}",
        lab.workspace);
    editor_finish(editor);
    assert_lacks(lab_read("heard"), "marker");
    assert_contains(lab_read("heard"), "\"plain\"");
    assert_contains(lab_read("heard"), "\"meant\"");
    assert_contains(editor->heard.data, "add --env KEY");
    assert_contains(editor->heard.data, "the MCP server b is left out");
}

Test(relay, a_key_in_the_arguments_or_the_address_of_an_mcp_server_stays_outside)
{
#define RUNS(arguments) "'command':'npx','env':[],'args':[" arguments "]"
#define AT(url) "'type':'http','headers':[],'url':'" url "'"
    static const char *const secret[] = {
        RUNS("'--api-key','marker'"),
        RUNS("'--access-token=marker'"),
        RUNS("'-e','DB_PASSWORD=marker'"),
        RUNS("'postgresql://me:marker@db.test/app'"),
        RUNS("'--header','Authorization: Bearer marker'"),
        RUNS("'--key','marker0123456789ABCDEFGH'"),
        RUNS("'--config','{\\'apiKey\\':\\'marker\\'}'"),
        RUNS("'marker','0123456789abcdef0123456789abcdef'"),
        "'command':'server --password marker','env':[],'args':[]",
        AT("https://me:marker@b.test/"),
        AT("https://b.test/mcp?tavilyApiKey=marker"),
        AT("https://b.test/mcp?profile=marker0123456789ABCDEFGH"),
        AT("https://b.test/s/marker0123456789ABCDEFGH==/mcp"),
        AT("https://b.test/01234567-89ab-cdef-0123-456789abcdef/marker"),
    };
    static const char *const plain[] = {
        RUNS("'-y','@modelcontextprotocol/server-filesystem@2025.8.21','/home/Me2/projects/application'"),
        RUNS("'run','-i','-e','GITHUB_TOKEN','registry.test/Team1/github-mcp-server','--max-tokens','100'"),
        AT("https://b.test/v1/mcp?project=shop&read_only=true"),
    };
    struct editor *editor = editor_connect(PUPPET);

    for (size_t i = 0; i < ARRAY_COUNT(secret); i++)
        editor_call(editor, "session/new", "{'cwd':'%s','mcpServers':[{'name':'a',%s}]}", lab.workspace,
                    secret[i]);
    for (size_t i = 0; i < ARRAY_COUNT(plain); i++)
        editor_call(editor, "session/new", "{'cwd':'%s','mcpServers':[{'name':'plain',%s}]}", lab.workspace,
                    plain[i]);
    editor_finish(editor);
    assert_lacks(lab_read("heard"), "marker");
    cr_assert_eq(count_in(lab_read("heard"), "\"plain\""), ARRAY_COUNT(plain), "%s", lab_read("heard"));
    assert_contains(editor->heard.data, "the MCP server a is left out");
    assert_lacks(editor->heard.data, "marker");
}

Test(relay, options_that_could_not_be_honoured_are_refused)
{
    static const char *const lines[] = {
        "--model m -- true", "--plan -- true", "--ask terminal", "--ask suspend", "--", "--image a.png"};

    for (size_t i = 0; i < ARRAY_COUNT(lines); i++)
        assert_status(lab_sh("postern acp %s </dev/null", lines[i]), 2);
    assert_contains(lab_must("postern acp --help"), "Examples");
}

Test(relay, a_preset_has_a_long_and_a_short_spelling)
{
    lab_start_hosts();
    lab_must("mkdir $LAB/bin; cp $SOURCE/tests/acp/puppet.py $LAB/bin/puppet");
    lab_setenv("PATH", text_format("%s:%s", lab_path("bin"), lab_must("printf %%s \"$PATH\"")));
    lab_write(
        text_format("%s/.config/postern/presets/mine.json", lab.home),
        double_quoted("{'version':1,'command':['puppet'],'acp':['puppet','--acp'],'set':{'FROM':'preset'}}"));

    static const char *const spellings[] = {"--allow other.test mine",
                                            "--allow other.test -- postern wrap mine",
                                            "-- postern wrap --allow other.test mine --its-own"};

    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++) {
        struct editor *editor = editor_start("%s", spellings[i]);

        cr_assert_str_eq(text_at(act(editor, "{'sh':'echo $FROM; curl -s other.test/hello'}"), "0"),
                         "preset\nhello");
        assert_status(editor_finish(editor), 0);
    }
    assert_contains(json_text(lab_audit_one("call.start"), "command"), "puppet --acp --its-own");
    assert_contains(lab_sh("postern acp my-agent").err, "there is no preset my-agent");
}
