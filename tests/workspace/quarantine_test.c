/* Quarantine: the sandbox sees its own version, and the host keeps what it had until the user says. */
#include <signal.h>

#include "tests/workspace/inside.h"

TestSuite(quarantine, .init = lab_enter, .fini = lab_leave);

static const char LISTING[] = "find . | LC_ALL=C sort";

static void check_round_trip(void)
{
    const char *before = lab_must("%s", LISTING);
    const struct outcome outcome = inside("mkdir -p .vscode/a && echo task >.vscode/a/b && cat .vscode/a/b");
    const char *session = lab_last_session();

    assert_text(outcome.out, "task\n");
    assert_contains(outcome.err, text_format("postern changes restore %s", session));
    assert_text(json_text(lab_audit_one("file.quarantine"), "path"), ".vscode/a/b");
    assert_text(lab_must("%s", LISTING), before);
    assert_text(assert_passes("cat .vscode/a/b"), "task\n");
    assert_text(lab_must("%s", LISTING), before);
    assert_contains(lab_must("postern changes list %s", session), "quarantined");
    assert_contains(lab_must("postern changes diff %s", session), "+task");
    lab_expect("task\n", "postern changes restore %s && cat .vscode/a/b", session);
    assert_status(lab_sh("postern changes restore %s", session), 1);
    assert_text(assert_passes("cat .vscode/a/b"), "task\n");
}

Test(quarantine, a_write_is_seen_inside_reported_and_can_be_restored)
{
    check_round_trip();
}

Test(quarantine, also_as_root, .init = lab_enter_as_root)
{
    check_round_trip();
}

Test(quarantine, also_with_the_state_on_another_file_system)
{
    lab_must("mkdir -p %s", lab.state);
    assert_status(lab_root_sh("mount -t tmpfs -o uid=%u,gid=%u none %s", lab.uid, lab.uid, lab.state), 0);
    assert_quarantined("mkdir -p new/a && echo task >new/a/b && mv new .vscode", ".vscode/a/b");
    assert_quarantined("ln -s /etc .vscode", ".vscode");
}

Test(quarantine, a_private_version_is_a_file_like_any_other)
{
    const char *script =
        "mkdir -p .vscode/a && cd .vscode && echo 1 >f && echo 2 >>f && chmod 750 f && mv f a/g && "
        "cp -p a/g h && sed -i s/1/3/ h && mv a b && ln -s h link && touch -d @5 h && touch gone && "
        "rm gone && stat -c '%n %F %a' * b/* && stat -c %Y h && cat b/g link && readlink link";

    assert_text(inside_must(script), lab_must("cd $LAB && %s", script));
    cr_assert_not(lab_exists(".vscode"));
    assert_text(inside_must("cat .vscode/link && mv .vscode plain && ls plain"), "3\n2\nb\nh\nlink\n");
    lab_expect("3\n2\n", "cat plain/link");
    assert_text(inside_must("ls -A"), ".git\nREADME\nplain\n");
}

Test(quarantine, removing_a_private_version_drops_it)
{
    inside_must("mkdir -p app/.vscode && touch app/.vscode/tasks.json");
    assert_passes("rm -r app");
    assert_text(inside_must("ls -A"), ".git\nREADME\n");
}

Test(quarantine, the_host_keeps_a_file_that_is_removed_and_written_anew)
{
    lab_write(".vscode/tasks.json", "old\n");
    lab_must("ln -s ../../README .git/hooks/pre-push");
    assert_quarantined("rm -r .vscode && mkdir .vscode && echo new >.vscode/tasks.json",
                       ".vscode/tasks.json");
    assert_quarantined("mv .vscode/tasks.json t && echo new >t && mv t .vscode/tasks.json",
                       ".vscode/tasks.json");
    assert_quarantined("cd .git/hooks && rm pre-push && echo new >pre-push", ".git/hooks/pre-push");
    assert_passes("rm .vscode/tasks.json && echo new >.vscode/tasks.json && rm .vscode/tasks.json");
    cr_assert_not(lab_exists(".vscode/tasks.json"));
}

