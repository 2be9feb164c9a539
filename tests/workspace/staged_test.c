#include <signal.h>

#include "tests/workspace/trees.h"

TestSuite(staged, .init = lab_enter, .fini = lab_leave);

static const char *stage(const char *script)
{
    return tree_change("--staged", script);
}

static void check_apply(void)
{
    lab_must("%s", TREE_FILES);

    const char *before = tree_listing();
    const char *seen =
        stage(text_format("%s && mkdir -m 750 hollow && chmod 700 anew && %s", TREE_EDITS, TREE_LISTING));

    assert_text(tree_listing(), before);
    lab_must("postern changes apply --last");
    assert_text(tree_listing(), seen);
    lab_expect("", "find . ! -user $(id -u); postern changes apply --last");
    lab_must("postern undo");
    assert_text(tree_listing(), before);
}

Test(staged, apply_makes_the_workspace_what_the_call_saw)
{
    check_apply();
}

Test(staged, also_as_root, .init = lab_enter_as_root)
{
    check_apply();
}

Test(staged, the_diff_is_one_that_git_applies)
{
    lab_must("%s", TREE_FILES);

    const char *seen = stage(text_format("%s && %s", TREE_EDITS, TREE_LISTING));

    assert_contains(lab_must("postern changes diff --last"),
                    "--- a/edit\n+++ b/edit\n@@ -4,7 +4,7 @@\n 4\n 5\n 6\n-7\n+seven\n");
    lab_must("postern changes diff --last >../patch && git apply ../patch");
    assert_text(tree_listing(), seen);
}

Test(staged, patch_reads_the_diff_too)
{
    stage("echo more >>README && echo new >'a b'");
    lab_expect("more\nnew\n", "postern changes diff --last | patch -sp1 && tail -1 README && cat 'a b'");
}

Test(staged, the_user_is_told_and_discard_leaves_nothing)
{
    const char *before = tree_listing();

    assert_lacks(inside_with("--staged", "true").err, "postern changes");
    assert_contains(inside_with("--staged", "mkdir -p a/b && touch a/b/c ~/cache && chmod 0 a/b a").err,
                    "postern changes apply");
    lab_must("postern changes discard --last && postern changes apply --last");
    assert_text(tree_listing(), before);
    lab_expect("", "find %s -name c -o -name cache", lab.state);
}

Test(staged, secrets_stay_hidden_and_in_place)
{
    lab_write("app/.env", "KEY=sesame\n");
    assert_lacks(stage("cat app/.env; rm -r app; echo 1 >a"), "sesame");
    lab_expect("1\nKEY=sesame\n", "postern changes apply --last && cat a app/.env");
    assert_contains(tree_change("--staged --unhide app/.env", "cat app/.env"), "sesame");
}

Test(staged, what_the_host_would_run_goes_to_quarantine)
{
    static const char *const held[] = {".envrc",
                                       ".vscode/tasks.json",
                                       "Makefile",
                                       "tools/hooks/pre-push",
                                       "new/.git/hooks/pre-push",
                                       ".git/hooks/pre-push"};

    lab_must("git config core.hooksPath tools/hooks");
    set_files_policy("\"protect\": [\"Makefile\"]");
    stage(
        "git init -q new && git -C new config core.pager x && mkdir -p .vscode tools/hooks && "
        "echo run | tee .envrc .vscode/tasks.json Makefile tools/hooks/pre-push new/.git/hooks/pre-push "
        ".git/hooks/pre-push plain && git config core.pager x && git remote add origin https://example.com/a");
    assert_contains(lab_sh("postern changes diff --last").err, "apply will quarantine .envrc");
    assert_status(lab_sh("postern changes apply --last"), 1);
    for (size_t i = 0; i < ARRAY_COUNT(held); i++) {
        assert_contains(lab_must("postern changes list --last"), text_format("quarantined  %s\n", held[i]));
        cr_assert_not(lab_exists(held[i]), "%s was applied", held[i]);
    }
    lab_expect("run\norigin\n",
               "cat plain; git remote; ! git config core.pager && ! git -C new config core.pager");
    lab_expect("run\nx\n", "postern changes restore --last && cat .envrc && git config core.pager");
}

