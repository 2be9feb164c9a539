/* `postern acp`: Postern's own agent, against the scripted model. */
#include <signal.h>

#include "tests/acp/editor.h"

TestSuite(own, .init = lab_enter, .fini = lab_leave);

static struct editor *start(const char *flags)
{
    return editor_start("%s %s", model_flags("chat"), flags);
}

static const char *say(struct editor *editor, const char *text)
{
    return editor_expect_stop(editor, editor_prompt(editor, text), "end_turn");
}

Test(own, words_stream_and_calls_come_with_their_diffs)
{
    lab_must("seq 20 >list");
    model_server_start(
        "[{'round': 0, 'calls': [call('edit_file', path='list', old_string='\\n10\\n', new_string='\\nten\\n'),"
        "  call('write_file', path='new', content='--- a\\n+++ b'), shell('echo \"\\\\`\\\\`\\\\`\"; exit 3')]},"
        " {'text': 'All of it is done.', 'hold_at': 3, 'until': 'go'}]");

    struct editor *editor = start("");
    const int prompt = editor_prompt(editor, "Work");
    const cJSON *call =
        editor_wait_update(editor, "{'title':'Edit list','kind':'edit','status':'in_progress'}");
    const cJSON *diff =
        json_at(editor_wait_update(editor, "{'toolCallId':'%s'}", text_at(call, "toolCallId")), "content.0");

    cr_assert_str_eq(text_at(diff, "path"), text_format("%s/list", lab.workspace));
    cr_assert_str_eq(text_at(diff, "oldText"), "7\n8\n9\n10\n11\n12\n13\n");
    cr_assert_str_eq(text_at(diff, "newText"), "7\n8\n9\nten\n11\n12\n13\n");
    diff = json_at(editor_wait_update(editor, "{'status':'completed'}"), "content.0");
    cr_assert(cJSON_IsNull(json_get(diff, "oldText")));
    cr_assert_str_eq(text_at(diff, "newText"), "--- a\n+++ b");
    cr_assert_str_eq(text_at(editor_wait_update(editor, "{'status':'failed'}"), "content.0.content.text"),
                     "````\n```\nExit status: 3\n````\n");
    editor_wait_update(editor, "{'sessionUpdate':'agent_message_chunk'}"); /* While the model is held. */
    model_release("go");
    assert_contains(editor_expect_stop(editor, prompt, "end_turn"), "is done.");
    assert_status(editor_finish(editor), 0);
    assert_model_content();
    cr_assert_str_eq(json_text(lab_audit_one("session.start"), "mode"), "acp");
    lab_must("postern audit verify --last");
}

Test(own, each_thread_is_a_session_in_its_own_folder)
{
    lab_must("mkdir -p $LAB/other sub");
    model_server_start("[{'last': 'Where', 'calls': [shell('echo here >>mark')]}, {'text': 'Done.'}]");

    struct editor *editor = editor_launch("cd /; exec postern acp %s", model_flags("chat"));

    editor_call(editor, "initialize", "{'protocolVersion':1}");

    const char *first = editor_new_session(editor, text_format("%s/sub", lab.workspace));
    const int prompt = editor_prompt(editor, "Where");

    cr_assert_str_neq(editor_new_session(editor, lab_path("other")), first);
    say(editor, "Where");
    editor_expect_stop(editor, prompt, "end_turn");
    lab_expect("here\nhere\n", "cat mark $LAB/other/mark");
    assert_contains(
        text_at(editor_call_fails(editor, "session/new", "{'cwd':'%s','mcpServers':[]}", lab.home),
                "message"),
        "home folder");
    editor_new_session(editor, lab.workspace); /* It stays empty, and so is not listed. */

    const cJSON *listed =
        json_get(editor_call(editor, "session/list", "{'cwd':'%s'}", lab.workspace), "sessions");

    cr_assert_eq(cJSON_GetArraySize(listed), 1);
    cr_assert_str_eq(text_at(listed, "0.sessionId"), first);
    cr_assert_str_eq(text_at(listed, "0.title"), "Where");
    cr_assert_eq(cJSON_GetArraySize(json_get(editor_call(editor, "session/list", "{}"), "sessions")), 2);
    assert_status(editor_finish(editor), 0);
}

