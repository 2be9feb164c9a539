/* What people use every hour in a conversation, in a narrow terminal and in a wide one. */
#include "tests/frontends/common.h"

TestSuite(daily, .init = lab_enter, .fini = lab_leave);

#define TestEachWidth(name) \
    static void name(void); \
    Test(daily, name##_narrow) \
    { \
        columns = 40; \
        name(); \
    } \
    Test(daily, name##_wide) \
    { \
        columns = 160; \
        name(); \
    } \
    static void name(void)

static int columns = 100;

/* The screen is tall, so that nothing scrolls out of sight. */
static void open_conversation(const char *flags)
{
    terminal_start("true");
    terminal_resize(columns, 120);
    terminal_say(text_format("clear; postern agent %s %s", model_flags("chat"), flags));
    terminal_wait_for("/help");
}

static void take_turn(const char *text)
{
    const size_t before = count_in(terminal_screen(), "• done in");

    terminal_say(text);
    assert_eventually(count_in(terminal_screen(), "• done in") > before);
    terminal_wait_for("/help");
}

static void assert_file(const char *path, const char *text)
{
    assert_eventually(text_equal(lab_read(path), text));
    terminal_wait_for("/help");
}

TestEachWidth(undo_takes_back_one_turn_and_leaves_the_users_work)
{
    lab_write("a.txt", "old\n");
    model_server_start(
        "[{'last': 'first', 'calls': [shell('echo one >a.txt')]},"
        " {'last': 'second', 'calls': [shell('echo two >a.txt; echo new >b.txt')]}, {'text': 'Fine.'}]");
    open_conversation("");
    take_turn("first");
    take_turn("second");
    terminal_say("!echo mine >c.txt");
    terminal_say("/diff");
    terminal_wait_for("    -old\n    +two\n");
    terminal_say("/undo");
    terminal_wait_for("removed b.txt");
    assert_file("a.txt", "one\n");
    cr_assert(lab_exists("c.txt") && !lab_exists("b.txt"));
    take_turn("and now?");
    assert_contains(model_heard_last(), "has undone");
    assert_contains(model_heard_last(), "restored a.txt\nremoved b.txt");
    terminal_say("/undo");
    terminal_wait_for("an earlier turn");
    assert_file("a.txt", "old\n");
    terminal_say("/undo");
    terminal_wait_for("no turn has left");
    terminal_say("/redo");
    terminal_say("/redo");
    assert_file("a.txt", "two\n");
    lab_write("a.txt", "edited by hand\n");
    terminal_say("/undo");
    terminal_wait_for("left a.txt alone");
    assert_file("a.txt", "edited by hand\n");
    assert_model_content();
}

TestEachWidth(output_shows_live_and_esc_interrupts)
{
    model_server_start(
        "[{'last': 'build', 'calls': [shell('seq 40 42; printf \"9%%%%\\\\r\\\\033[32m99%%%%\"; sleep 600')]},"
        " {'text': 'Fine.'}]");
    open_conversation("");
    terminal_say("build");
    terminal_wait_for("    41\n    42\n    99%\n");
    terminal_keys("Escape");
    terminal_wait_for("cancelled after");
    assert_lacks(terminal_screen(), "    41\n");
    terminal_wait_for("/help");
    terminal_say("!echo $((6 * 7))x; sleep 600");
    terminal_wait_for("    42x\n");
    terminal_keys("Escape Escape");
    assert_eventually(count_in(terminal_screen(), "(cancelled,") == 2);
    terminal_wait_for("/help");
    terminal_keys("C-c");
    terminal_say("!echo $((6 * 9)); cat ~/.ssh/id; exit 3");
    terminal_wait_for("    54\n");
    terminal_wait_for("(exit 3,");
    cr_assert_eq(model_count("request"), 1);
    take_turn("why?");
    assert_contains(model_heard_last(), "54\ncat: ");
}

TestEachWidth(markdown_is_rendered_to_fit)
{
    model_server_start(
        "[{'text': '# Title\\n\\nSome **bold** and `code`, a [link](https://a.test/x) &#27;[2J <T>.\\n\\n"
        "1. first\\n   - inner\\n2. ' + 'long ' * 10 + 'end\\n\\n> said\\n\\n```c\\nif (a)\\n\\n    *b = *c;\\n```\\n\\n"
        "| Name | Note |\\n|---|---|\\n| 世界 | a note that makes this table a wide one |\\n'}]");
    open_conversation("");
    take_turn("go");

    const char *screen = terminal_screen();

    assert_contains(screen, "\nTitle\n\nSome bold and code, a link");
    assert_contains(screen, "(https://a.test/x) &#27;[2J <T>.\n\n1. first\n   - inner\n2. long");
    assert_contains(screen, "end\n\n│ said\n\nif (a)\n\n    *b = *c;\n\n");
    assert_contains(screen, columns > 40 ? "Name │ Note\n─────┼───" : "long\n   long long long end");
    assert_contains(screen, columns > 40 ? "世界 │ a note" : "Name: 世界\nNote: a note");
    assert_contains(lab_must("tmux -S $LAB/tmux capture-pane -p -e"), "\033[1mbold");
}

Test(daily, markdown_keeps_the_marks_in_names_and_sums)
{
    model_server_start("[{'text': 'See __init__.py, 2*3*4, src/**/*.c, lib/**/x and **this**.'}]");
    open_conversation("");
    take_turn("go");
    assert_contains(terminal_screen(), "See __init__.py, 2*3*4, src/**/*.c, lib/**/x and this.\n");
}

Test(daily, each_result_names_its_call_and_silence_is_pointed_out)
{
    model_server_start(
        "[{'round': 0, 'calls': [call('search', pattern=p) for p in ('(a', '(b', '(c', 'absent')]},"
        " {'text': []}]");
    open_conversation("");
    take_turn("go");
    assert_contains(terminal_screen(), "✓ search absent (no match, ");
    assert_lacks(terminal_screen(), "✗ search\n");
    assert_contains(terminal_screen(), "without a word");
}

Test(daily, clear_ends_background_processes)
{
    model_server_start("[{'round': 0, 'calls': [call('shell', command='sleep 600', background=True)]},"
                       " {'text': 'Fine.'}]");
    open_conversation("");
    take_turn("go");
    terminal_wait_for("sleep 600 (running");
    terminal_say("/clear");
    terminal_wait_for("sleep 600 (cancelled");
}

TestEachWidth(paths_complete_and_attach)
{
    lab_write("src/my notes.txt", "note-marker\n");
    lab_write("src/main.c", "");
    lab_write(".env", "TOKEN=secret-marker\n");
    write_image("src/deep/shot.png", 1, 100);
    write_image("huge.png", 9000, 100);
    model_server_start("[{'text': 'Fine.'}]");
    open_conversation("");
    terminal_keys("@ s Tab");
    terminal_wait_for("> @src/");
    terminal_keys("m Tab");
    terminal_wait_for("src/main.c  src/my notes.txt");
    terminal_keys("y Tab");
    terminal_wait_for("> @src/my\\ notes.txt");
    terminal_keys("@ S H O Tab");
    terminal_wait_for("t.png");
    take_turn("@huge.png, @.env and @nobody?");
    terminal_wait_for("not attached: huge.png: it has 9000");
    assert_lacks(terminal_screen(), "attached: nobody");
    assert_contains(model_heard_last(), "note-marker");
    assert_lacks(model_heard_last(), "secret-marker");
    cr_assert_eq(cJSON_GetArraySize(json_get(model_seen(0), "images")), 1);
    assert_model_content();
}

TestEachWidth(status_clear_and_resume)
{
    model_server_start("[{'text': 'Fine.', 'usage': {'input': 63990, 'output': 10, 'cached': 5}}]");
    lab_must("postern agent %s earlier-task", model_flags("chat"));
    open_conversation("--max-steps 1");
    take_turn("forgettable");
    terminal_wait_for("context 50% full");
    terminal_say("/status");
    terminal_wait_for("64000 of 128000 tokens");
    terminal_wait_for("63990 tokens in (5");
    terminal_say("/clear");
    take_turn("fresh");
    cr_assert_str_eq(model_heard_last(), "fresh");

    const char *cleared = lab_last_session();

    terminal_say("/resume 7");
    terminal_wait_for("7 names no one session");
    terminal_say("/resume");
    terminal_wait_for("  1  earlier-task (");
    terminal_say("/resume 1");
    terminal_wait_for("> earlier-task");
    take_turn("again");
    cr_assert_str_eq(model_heard_last(), "earlier-task\nFine.\nagain");
    lab_must("postern resume %s more", cleared);
    cr_assert_str_eq(model_heard_last(), "fresh\nFine.\nmore");
}

/* A call starts only once the workspace has been searched for secrets, which can take long. */
Test(daily, keys_are_heard_while_a_call_waits_to_start)
{
    model_server_start("[{'last': 'go', 'calls': [shell('touch made')]}, {'text': 'Fine.'}]");
    open_conversation("");
    take_turn("warm up");

    const char *survey = lab_must("pgrep -f 'postern-workspace surve[y]'");

    lab_must("kill -STOP %s", survey);
    terminal_say("go");
    terminal_wait_for("touch made (running");
    terminal_keys("a b c");
    terminal_wait_for("> abc");
    terminal_keys("C-u C-c");
    terminal_wait_for("cancelled after");
    lab_must("kill -CONT %s", survey);
    terminal_wait_for("/help");
    terminal_say("!touch later");
    assert_eventually(lab_exists("later"));
    cr_assert_not(lab_exists("made"));
}