Test(staged, special_files_and_pointers_out_do_not_land)
{
    static const char *const refused[] = {".git/commondir", "pipe", "tools", "fake/.git"};

    lab_must("git config core.hooksPath tools/hooks");
    stage(
        "mkdir fake && mkfifo pipe && ln -s /tmp tools && echo 'gitdir: ../../x' >fake/.git && echo fine >plain && "
        "echo /tmp >.git/commondir");

    const struct outcome outcome = lab_sh("postern changes apply --last");

    assert_status(outcome, 1);
    for (size_t i = 0; i < ARRAY_COUNT(refused); i++) {
        assert_contains(outcome.err, text_format(" %s:", refused[i]));
        cr_assert_neq(lab_sh("ls -d %s", refused[i]).status, 0, "%s was applied", refused[i]);
    }
    assert_text(lab_read("plain"), "fine\n");
}

Test(staged, what_the_user_changed_meanwhile_is_kept)
{
    lab_must(
        "mkdir folder swapped ../other && for f in edited deleted removed folder/a swapped/a untouched; do echo old >$f; done;"
        "echo mine >../other/a");
    stage("for f in edited removed both swapped/a untouched; do echo theirs >$f; done; rm -r deleted folder");
    lab_must("touch -r edited ../stamp; for f in edited deleted both folder/new; do echo mine >$f; done; "
             "touch -r ../stamp edited; rm removed; rm -r swapped; mv ../other swapped");
    assert_status(lab_sh("postern changes apply --last"), 1);
    lab_expect("mine\nmine\nmine\nmine\nmine\ntheirs\n",
               "cat edited deleted both folder/new swapped/a untouched");
    cr_assert_not(lab_exists("removed"));
    assert_contains(lab_must("postern changes diff --last"), "-mine\n+theirs\n");
}

Test(staged, a_change_during_the_session_counts_too)
{
    struct process *call = inside_start("--staged", "echo theirs >README; echo written; read go");

    assert_text(process_line(call), "written");
    lab_write("README", "mine\n");
    assert_contains(lab_sh("postern changes apply --last").err, "still running");
    assert_status(lab_sh("postern changes discard --last"), 1);
    process_finish(call);
    assert_status(lab_sh("postern changes apply --last"), 1);
    assert_text(lab_read("README"), "mine\n");
}

Test(staged, apply_follows_no_link)
{
    lab_must("mkdir folder ../outside && ln -s ../outside way");
    stage("echo x >folder/a && rm way && mkdir way && echo x >way/b");
    lab_must("rmdir folder && ln -s ../outside folder");
    assert_status(lab_sh("postern changes apply --last"), 1);
    lab_expect("", "ls ../outside");
    assert_text(lab_read("way/b"), "x\n");
}

Test(staged, commits_and_new_repositories_are_applied)
{
    stage("echo 1 >a && git add -A && git commit -qm staged && git branch config && git branch hooks/x && "
          "git init -q new && git worktree add -q tree");
    assert_lacks(lab_must("postern changes diff --last"), "b/.git/");
    lab_expect("staged\n", "postern changes apply --last && git fsck && git -C new status >/dev/null && "
                           "git -C tree log -1 --format=%%s hooks/x");
}

Test(staged, a_commit_is_applied_whole_or_not_at_all)
{
    stage("git commit -q --allow-empty -m theirs && git tag theirs");
    lab_must("git commit -q --allow-empty -m mine");
    assert_status(lab_sh("postern changes apply --last"), 1);
    lab_expect("mine\n", "git tag; git log -1 --format=%%s");
}

Test(staged, git_status_on_both_sides_is_no_conflict)
{
    stage("touch README && git status && echo 1 >a");
    lab_expect("1\n", "touch README && git status >/dev/null && postern changes apply --last && cat a");
}