Test(quarantine, restore_and_discard_take_paths_as_a_shell_completes_them)
{
    inside_must("mkdir .vscode app && echo 1 | tee .vscode/a .vscode/b .envrc app/.envrc .mcp.json");

    const char *session = lab_last_session();

    lab_must("postern changes restore --last --path .vscode/ --path ./.envrc");
    lab_must("postern changes discard --last --path app/.envrc");
    lab_expect("?? .envrc\n?? .vscode/a\n?? .vscode/b\n", "git status --porcelain -uall");
    assert_text(inside_must("cat .envrc .mcp.json; ls -A app"), "1\n1\n");
    assert_status(lab_sh("postern changes restore %s --path nothing", session), 1);
    lab_must("postern changes discard %s", session);
    inside_must("test ! -e .mcp.json");
}

Test(quarantine, restoring_and_discarding_can_be_undone)
{
    lab_write(".mcp.json", "mine\n");
    inside_must("echo theirs >.mcp.json");
    lab_expect("theirs\n", "postern changes restore --last && cat .mcp.json");
    lab_expect("mine\n", "postern undo >&2 && cat .mcp.json");
}

Test(quarantine, your_version_wins)
{
    lab_write(".mcp.json", "old\n");
    inside_must("echo theirs | tee .mcp.json .exrc .nvimrc");

    const char *session = lab_last_session();

    lab_must("echo mine | tee .mcp.json .exrc");
    assert_text(inside_must("cat .mcp.json .exrc .nvimrc"), "mine\nmine\ntheirs\n");

    const struct outcome restore = lab_sh("postern changes restore %s", session);

    assert_status(restore, 1);
    assert_contains(restore.err, ".mcp.json");
    lab_expect("mine\nmine\ntheirs\n", "cat .mcp.json .exrc .nvimrc");
}

Test(quarantine, your_version_also_wins_during_a_call)
{
    struct process *call =
        inside_start("", "echo theirs | tee .mcp.json >.exrc; echo written; read go;"
                         "until test $(cat .mcp.json .exrc | uniq) = mine; do sleep .02; done 2>/dev/null");

    assert_text(process_line(call), "written");
    lab_must("echo mine >.mcp.json && echo mine >draft && mv draft .exrc");
    process_send(call, "go\n");
    assert_status(process_finish(call), 0);
    lab_expect("mine\nmine\n", "cat .mcp.json .exrc");
}

Test(quarantine, what_you_save_during_a_call_is_left_alone)
{
    struct process *call = inside_start("", "touch busy; read go; cat .vscode/tasks.json");

    lab_must(
        "mkdir .vscode && for i in $(seq 100); do echo $i >.vscode/t && mv .vscode/t .vscode/tasks.json && "
        "git config a.b $i || exit; done");
    process_send(call, "go\n");
    assert_text(process_finish(call).out, "began\n100\n");
    cr_assert_eq(quarantine_count(), 0);
    lab_expect("100\n100\n", "cat .vscode/tasks.json && git config a.b");
}

Test(quarantine, saving_the_config_opens_no_window)
{
    struct process *call = inside_start(
        "", "until test -e stop; do echo '[core]pager=planted' >>.git/config; done 2>/dev/null; true");

    lab_expect("", "for i in $(seq 100); do git config a.b $i; grep planted .git/config; done; touch stop");
    assert_status(process_finish(call), 0);
    lab_expect("100\n", "git config a.b && ! grep planted .git/config");
}

Test(quarantine, a_planted_file_is_not_on_the_host_for_an_instant)
{
    struct process *call = inside_start(
        "",
        "for i in $(seq 100); do echo planted >.envrc; mkdir d; echo planted >d/f; mv d .zed; rm -r .zed .envrc; done;"
        "touch stop");

    while (!lab_exists("stop")) {
        assert_lacks(lab_read(".envrc"), "planted");
        assert_lacks(lab_read(".zed/f"), "planted");
    }
    assert_text(process_finish(call).err, "");
}

Test(quarantine, nothing_is_put_into_the_workspace_unasked)
{
    lab_must("rm -r .git/hooks && echo A=1 >.env");

    const char *before = lab_must("%s", LISTING);
    struct process *call = inside_start("", "read go");

    assert_text(lab_must("%s", LISTING), before);
    process_finish(call);
    assert_text(lab_must("%s", LISTING), before);
}