Test(own, plan_mode_makes_the_workspace_read_only_until_it_is_left)
{
    model_server_start(
        "[{'last': 'Write', 'calls': [shell('touch made')]}, {'last': 'Wait', 'hold_at': 0, 'text': 'x'},"
        " {'text': 'Done.'}]");

    struct editor *editor = start("--plan");

    assert_contains(editor->heard.data, "\"currentModeId\":\"plan\"");
    say(editor, "Write");
    cr_assert_not(lab_exists("made"));
    editor_call(editor, "session/set_mode", "{'sessionId':'%s','modeId':'default'}", editor->session);
    say(editor, "Write");
    lab_must("rm made");
    editor_call_fails(editor, "session/set_mode", "{'sessionId':'%s','modeId':'other'}", editor->session);

    const int prompt = editor_prompt(editor, "Wait");

    editor_call_fails(editor, "session/set_mode", "{'sessionId':'%s','modeId':'plan'}", editor->session);
    editor_cancel(editor);
    editor_expect_stop(editor, prompt, "cancelled");
    editor_call(editor, "session/set_mode", "{'sessionId':'%s','modeId':'plan'}", editor->session);
    say(editor, "Write");
    cr_assert_not(lab_exists("made"));
    editor_finish(editor);
}

Test(own, asks_are_permission_requests_through_the_approval_table)
{
    lab_start_hosts();
    model_server_start("[{'last': 'Get', 'calls': [shell('curl -s other.test/hello')]}, {'text': 'Done.'}]");

    struct editor *editor = start("");
    const char *const options[] = {NULL, "deny-once", "allow-session"}, *const outcomes[] = {"unavailable",
                                                                                             "denied",
                                                                                             "allowed"};

    for (size_t i = 0; i < ARRAY_COUNT(options); i++) {
        const int prompt = editor_prompt(editor, "Get");
        const cJSON *ask = editor_wait(editor, AN_ASK);

        assert_contains(text_at(ask, "params.toolCall.content.0.content.text"), "curl -s other.test/hello");
        editor_choose(editor, ask, options[i]);
        editor_expect_stop(editor, prompt, "end_turn");
        cr_assert_str_eq(text_at(lab_audit("ask.close"), text_format("%zu.outcome", i)), outcomes[i]);
    }
    say(editor, "Get");
    cr_assert_eq(count_in(lab_read(lab_path("hits")), "/hello"), 2);
    editor_finish(editor);
}

Test(own, cancelling_ends_calls_and_asks_and_the_session_goes_on)
{
    lab_start_hosts();
    model_server_start(
        "[{'last': 'Again', 'text': 'Here.'}, {'calls': [shell('sleep 110'), shell('curl -s other.test')]}]");

    struct editor *editor = start("");
    const int prompt = editor_prompt(editor, "Work");
    const cJSON *ask = editor_wait(editor, AN_ASK);

    assert_eventually(is_running("sleep 110"));
    editor_cancel(editor);
    editor_expect_stop(editor, prompt, "cancelled");
    editor_choose(editor, ask, "allow-always"); /* It comes too late to count. */
    cr_assert_not(is_running("sleep 110"));
    cr_assert_eq(count_in(editor->heard.data, "\"status\":\"failed\""), 3);
    editor_cancel(editor);
    cr_assert_str_eq(say(editor, "Again"), "Here.");
    cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "outcome"), "cancelled");
    editor_finish(editor);
}

Test(own, when_the_editor_goes_its_calls_end_and_its_asks_close)
{
    lab_start_hosts();
    model_server_start("[{'calls': [shell('sleep 111'), shell('curl -s other.test')]}]");
    for (int by_signal = 0; by_signal <= 1; by_signal++) {
        struct editor *editor = start("");

        editor_prompt(editor, "Work");
        editor_wait(editor, AN_ASK);
        assert_eventually(is_running("sleep 111"));
        if (by_signal) {
            kill(editor->process->pid, SIGKILL);
            assert_eventually(cJSON_GetArraySize(lab_audit("session.end")) == 1);
        }
        editor_finish(editor);
        cr_assert_not(is_running("sleep 111"));
        cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "outcome"), "cancelled");
        lab_expect("", "postern approvals list --json");
    }
}