static const char RENAME_AND_COMMIT[] =
    "git mv moved renamed && rm -r gone && echo 1 >>edit && git commit -qam staged";

static void assert_committed(void)
{
    lab_expect("staged\n21\n",
               "git fsck --no-dangling && git status -s && git log -1 --format=%%s && wc -l <renamed/a");
}

Test(staged, a_folder_can_be_renamed_without_a_copy_by_the_command)
{
    lab_must("%s; chmod 750 gone/deep", TREE_FILES);

    const char *seen =
        stage(text_format("python3 -c \"import os; os.rename('gone', 'anew/here')\" && %s", TREE_LISTING));

    assert_contains(seen, "./anew/here/deep d 750");
    assert_contains(lab_must("postern changes list --last"),
                    "renamed      gone/deep/a -> anew/here/deep/a (staged)\n");
    lab_must("postern changes apply --last");
    assert_text(tree_listing(), seen);
}

Test(staged, a_rename_is_applied_whole_or_not_at_all)
{
    lab_must("%s", TREE_FILES);
    stage("mv edit target");
    lab_write("target", "mine\n");
    assert_status(lab_sh("postern changes apply --last"), 1);
    lab_expect("mine\n20\n", "cat target; wc -l <edit");
}

Test(staged, an_apply_that_is_killed_at_any_point_is_all_or_nothing)
{
    lab_must("%s", TREE_FILES);

    const char *before = tree_listing_with_git();
    int point = 1;

    for (bool was_killed = true; was_killed; point += 7) {
        const char *seen = stage(text_format("%s && %s", RENAME_AND_COMMIT, TREE_LISTING));

        was_killed = postern_killed_at(point, "changes apply --last");
        lab_must("postern changes list --last");
        if (!text_equal(tree_listing_with_git(), before))
            assert_text(tree_listing(), seen);
        lab_must("postern changes apply --last");
        assert_text(tree_listing(), seen);
        assert_committed();
        lab_must("postern undo");
        assert_text(tree_listing_with_git(), before);
    }
    cr_assert_gt(point, 50);
}

Test(staged, an_apply_that_fills_the_disk_changes_nothing)
{
    small_disk_mount();
    lab_must("%s", TREE_FILES);

    const char *before = tree_listing_with_git();
    int free_kb = 0;

    stage(text_format("seq 20000 >large && git add large && %s", RENAME_AND_COMMIT));
    lab_must("rm -f %s/workspaces/*/store/reserve", lab.state);
    for (;; free_kb += 12) {
        small_disk_fill(free_kb);

        const struct outcome outcome = lab_sh("postern changes apply --last");

        small_disk_empty();
        if (outcome.status != 0)
            assert_contains(outcome.err, "No space");
        lab_must("postern changes list --last");
        if (outcome.status == 0 || !text_equal(tree_listing_with_git(), before))
            break;
    }
    cr_assert_gt(free_kb, 100);
    assert_committed();
}

Test(staged, a_clock_that_steps_back_changes_nothing)
{
    stage("echo first >first");
    lab_must(
        "python3 -c 'import struct, sys, time; sys.stdout.buffer.write(struct.pack(\"q\", int(time.time() + 9e5) * 10**6))' "
        ">%s/newest",
        lab.state);
    stage("echo ahead >ahead");
    stage("echo theirs >README; echo last >last");
    lab_must("echo mine >README && touch -d '2 days ago' README");
    assert_status(lab_sh("postern changes apply --last"), 1);
    lab_expect("README\nlast\nmine\n", "LC_ALL=C ls; cat README");
}

Test(staged, a_killed_session_can_still_be_applied)
{
    struct process *call = inside_start("--staged", "echo kept >a; echo written; sleep 60");

    assert_text(process_line(call), "written");
    kill(call->pid, SIGKILL);
    process_finish(call);
    lab_expect("kept\n", "postern changes apply --last && cat a");
}