Test(quarantine, a_crash_lands_nothing_and_loses_nothing)
{
    struct process *call = inside_start("", "echo planted >.mcp.json; echo written; read go");
    const char *session = lab_last_session();

    assert_text(process_line(call), "written");
    kill(call->pid, SIGKILL);
    process_finish(call);
    assert_lacks(lab_read(".mcp.json"), "planted");
    assert_text(inside_must("cat .mcp.json"), "planted\n");
    cr_assert_not(lab_exists(".mcp.json"));
    lab_expect("planted\n", "postern changes restore %s && cat .mcp.json", session);
}

Test(quarantine, many_sessions_share_a_workspace)
{
    lab_write("app/.env", "KEY=secret\n");
    lab_expect("20\n",
               "for i in $(seq 20); do postern run -- sh -c "
               "'! grep secret app/.env && echo x >>.envrc && sleep .3 && grep -q x .envrc && echo ran' & "
               "done | grep -c '^ran$'");
    cr_assert_not(lab_exists(".envrc"));
}

static void check_installer(const char *install)
{
    inside_must(text_format("hook='#!/bin/sh\necho hooked'; %s", install));

    const char *session = lab_last_session(), *commit = "git commit -q --allow-empty -m a 2>&1";

    assert_text(assert_passes(commit), "hooked\n");
    lab_expect("", "%s", commit);
    lab_expect("hooked\n", "postern changes restore %s && %s", session, commit);
    assert_passes(text_format("hook='#!/bin/sh\necho hooked'; %s", install));
}

Test(quarantine, a_hook_runs_inside_and_outside_once_restored)
{
    check_installer("echo \"$hook\" >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit");
}

Test(quarantine, also_from_an_installer_that_sets_the_hooks_path)
{
    check_installer(
        "git config core.hooksPath .husky/_ && mkdir -p .husky/_ && echo '*' >.husky/_/.gitignore && "
        "echo \"$hook\" >.husky/_/pre-commit && chmod 755 .husky/_/pre-commit");
}

Test(quarantine, also_from_one_that_keeps_the_old_hook_and_a_checksum)
{
    lab_write(".git/hooks/pre-commit", "#!/bin/sh\n");
    check_installer(
        "cd .git && { test -e hooks/pre-commit.old || mv hooks/pre-commit hooks/pre-commit.old; } && "
        "echo \"$hook\" | install /dev/stdin hooks/pre-commit && echo 1 >info/lefthook.checksum");
}

Test(quarantine, also_from_one_that_links_the_hook)
{
    lab_write("check", "#!/bin/sh\necho hooked\n");
    check_installer("ln -sf ../../check .git/hooks/pre-commit");
}

static void start_offer(const char *script)
{
    terminal_start("postern run -- sh -c '%s'; echo status=$?", script);
    terminal_wait_for("Type a letter");
    assert_contains(terminal_screen(), "+planted");
}

Test(quarantine, a_terminal_shows_the_diff_and_yes_restores)
{
    start_offer("echo planted >.mcp.json; exit 3");
    cr_assert_not(lab_exists(".mcp.json"));
    terminal_keys("y Enter");
    terminal_wait_for("status=3");
    assert_text(lab_read(".mcp.json"), "planted\n");
}

Test(quarantine, no_keeps_it_in_quarantine)
{
    start_offer("echo planted >.mcp.json");
    terminal_keys("n Enter");
    terminal_wait_for("status=0");
    assert_contains(terminal_screen(), "postern changes restore");
    cr_assert_not(lab_exists(".mcp.json"));
    lab_expect("planted\n", "postern changes restore --last && cat .mcp.json");
}

Test(quarantine, yes_restores_only_what_was_shown)
{
    start_offer("echo planted >.mcp.json");
    inside_must("echo swapped >.mcp.json");
    terminal_keys("y Enter");
    terminal_wait_for("status=0");
    assert_contains(terminal_screen(), "have changed since you saw them");
    cr_assert_not(lab_exists(".mcp.json"));
}