Test(own, a_failure_is_an_error_with_its_cause_and_the_server_lives_on)
{
    struct editor *editor = editor_connect("%s", "");

    assert_contains(
        text_at(editor_call_fails(editor, "session/new", "{'cwd':'%s','mcpServers':[]}", lab.workspace),
                "message"),
        "--model");
    editor_finish(editor);

    model_server_start("[{'last': 'Again', 'text': 'Here.'}, {'status': 400, 'message': 'no such model'}]");
    editor = start("");

    const cJSON *error = json_get(editor_reply(editor, editor_prompt(editor, "Work")), "error");

    cr_assert_eq(json_integer(error, "code", 0), -32603);
    assert_contains(json_text(error, "message"), "no such model");
    process_send(editor->process, "{not JSON\n42\n");
    editor_wait(editor, "{'error':{'code':-32700}}");
    editor_wait(editor, "{'error':{'code':-32600}}");
    editor_call_fails(editor, "no/such", "{}");
    editor_call_fails(editor, "session/new", "{'cwd':'relative','mcpServers':[]}");
    editor_call_fails(editor, "session/new", "{'cwd':'/tmp','mcpServers':[{'name':'x'}]}");
    editor_call_fails(editor, "session/load", "{'sessionId':'../x','cwd':'%s','mcpServers':[]}",
                      lab.workspace);
    editor_call_fails(editor, "session/prompt", "{'sessionId':'other','prompt':[]}");
    editor_call_fails(editor, "session/prompt", "{'sessionId':'%s','prompt':[]}", editor->session);
    editor_call_fails(editor, "session/prompt", "{'sessionId':'%s','prompt':[{'type':'audio'}]}",
                      editor->session);
    cr_assert_str_eq(say(editor, "Again"), "Here.");
    assert_status(editor_finish(editor), 0);
}

Test(own, a_prompt_lasts_until_the_children_are_done_and_a_second_one_steers)
{
    model_server_start("[{'first': 'Count', 'round': 0, 'calls': [shell('echo 42')], 'until': 'go'},"
                       " {'first': 'Count', 'text': 'The child says 42.'},"
                       " {'round': 0, 'calls': [spawn('counter', 'Count')]},"
                       " {'last': 'says 42', 'text': 'It is 42.'}, {'text': 'Waiting.'}]");

    struct editor *editor = start("");
    const int first = editor_prompt(editor, "Work");

    editor_wait_update(editor, "{'content':{'text':'Waiting.'}}");

    const int second = editor_prompt(editor, "Be quick");

    assert_eventually(strstr(json_print(model_log("request")), "Be quick"));
    model_release("go");

    const char *words = editor_expect_stop(editor, first, "end_turn");

    assert_contains(words, "It is 42.");
    assert_lacks(words, "The child");
    editor_expect_stop(editor, second, "end_turn");
    editor_wait_update(editor, "{'title':'root/counter: echo 42'}");
    editor_finish(editor);
}

Test(own, a_loaded_session_is_replayed_and_goes_on)
{
    model_server_start(
        "[{'last': 'Again', 'has': 'First words', 'text': 'I remember.'},"
        " {'round': 0, 'reasoning': 'Hmm.', 'calls': [shell('echo $((6 * 7))')]}, {'text': 'Done.'}]");

    struct editor *editor = editor_start("%s --plan", model_flags("anthropic"));
    const char *session = editor->session;
    const char *load = text_format("{'sessionId':'%s','cwd':'%s','mcpServers':[]}", session, lab.workspace);

    say(editor, "First words");
    editor_wait_update(editor, "{'sessionUpdate':'agent_thought_chunk'}");
    editor_wait_update(editor, "{'sessionUpdate':'usage_update'}");

    struct editor *other = editor_connect("%s", "");

    assert_contains(text_at(editor_call_fails(other, "session/load", "%s", load), "message"),
                    "another process");
    editor_call(editor, "session/close", "{'sessionId':'%s'}", session);
    editor_call_fails(other, "session/load", "{'sessionId':'%s','cwd':'%s','mcpServers':[]}", session,
                      lab_path("home/.config"));
    other->session = session;
    cr_assert_str_eq(text_at(editor_call(other, "session/load", "%s", load), "modes.currentModeId"), "plan");
    assert_contains(other->heard.data, "Done."); /* The history has come before the reply. */
    editor_wait_update(other, "{'sessionUpdate':'user_message_chunk','content':{'text':'First words'}}");
    assert_contains(text_at(editor_wait_update(other, "{'title':'echo $((6 * 7))','status':'completed'}"),
                            "content.0.content.text"),
                    "42");
    editor_wait_update(other, "{'sessionUpdate':'agent_message_chunk','content':{'text':'Done.'}}");
    cr_assert_str_eq(say(other, "Again"), "I remember.");
    editor_call(other, "session/load", "%s", load);
    cr_assert_eq(count_in(other->heard.data, "First words"), 2);
    editor_finish(other);
    editor_call(editor, "session/resume", "%s", load);
    assert_lacks(editor->heard.data, "user_message_chunk");
    editor_finish(editor);
    assert_model_content();
}

