#include "tests/frontends/common.h"

TestSuite(conversation, .init = lab_enter, .fini = lab_leave);

static void open_conversation(const char *flags)
{
    terminal_start("stty -g >$LAB/mode; postern agent %s %s", model_flags("chat"), flags);
    terminal_wait_for("/help");
}

/* "done in" shows before the journal is synced, and until then leaving counts as cancelling. */
static void wait_until_idle(void)
{
    terminal_wait_for("/help");
}

static void expect_shell_back(const char *status)
{
    scoped_text line = text_format("status %s, mode kept", status);

    assert_eventually(strstr(terminal_screen(), "\nlab$"));
    terminal_say("echo status $?, mode $(stty -g | cmp -s - $LAB/mode && echo kept)");
    terminal_wait_for(line);
}

static const char *last_words(void)
{
    const cJSON *messages = json_get(model_seen(-1), "messages");

    return json_text(cJSON_GetArrayItem(messages, cJSON_GetArraySize(messages) - 1), "text");
}

Test(conversation, shows_streamed_text_calls_and_diffs)
{
    lab_write("notes.txt", "old line\n");
    model_server_start(
        "[{'round': 0, 'text': ['Streamed ', 'so far', ' and', ' the', ' rest.\\x1b[2J'],"
        "  'hold_at': 4, 'until': 'more',"
        "  'calls': [shell('until [ -e go ]; do sleep 0.05; done')]},"
        " {'round': 1,"
        "  'calls': [call('edit_file', path='notes.txt', old_string='old', new_string='new')]},"
        " {'text': 'wrapping ' * 30 + 'Finished.'}]");
    open_conversation("");
    terminal_say("Fix the notes");
    terminal_wait_for("Streamed so far");
    assert_lacks(terminal_screen(), "rest.");
    model_release("more");
    terminal_wait_for("done (running, ");
    lab_write("go", "");
    terminal_wait_for("done in ");

    const char *screen = terminal_screen();

    assert_contains(screen, "> Fix the notes\n\nStreamed so far and the rest.\\x1b[2J\n\n✓ shell until");
    assert_contains(screen, "done (exit 0, ");
    assert_contains(screen, "    -old line\n    +new line\n");
    assert_lacks(screen, "running, ");
    cr_assert_eq(count_in(terminal_screen(), "wrapping"), 30);
    terminal_keys("C-d");
    expect_shell_back("0");
}

Test(conversation, typing_steers_and_survives_output)
{
    model_server_start("[{'round': 0, 'until': 'go', 'text': 'Thinking aloud.',"
                       "  'calls': [shell('until [ -e go ]; do sleep 0.05; done')]},"
                       " {'last': 'use tabs', 'text': 'Tabs it is.'}]");
    open_conversation("");
    terminal_say("Format it");
    terminal_keys("-l 'use ta'");
    terminal_wait_for("> use ta");
    model_release("go");
    terminal_wait_for("(running, ");
    terminal_say("bs");
    terminal_wait_for("steering");
    lab_write("go", "");
    terminal_wait_for("Tabs it is.");
    cr_assert_eq(count_in(terminal_screen(), "> use ta"), 1);
    assert_model_content();
}

Test(conversation, ctrl_c_cancels_the_turn_then_clears_the_line_then_leaves)
{
    model_server_start("[{'last': 'second', 'text': 'Still here.'},"
                       " {'calls': [shell('sleep 600')]}]");
    open_conversation("");
    terminal_say("first");
    terminal_wait_for("sleep 600 (running");
    terminal_keys("Escape C-c");
    terminal_wait_for("cancelled after");
    terminal_wait_for("✗ shell sleep 600 (cancelled, ");
    wait_until_idle();
    terminal_keys("a b c C-c");
    terminal_say("second");
    terminal_wait_for("done in");
    cr_assert_str_eq(last_words(), "second");
    wait_until_idle();
    terminal_keys("C-c");
    terminal_wait_for("Ctrl-C again");
    terminal_keys("C-c");
    expect_shell_back("0");
    assert_model_content();
}

static void expect_sent(const char *text, int requests)
{
    assert_eventually(model_count("done") >= requests);
    wait_until_idle();
    cr_assert_eq(model_count("done"), requests);
    cr_assert_str_eq(last_words(), text);
}