Test(staged, a_linked_worktrees_repository_is_staged_with_it)
{
    lab_must("mv ../work ../main && git -C ../main worktree add -q ../work");
    stage("echo 1 >a && git add a && git commit -qm staged");
    lab_expect("start\n", "git status -s; git log -1 --format=%%s");
    lab_expect("staged\n",
               "postern changes apply --last && git fsck && git status -s && git log -1 --format=%%s");
    lab_expect("start\n", "postern undo && git fsck && git status -s && git log -1 --format=%%s");
}

static void check_files_of_another_group(void)
{
    lab_must("mkdir shared && echo old >shared/a && echo old >shared/b");
    assert_status(lab_root_sh("chgrp -R 4243 shared README"), 0);
    stage("echo new >>shared/a && echo new >shared/c && mv README shared");
    lab_expect("old\nnew\nold\nnew\n",
               "postern changes apply --last && test -e shared/README && cat shared/[abc]");
}

Test(staged, files_of_another_group_can_be_changed)
{
    check_files_of_another_group();
}

Test(staged, and_so_they_can_as_root, .init = lab_enter_as_root)
{
    check_files_of_another_group();
}

static void check_mount_is_refused(void)
{
    assert_status(lab_root_sh("mkdir disk && mount -t tmpfs -o mode=777 disk disk"), 0);

    const struct outcome outcome = lab_sh("postern run --staged -- echo began");

    assert_status(outcome, 125);
    assert_text(outcome.out, "");
    assert_contains(outcome.err, "disk is a mount");
    lab_expect("1\n", "postern run -- sh -c 'echo 1 >disk/a' && cat disk/a && postern undo && ls disk");
}

Test(staged, a_mount_inside_is_refused_before_the_command_starts)
{
    check_mount_is_refused();
}

Test(staged, and_so_it_is_as_root, .init = lab_enter_as_root)
{
    check_mount_is_refused();
}

/* A ramfs can't be id-mapped. */
Test(staged, root_can_stage_without_id_mapping, .init = lab_enter_as_root)
{
    lab_must("mkdir ../ram && mount -t ramfs ram ../ram && echo old >../ram/a");
    lab_must("postern run -C ../ram --staged -- sh -c 'echo new >>a'");
    lab_expect("old\nold\nnew\n", "cat ../ram/a && postern changes apply --last && cat ../ram/a");
}

static char *empty_layer(void)
{
    inside_must("true");
    return text_format("%s/sessions/%s/environments/main/staged", lab.state, lab_last_session());
}

Test(staged, a_layer_of_the_first_format_is_applied)
{
    const char *layer = empty_layer();

    sample_copy("staged-origin-v1.json", text_format("%s/origin.json", layer));
    lab_write(text_format("%s/upper/new", layer), "applied\n");
    lab_write(text_format("%s/upper/deleted", layer), "refused\n");
    lab_write(text_format("%s/upper/README", layer), "refused\n");
    lab_must("sed -i 's/\"began_ns\": \"[0-9]*/\"began_ns\": \"1/' %s/origin.json", layer);
    assert_contains(lab_sh("postern changes apply --last").err, "left out deleted");
    lab_expect("?? new\n", "git status -s");
}

Test(staged, a_layer_of_the_second_format_is_applied)
{
    const char *layer = empty_layer();

    sample_copy("staged-origin-v2.json", text_format("%s/origin.json", layer));
    sample_copy("staged-base-v2", text_format("%s/base", layer));
    lab_write(text_format("%s/upper/new", layer), "applied\n");
    lab_write(text_format("%s/upper/since deleted", layer), "refused\n");
    assert_contains(lab_sh("postern changes apply --last").err, "left out since deleted");
    lab_expect("?? new\n", "git status -s");
    lab_must("sed -i 's/\"version\": *2/\"version\": 3/' %s/origin.json", layer);
    assert_contains(lab_sh("postern changes apply --last").err, "later version");
}