Test(own, the_editors_mcp_servers_run_in_a_sandbox_with_their_variables)
{
    lab_must("echo marker >~/secret; cp $SOURCE/tests/frontends/mcp_server.py .");
    model_server_start(
        "[{'round': 0, 'calls': [call('mcp__my_tools__run', script='cat ~/secret; echo $KEY | rev')]},"
        " {'text': 'Done.'}]");

    struct editor *editor = editor_connect("%s", model_flags("chat"));

    editor->session = text_at(
        editor_call(
            editor, "session/new",
            "{'cwd':'%s','mcpServers':[{'name':'my tools','command':'python3','args':['mcp_server.py'],"
            "'env':[{'name':'KEY','value':'sesame'}]},{'name':'gone','command':'/no/such','args':[],'env':[]}]}",
            lab.workspace),
        "sessionId");
    cr_assert_eq(lab_sh("cat /proc/[0-9]*/cmdline | grep -q 'sesam[e]'").status, 1);
    say(editor, "Work");
    assert_contains(json_text(model_seen(-1), "text"), "emases");
    assert_lacks(json_text(model_seen(-1), "text"), "marker");
    assert_contains(editor->heard.data, "Postern: the MCP server gone did not start");
    editor_finish(editor);
    cr_assert_eq(lab_sh("grep -rq sesame %s", lab.state).status, 1);
}

Test(own, mentions_embedded_texts_and_images_reach_the_model)
{
    model_server_start("[{'text': 'Done.'}]");

    struct editor *editor = start("");
    const int prompt = editor_send(
        editor, "session/prompt",
        "{'sessionId':'%s','prompt':[{'type':'text','text':'Compare '},"
        "{'type':'resource_link','name':'a b','uri':'file:///work/a%%20b'},{'type':'text','text':' with'},"
        "{'type':'resource','resource':{'uri':'file:///work/c','text':'unsaved words'}},"
        "{'type':'image','mimeType':'image/png','data':'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
        "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=='}]}",
        editor->session);

    editor_expect_stop(editor, prompt, "end_turn");
    assert_contains(json_text(model_seen(0), "text"), "Compare [/work/a b] with [/work/c]");
    assert_contains(json_text(model_seen(0), "text"), "unsaved words");
    assert_contains(json_print(model_seen(0)), "data:image/png;base64,iVBOR");
    editor_finish(editor);
}

Test(own, slash_commands_show_undo_and_redo_the_last_turn)
{
    model_server_start(
        "[{'tools': False, 'text': 'A summary.'}, {'last': 'One', 'calls': [shell('echo 1 >one')]},"
        " {'last': 'Two', 'calls': [shell('echo 2 >two')]}, {'text': 'Done.'}]");

    struct editor *editor = start("");

    assert_contains(json_print(editor_wait_update(editor, "{'sessionUpdate':'available_commands_update'}")),
                    "\"undo\"");
    say(editor, "One");
    say(editor, "Two");
    assert_contains(say(editor, "/diff"), "\n+2\n");
    say(editor, "/undo");
    lab_must("test -e one && test ! -e two");
    say(editor, "/redo\n");
    lab_must("test -e two");
    say(editor, "/compact");
    assert_contains(editor->heard.data, "replaced with a summary");
    cr_assert_str_eq(say(editor, "/usr is a folder"), "Done.");
    editor_finish(editor);
}

Test(own, a_command_shows_its_output_while_it_runs_and_a_budget_ends_the_turn)
{
    model_server_start("[{'calls': [shell('echo $((6 * 7)); until test -e go; do sleep 0.05; done')]}]");

    struct editor *editor = start("--max-steps 1");
    const int prompt = editor_prompt(editor, "Work");

    assert_contains(
        text_at(editor_wait_update(editor, "{'sessionUpdate':'tool_call_update'}"), "content.0.content.text"),
        "42");
    lab_write("go", "");
    editor_expect_stop(editor, prompt, "max_turn_requests");
    editor_finish(editor);
}