Test(conversation, lines_are_edited_pasted_and_recalled)
{
    model_server_start("[{'text': 'Heard.'}]");
    open_conversation("");
    terminal_keys("Enter Enter");
    terminal_keys("-l 'wörld 世界 junk'");
    terminal_keys("C-w BSpace Home x DC BSpace W End Left Left C-d Enter");
    expect_sent("Wörld 界", 1);
    terminal_say("one\\");
    terminal_keys("t w o M-Enter 3 Enter");
    expect_sent("one\ntwo\n3", 2);
    lab_must("printf 'pasted\\n\\tlines' | tmux -S $LAB/tmux load-buffer - \\; paste-buffer -p");
    terminal_wait_for("lines");
    terminal_keys("Enter");
    expect_sent("pasted\n\tlines", 3);
    terminal_say("/quit");
    expect_shell_back("0");
    terminal_say("clear; postern resume --last");
    terminal_wait_for("resumed");
    terminal_wait_for("lines\n\nHeard.");
    terminal_keys("Up Up Enter");
    expect_sent("pasted\n\tlines", 4);
    terminal_keys("C-r r l d Enter");
    expect_sent("Wörld 界", 5);
    lab_expect("600\n", "stat -c %%a %s/input-history", lab.state);
}

Test(conversation, slash_commands_change_the_model_and_the_mode_and_compact)
{
    model_server_start("[{'last': 'write', 'times': 2, 'calls': [shell('touch made')]},"
                       " {'text': 'Heard.'}]");
    open_conversation("");
    terminal_say("/model other");
    terminal_keys("/ p Tab Enter");
    terminal_wait_for("other · plan mode");
    terminal_say("write");
    assert_eventually(model_count("done") == 2);
    assert_text(model_seen(-1), "model", "other");
    cr_assert_not(lab_exists("made"));
    terminal_wait_for("plan mode · /help");
    terminal_say("/PLAN off");
    terminal_say("write");
    assert_eventually(lab_exists("made") && model_count("done") == 4);
    terminal_wait_for("other · /help");
    terminal_say("/compact");
    terminal_wait_for("compacted the history");
    terminal_wait_for("other · /help");
    terminal_say("/nope");
    terminal_wait_for("there is no command /nope");
    terminal_say("/usr/bin is a path");
    expect_sent("/usr/bin is a path", 6);
    assert_model_content();
}

#define FETCH_SCRIPT \
    "[{'round': 0, 'calls': [shell('curl -s unlisted.test/hello')]}," \
    " {'last': 'hello', 'text': 'Got it.'}," \
    " {'text': 'Heard.'}]"

Test(conversation, gives_the_terminal_to_a_prompt_and_takes_it_back)
{
    lab_start_hosts();
    model_server_start(FETCH_SCRIPT);
    open_conversation("");
    terminal_keys("g o Enter d r a f t");
    terminal_wait_for("Type a letter");
    assert_contains(terminal_screen(), "unlisted.test");
    assert_lacks(terminal_screen(), "Esc cancels");
    terminal_say("y");
    terminal_wait_for("Got it.");
    wait_until_idle();
    terminal_keys("C-u");
    terminal_say("next");
    expect_sent("next", 3);
    assert_text(lab_audit_one("net.decision"), "by", "user");
}

Test(conversation, an_unlisted_host_prompts_under_a_task_too)
{
    lab_start_hosts();
    model_server_start(FETCH_SCRIPT);
    terminal_start("stty -g >$LAB/mode; postern agent %s go", model_flags("chat"));
    terminal_wait_for("Type a letter");
    cr_assert_not(lab_exists(lab_path("hits")) && *lab_read(lab_path("hits")));
    terminal_say("y");
    terminal_wait_for("Got it.");
    expect_shell_back("0");
    assert_text(lab_audit_one("ask.close"), "outcome", "allowed");
}

Test(conversation, ctrl_z_stops_the_calls_too_and_a_resize_leaves_no_litter)
{
    model_server_start("[{'round': 0,"
                       "  'calls': [shell('until [ -e go ]; do sleep 0.05; done; touch went')]},"
                       " {'text': 'Over.'}]");
    open_conversation("");
    terminal_say("go");
    terminal_wait_for("(running, ");
    terminal_keys("C-z");
    terminal_wait_for("Stopped");
    lab_write("go", "");
    expect_shell_back("148");
    cr_assert_not(lab_exists("went"));
    terminal_say("fg");
    terminal_wait_for("done in");
    terminal_keys("-l 'a draft that is longer than the narrow window will be'");
    terminal_wait_for("will be");
    terminal_resize(30, 30);
    terminal_keys("C-u z");
    terminal_wait_for("> z");
    assert_lacks(terminal_screen(), "draft");
}

Test(conversation, no_color_is_honoured)
{
    model_server_start("[{'text': '# Heading'}]");
    terminal_start("NO_COLOR=1 postern agent %s", model_flags("chat"));
    wait_until_idle();
    terminal_say("go");
    terminal_wait_for("done in");
    assert_lacks(lab_must("tmux -S $LAB/tmux capture-pane -p -e"), "\033[");
    terminal_keys("C-d");
    assert_eventually(strstr(terminal_screen(), "\nlab$"));
    terminal_say("postern resume --last");
    terminal_wait_for("resumed");
    assert_contains(lab_must("tmux -S $LAB/tmux capture-pane -p -e"), "\033[");
}
