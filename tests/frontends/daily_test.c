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