Test(staged, bad_usage_is_refused)
{
    inside_must("true");
    assert_status(lab_sh("postern changes diff"), 2);
    assert_status(lab_sh("postern changes apply nonesuch"), 2);
    assert_status(lab_sh("postern changes merge --last"), 2);
    assert_contains(lab_must("postern changes apply --help"), "Examples");
}

Test(staged, a_secret_that_the_host_replaces_stays_hidden)
{
    lab_write(".env", "KEY=old\n");

    struct process *call = inside_start("--staged", "read go; cat .env; echo end");

    lab_must("echo KEY=new >draft && mv draft .env");
    process_send(call, "go\n");

    const char *seen = process_finish(call).out;

    assert_contains(seen, "end\n");
    assert_lacks(seen, "=new");
    assert_lacks(seen, "=old");
}

Test(staged, root_applies_another_users_session_in_that_users_name)
{
    const struct outcome outcome = lab_root_sh(
        "export XDG_STATE_HOME=\"$LAB/root-state\"; user=$(stat -c %%U .) && "
        "postern run --user $user --staged -- sh -c 'mkdir new && echo x >new/a && echo x >>README' && "
        "postern changes apply --last && postern run --user $user -- touch .envrc && test ! -e .envrc && "
        "postern changes restore --last && stat -c %%u new new/a README .envrc | sort -u");

    assert_status(outcome, 0);
    assert_text(outcome.out, text_format("%u\n", lab.uid));
}

static void check_deletion_during_the_session(void)
{
    lab_must("mkdir -p a/b gone && for f in edited a/b/replaced gone/a moved; do echo old >$f; done");

    struct process *call = inside_start(
        "--staged", "read go; echo x >>edited; echo x >gone/new; mv moved renamed; echo x >a/b/new; "
                    "sed -i s/old/new/ a/b/replaced; echo written; read go");

    process_send(call, "go\n");
    assert_text(process_line(call), "written");
    lab_must("rm -r edited a/b/replaced gone");
    process_finish(call);
    assert_status(lab_sh("postern changes apply --last"), 1);
    lab_expect("README\na\ngone\nrenamed\nnew\nnew\n", "LC_ALL=C ls; ls a/b; ls gone");
}

Test(staged, what_the_user_deletes_during_the_session_does_not_come_back)
{
    check_deletion_during_the_session();
}

Test(staged, nor_does_it_as_root, .init = lab_enter_as_root)
{
    check_deletion_during_the_session();
}

Test(staged, a_git_folder_inside_a_submodules_is_judged_too)
{
    stage("mkdir -p .git/modules/a x && touch .git/modules/a/HEAD && git init -q --bare .git/modules/a/b && "
          "git -C .git/modules/a/b config core.pager x && echo 'gitdir: ../.git/modules/a/b' >x/.git");
    assert_status(lab_sh("postern changes apply --last"), 1);
    assert_lacks(lab_read(".git/modules/a/b/config"), "pager");
    assert_text(lab_sh("git -C x config core.pager").out, "");
}

Test(staged, a_new_submodule_is_applied)
{
    stage("git clone -q . /tmp/lib && git -C /tmp/lib branch config && git -c protocol.file.allow=always "
          "-c url./tmp/.insteadOf=https://example.com/ submodule add -q https://example.com/lib deps/lib");
    lab_expect("start\n",
               "postern changes apply --last && git -C deps/lib log -1 --format=%%s origin/config");
}

Test(staged, protected_names_in_another_letter_case_do_not_land)
{
    stage("mkdir -p .GIT .git/Hooks Docs && printf '[core]\\npager = x\\n' | "
          "tee .ENVRC .GIT/config .git/Config .git/Hooks/pre-push Docs/Config");
    assert_status(lab_sh("postern changes apply --last"), 1);
    lab_expect("Docs/Config\n", "grep -rl 'pager = x' .ENVRC .GIT .git Docs || true");
}
