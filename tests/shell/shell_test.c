/* `postern shell` and `postern exec`. */
#include <signal.h>

#include "tests/support/lab.h"

TestSuite(shell, .init = lab_enter, .fini = lab_leave);

static void work_in(const char *shell)
{
    if (lab_sh("command -v %s", shell).status != 0)
        cr_skip_test("%s is not installed", shell);
    terminal_start("SHELL=$(command -v %s) postern shell; echo left $?", shell);
    terminal_wait_for("(postern) ");
    terminal_keys("'sleep 100' Enter");
    assert_eventually(lab_sh("pgrep -x sleep").status == 0);
    terminal_keys("C-z");
    terminal_keys("'echo $POSTERN_SHELL >made; pkill -9 sleep' Enter");
    assert_eventually(text_equal(lab_read("made"), "1\n") && lab_sh("pgrep -r S,T -x sleep").status != 0);
    terminal_keys("'exec sh -c \"exit 3\"' Enter");
    terminal_wait_for("left 3");
    lab_must("postern undo && test ! -e made");
}

Test(shell, bash)
{
    work_in("bash");
}

Test(shell, zsh_keeps_its_history)
{
    work_in("zsh");
    assert_contains(lab_must("postern run -- sh -c 'cat ~/.zsh_history'"), "sleep 100");
}

Test(shell, fish)
{
    work_in("fish");
}

Test(shell, the_mark_outlasts_a_new_prompt)
{
    terminal_start("SHELL=/bin/bash postern shell");
    terminal_wait_for("(postern) ");
    terminal_keys("'PS1=own-$((6*7))' Enter");
    terminal_wait_for("(postern) own-42");
}

static struct process *start_session(void)
{
    struct process *session = lab_start(
        "exec postern run -- sh -c 'echo shared >/tmp/note; exec python3 -u -m http.server -b 127.0.0.1 3000 2>/dev/null'");

    assert_contains(process_line(session), "Serving");
    return session;
}

Test(shell, exec_joins_the_live_session)
{
    lab_write("below/page", "served\n");
    start_session();
    lab_expect(
        "served\nshared\npiped\npage\n",
        "cd below; echo piped | postern exec -- sh -c 'curl -s localhost:3000/below/page; cat /tmp/note -; ls'");
    cr_assert_neq(lab_sh("curl -s localhost:3000").status, 0);

    const struct outcome outcome =
        lab_sh("postern exec %s -- sh -c 'curl -s denied.test >/dev/null; echo out; echo err >&2; exit 7'",
               lab_last_session());

    assert_status(outcome, 7);
    cr_assert_str_eq(outcome.out, "out\n");
    assert_contains(outcome.err, "err\npostern: refused denied.test:80");
    assert_status(lab_sh("postern exec -- no-such-program"), 127);
    cr_assert_eq(cJSON_GetArraySize(lab_audit("call.start")), 4);
}

Test(shell, exec_says_when_there_is_no_session_or_several)
{
    assert_contains(lab_sh("postern exec -- true").err, "no session is running");
    start_session();
    assert_status(lab_sh("mkdir ../other && cd ../other && postern exec -- true"), 125);
    start_session();
    assert_contains(lab_sh("postern exec -- true").err, "several sessions");
}

Test(shell, an_exec_ends_with_its_client_or_its_session)
{
    struct process *session = start_session();
    struct process *client = lab_start("exec postern exec -- sh -c 'echo up; exec sleep 100'");

    cr_assert_str_eq(process_line(client), "up");
    kill(client->pid, SIGKILL);
    assert_eventually(lab_sh("pgrep -x sleep").status != 0);
    client = lab_start("exec postern exec -- sh -c 'echo up; exec sleep 100'");
    cr_assert_str_eq(process_line(client), "up");
    kill(session->pid, SIGTERM);
    assert_contains(process_finish(client).err, "the session has ended");
}

Test(shell, exec_without_a_command_is_a_shell_on_the_terminal)
{
    start_session();
    terminal_start("SHELL=/bin/bash postern exec; echo left $?");
    terminal_wait_for("(postern) ");
    terminal_keys("'cat /tmp/note; stty size; exit 4' Enter");
    terminal_wait_for("left 4");
    assert_contains(terminal_screen(), "shared\n30 100");
}
