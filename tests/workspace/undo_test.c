#include <signal.h>

#include "tests/support/model_server.h"
#include "tests/workspace/trees.h"

TestSuite(undo, .init = lab_enter, .fini = lab_leave);

static const char COMMIT[] = "git add -A && git commit -qm edits && git tag edits";

static void assert_left(const char *arguments, const char *path)
{
    const struct outcome outcome = lab_sh("postern %s", arguments);

    assert_status(outcome, 1);
    assert_contains(outcome.err, text_format("left %s alone", path));
}

static void check_undo_and_redo(void)
{
    lab_must(
        "%s; echo '*.o' >.git/info/exclude; seq 3 | tee ignored.o >untracked; touch -d @1000 edit remove",
        TREE_FILES);

    const char *before = tree_listing_with_git();

    inside_must(text_format("%s && rm ignored.o untracked && mkdir -m 500 hollow && chmod 700 anew . && %s",
                            TREE_EDITS, COMMIT));

    const char *after = tree_listing_with_git();

    for (int round = 0; round < 3; round++) {
        lab_must("postern undo");
        assert_text(tree_listing_with_git(), before);
        lab_expect("1000\n1000\n", "stat -c %%Y edit remove");
        lab_must("postern redo");
        assert_text(tree_listing_with_git(), after);
    }
    lab_expect("", "git fsck && git status -s && find . ! -user $(id -u)");
}

Test(undo, takes_back_every_kind_of_change_and_redo_reverses_it)
{
    check_undo_and_redo();
}

Test(undo, also_as_root, .init = lab_enter_as_root)
{
    check_undo_and_redo();
}

Test(undo, works_outside_a_repository)
{
    lab_must("%s; rm -rf .git", TREE_FILES);

    const char *before = tree_listing();

    inside_must(TREE_EDITS);
    lab_must("cd / && postern undo -C %s", lab.workspace);
    assert_text(tree_listing(), before);
}

Test(undo, works_where_the_state_is_on_another_disk)
{
    lab_must("%s; mkdir ~/.local", TREE_FILES);
    assert_status(lab_root_sh("mount -t tmpfs state ~/.local"), 0);

    const char *before = tree_listing_with_git();

    inside_must(text_format("%s && rm -rf .git", TREE_EDITS));

    const char *after = tree_listing_with_git();

    lab_must("postern undo");
    assert_text(tree_listing_with_git(), before);
    lab_must("postern redo");
    assert_text(tree_listing_with_git(), after);
}

Test(undo, finds_the_workspace_from_a_folder_in_it_when_the_repository_has_gone)
{
    lab_must("mkdir sub");
    inside_must("rm -rf .git");
    lab_expect("start\n", "cd sub && postern undo && git log --format=%%s");
}

Test(undo, goes_back_a_session_at_a_time_and_redo_forward)
{
    for (int i = 1; i <= 3; i++)
        inside_must(text_format("echo %d >>log", i));
    inside_must("cat log");
    lab_expect("1\n2\n1\n", "postern undo && cat log && postern undo && cat log");
    lab_expect("README\n", "postern undo && ls");
    assert_contains(lab_sh("postern undo").err, "nothing to undo");
    lab_expect("1\n1\n2\n", "postern redo && cat log && postern redo && cat log");
    lab_expect("1\n", "postern undo && cat log");
    lab_expect("1\n2\n3\n", "postern redo && postern redo && cat log");
    assert_contains(lab_sh("postern redo").err, "nothing to redo");
}

Test(undo, takes_a_named_session_and_leaves_later_work)
{
    inside_must("echo 1 | tee first >both");

    const char *session = lab_last_session();

    inside_must("echo 2 | tee second >both");
    assert_left(text_format("undo %s", session), "both");
    lab_expect("README\nboth\nsecond\n2\n", "LC_ALL=C ls; cat both");
    lab_expect("README\n", "postern undo && postern undo %s && ls", session);
}

Test(undo, leaves_and_names_what_the_user_has_changed_since)
{
    inside_must("mkdir folder && echo theirs | tee README made folder/a >other");
    lab_must(
        "touch -r made ../time; echo 'mine  ' >made; touch -r ../time made; echo mine | tee README >folder/b");
    assert_left("undo", "made");
    lab_expect("mine\nmine  \nmine\nb\n", "cat README made folder/b; ls folder; test ! -e other");
    lab_write("other", "mine\n");
    assert_left("redo", "other");
    lab_expect("mine\ntheirs\n", "cat other folder/a");
}

Test(undo, gits_files_go_back_together_or_not_at_all)
{
    inside_must("echo 1 >a && git add a && git commit -qm theirs && git tag theirs && echo 2 >b");
    lab_must("git commit -q --allow-empty -m mine");

    const char *script = "find .git -type f | sort | xargs cksum", *repository = lab_must("%s", script);

    assert_left("undo", ".git/refs/heads/main");
    assert_text(lab_must("%s", script), repository);
    cr_assert_not(lab_exists("b"));
}

Test(undo, a_look_with_git_is_no_change_and_a_new_branch_keeps_its_objects)
{
    inside_must("echo 1 >a && git add a && git commit -qm theirs");
    lab_must("touch README && git status && git branch keep");
    lab_expect("start\n1\n", "postern undo && git fsck && git log -1 --format=%%s && git show keep:a");
}

Test(undo, a_path_does_not_split_a_repository)
{
    inside_must("echo 1 >a && git add a && git commit -qm theirs");
    assert_status(lab_sh("postern undo --path .git/objects"), 1);
    assert_status(lab_sh("postern undo --path .git/index"), 1);
    lab_expect("theirs\n", "git fsck && git status -s && git log -1 --format=%%s");
    lab_expect("?? a\nstart\n", "postern undo --path .git && git status -s && git log -1 --format=%%s");
}

Test(undo, redo_gives_a_file_its_second_name_again)
{
    lab_write("a", "kept\n");
    inside_must("chmod 600 a && ln a b");
    lab_must("postern undo && test ! -e b && postern redo && test a -ef b && postern undo");
    lab_expect("kept\n", "test ! -e b && cat a");
}

/* The store then has a copy with the right time, and the file itself with the wrong one. */
Test(undo, also_if_the_file_was_retimed_and_opened_for_writing)
{
    static const char *const scripts[] = {
        ": >>b && touch -c -d @1000 b && ln b a",
        ": >>b && touch -c -d @1000 b && ln b c",
        "touch -c -d @1000 b && : >>b && ln b a",
        "touch -c -d @1000 b && : >>b && ln b c",
    };

    for (size_t i = 0; i < ARRAY_COUNT(scripts); i++) {
        lab_must("rm -f ? && echo kept >b && touch -d @500 b");
        inside_must(scripts[i]);
        for (int round = 0; round < 2; round++)
            lab_expect("500\n1000\n",
                       "postern undo && stat -c %%Y ? && postern redo && test [ac] -ef b && stat -c %%Y b");
    }
}

Test(undo, a_file_with_the_name_of_a_draft_is_like_any_other)
{
    lab_must("echo mine >.postern-draft && echo 1 | tee a >b && ln a ../a");
    inside_must("echo 2 | tee -a a >b");
    lab_expect("mine\n1\n1\n", "postern undo && cat .postern-draft a b");
    inside_must("mv b .postern-draft && ln a c && echo 3 >README");
    lab_expect("mine\n1\n", "postern undo && cat .postern-draft b");
    lab_expect(".postern-draft\n1\n", "postern redo && echo .postern* && cat .postern-draft");
}

#define COMMIT_AS "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m "

Test(undo, takes_away_a_repository_that_was_made_or_moved_in_a_folder)
{
    lab_write("was-a-file", "text\n");
    inside_must(
        "rm was-a-file && for folder in new/deep was-a-file; do git init -q $folder && (cd $folder && " COMMIT_AS
        "one); done");
    lab_must("postern undo && test ! -e new && test -f was-a-file && postern redo && git -C new/deep fsck");
    inside_must("mv new moved && cd moved/deep && " COMMIT_AS "two");
    lab_expect("one\n", "postern undo && test ! -e moved && git -C new/deep log --format=%%s");
}

Test(undo, leaves_a_new_repository_in_which_the_user_has_worked)
{
    inside_must("git init -q new && cd new && " COMMIT_AS "one");
    lab_must("git -C new branch mine");
    assert_status(lab_sh("postern undo"), 1);
    lab_expect("one\n", "git -C new fsck && git -C new log --format=%%s mine");
}

#define ADD_SUBMODULE \
    "git -c protocol.file.allow=always submodule -q add \"$PWD/lib\" sub && git commit -qm sub"

Test(undo, takes_a_new_submodule_away_whole_unless_the_user_has_worked_in_it)
{
    lab_must("git init -q lib && cd lib && " COMMIT_AS "one && echo lib >../.git/info/exclude");

    const char *before = tree_listing_with_git();

    inside_must(ADD_SUBMODULE);
    lab_must("postern undo");
    assert_text(tree_listing_with_git(), before);
    lab_must("postern redo && git -C sub branch mine");
    assert_left("undo", ".git/modules/sub");
    lab_expect("one\n", "git --git-dir .git/modules/sub --work-tree . log --format=%%s mine");
}

Test(undo, a_look_at_a_renamed_repository_is_no_change)
{
    lab_must("git init -q lib && cd lib && echo 1 >f && git add f && " COMMIT_AS "one");
    inside_must("mv lib moved");
    lab_must("git -C moved update-index --force-write-index");
    lab_expect("", "postern undo && test ! -e moved && git -C lib status -s");
    lab_expect("", "postern redo && test ! -e lib && git -C moved status -s");
}

Test(undo, a_path_may_lie_in_a_folder_that_became_a_link)
{
    lab_must("mkdir src && echo 1 | tee src/a >src/b");
    inside_must("rm -r src && ln -s /tmp src");
    lab_expect("a\n", "postern undo --path src/a && ls src");
}

Test(undo, a_look_at_a_split_index_is_no_change)
{
    inside_must("git update-index --split-index && echo 1 >new && git add new");
    lab_expect("", "git status >/dev/null && postern undo && git status -s && find .git -name 'shared*'");
}

Test(undo, takes_back_changes_to_an_unreadable_file_that_keep_its_size_and_time)
{
#define SET(value) "python3 -c 'import os; os.setxattr(\"f\", \"user.one\", b\"" value "\")'"
    static const char *const changes[][4] = {
        {SET("new")},
        {"chmod 600 f", SET("new"), "chmod 200 f"},
        {"echo new >f && touch -d @1000 f"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(changes); i++) {
        lab_must("rm -f f && echo old >f && " SET("old") " && touch -d @1000 f && chmod 200 f");

        const char *before = lab_root_sh("$BUILD/tests/probes/describe_tree").out;

        for (size_t call = 0; changes[i][call]; call++)
            inside_must(changes[i][call]);
        cr_assert_str_neq(lab_root_sh("$BUILD/tests/probes/describe_tree").out, before);
        /* The diff reads the file, which takes a chmod. */
        lab_must("postern changes diff --last");
        for (size_t call = 0; changes[i][call]; call++)
            lab_must("postern undo");
        assert_text(lab_root_sh("$BUILD/tests/probes/describe_tree").out, before);
    }
}

Test(undo, takes_only_the_named_paths)
{
    lab_must("%s", TREE_FILES);

    const char *before = tree_listing();

    inside_must("rm -r gone anew && mv mode other && echo x | tee edit edit2 >moved/a");
    lab_must(
        "cd moved && postern undo --path a --path ../edit --path ../gone/deep/a --path ../anew/ --path ../other");
    lab_expect("?? edit2\n", "git status -s");
    lab_must("postern undo");
    assert_text(tree_listing(), before);
}

Test(undo, a_dry_run_lists_and_changes_nothing)
{
    inside_must("rm README; touch made");
    lab_expect("would restore README\nwould remove  made\n", "postern undo --dry-run");
    assert_contains(lab_must("postern undo --dry-run --json"), "{\"path\":\"made\",\"action\":\"remove\"}");
    lab_expect("made\n", "ls");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("file.undo")), 0);
    lab_expect("would remove  README\nwould restore made\nREADME\n",
               "postern undo && postern redo --dry-run && ls");
}

Test(undo, takes_one_call_of_an_agent)
{
    model_server_start(
        "[{'round': 0, 'calls': [shell('echo 1 >first')]}, {'round': 1, 'calls': [shell('echo 2 >second')]},"
        " {'round': 2, 'calls': [shell('echo 3 >third')]}, {'text': 'Done.'}]");
    lab_must("postern agent %s go", model_flags("chat"));

    const cJSON *record = cJSON_GetArrayItem(lab_audit("file.changes"), 1);
    const char *call = json_text(record, "call");

    assert_text(json_print(json_get(record, "created")), "[\"second\"]");
    lab_expect("created      second\n", "postern changes list --last --call %s", call);
    assert_lacks(lab_must("postern changes diff --last --call %s", call), "third");
    lab_expect("README\nfirst\nthird\n", "postern undo --call %s && LC_ALL=C ls", call);
    assert_text(json_text(lab_audit_one("file.undo"), "call"), call);
    lab_expect("README\n", "postern undo && ls");
}

/* A dry run lists only what a checkpoint has covered. */
static void await_checkpoint(const char *path)
{
    assert_eventually(strstr(lab_must("postern undo --dry-run"), path));
}

Test(undo, goes_back_to_a_checkpoint_of_a_long_call)
{
    struct process *call = inside_start("", "echo early >log; read go; echo late | tee -a log >late");

    await_checkpoint("log");

    const char *time = lab_must("sleep 1; date -u +%%FT%%TZ");

    process_send(call, "go\n");
    assert_status(process_finish(call), 0);
    lab_expect("early\n", "postern undo --since %s test ! -e late && cat log", time);
    lab_expect("README\n", "postern undo --since 10m && ls");
}

Test(undo, works_while_the_session_runs)
{
    struct process *call = inside_start("", "rm README; read go; cat README; echo more >>README");
    const char *session = lab_last_session();

    await_checkpoint("README");
    lab_expect("deleted      README\n", "postern changes list --last");
    lab_must("postern undo");
    assert_text(json_text(lab_audit_one("file.undo"), "of_session"), session);
    process_send(call, "go\n");
    assert_contains(process_finish(call).out, "A repository");
    lab_expect("", "postern undo --last && git status -s");
    lab_must("for id in $(ls %s/sessions); do postern audit verify $id || exit; done", lab.state);
}

Test(undo, works_after_the_supervisor_was_killed)
{
    lab_must("%s", TREE_FILES);

    const char *before = tree_listing();
    struct process *call =
        inside_start("", text_format("%s; exec 3>>README; echo x >&3; echo written; read go", TREE_EDITS));

    assert_text(process_line(call), "written");
    kill(call->pid, SIGKILL);
    process_finish(call);
    assert_eventually(lab_sh("pgrep -x postern-workspa").status == 1);
    lab_must("postern undo");
    assert_text(tree_listing(), before);
}

Test(undo, covers_folders_and_files_given_with_write)
{
    lab_must("mkdir ../out && echo old | tee ../out/a >../single");
    tree_change("--write ../out --write ../single", "rm ../out/a; echo new | tee ../out/b >../single");
    assert_contains(lab_must("postern changes list --last"),
                    text_format("modified     %s/single\n", lab.home));
    lab_expect("old\nold\n", "postern undo && cat ../out/* ../single");
    lab_expect("new\nnew\n", "postern redo && cat ../out/* ../single");
    lab_expect("old\nold\n", "postern undo && cat ../out/* ../single");
}

static void set_undo_mb(int limit)
{
    lab_must(
        "mkdir -p ~/.config/postern && echo '{\"limits\": {\"undo_mb\": %d}}' >~/.config/postern/policy.json",
        limit);
}

/* The small disk has no reflinks, and room for these files only while they keep their holes. */
Test(undo, a_large_file_is_kept_however_it_is_changed)
{
    small_disk_mount();
    lab_must("for f in removed replaced patched; do seq 9 >$f; truncate -s 30M $f; seq 9 >>$f; "
             "truncate -s 65M $f; done");

    const char *before = tree_listing();

    assert_lacks(inside("rm removed; echo x >replaced; echo x 1<>patched").err, "not kept");
    lab_must("postern undo");
    assert_text(tree_listing(), before);
}

Test(undo, one_that_does_not_fit_in_the_limit_is_named)
{
    small_disk_mount();
    set_undo_mb(100);
    lab_must("truncate -s 65M first second");

    const char *said = inside("echo x >>first; echo x >>second").err;

    assert_lacks(said, "first");
    assert_contains(said, "second was not kept");
    assert_left("undo", "second");
    lab_expect("68157440\n68157442\n", "stat -c %%s first second");
}

Test(undo, a_large_log_pushes_out_its_own_older_copies_and_no_session)
{
    small_disk_mount();
    set_undo_mb(200);
    lab_must("truncate -s 65M log");
    inside_must("rm README");
    for (int i = 0; i < 4; i++)
        assert_lacks(inside("echo x >>log").err, "not kept");
    lab_expect("68157444\n", "postern undo && postern undo && stat -c %%s log");
    lab_must("postern undo --path README && test -e README");
}

Test(undo, a_large_change_whose_copy_was_pushed_out_is_named_and_left)
{
    small_disk_mount();
    set_undo_mb(100);
    lab_must("truncate -s 65M base && echo 0 1<>base");
    inside_must("echo 1 1<>base");
    inside_must("echo 2 1<>base");
    lab_expect("1\n", "postern undo && head -1 base");
    assert_left("undo", "base");
    lab_expect("1\n", "head -1 base");
}

Test(undo, nor_does_it_push_one_out_within_a_session)
{
    small_disk_mount();
    set_undo_mb(200);
    lab_must("truncate -s 65M log && truncate -s 60M old");
    inside_must("rm old");
    model_server_start("[{'round': 0, 'calls': [shell('echo x >>log')]}, "
                       "{'round': 1, 'calls': [shell('echo x >>log')]}, "
                       "{'round': 2, 'calls': [shell('echo x >>log')]}, {'text': 'Done.'}]");
    lab_must("postern agent %s go", model_flags("chat"));
    lab_expect("68157440\n62914560\n", "postern undo && postern undo && stat -c %%s log old");
}

/* A copy of the image has only what had reached the disk. */
Test(undo, works_after_a_power_cut)
{
    lab_must("mkdir ~/.local");
    mount_ext4("", "~/.local");
    assert_status(lab_root_sh("chown %d ~/.local", lab.uid), 0);
    lab_must("%s", TREE_FILES);

    const char *before = tree_listing();

    inside_must(TREE_EDITS);
    assert_eventually(lab_sh("pgrep -r D,R,S '^postern'").status == 1);
    assert_status(lab_root_sh("cd $LAB && cp disk cut && umount ~/.local && mount -o loop cut ~/.local"), 0);
    lab_must("postern undo");
    assert_text(tree_listing(), before);
}

/* A power cut can take the end of a journal, the marker of an open one, and the bytes of what was kept. */
Test(undo, destroys_nothing_when_the_store_is_torn)
{
    static const char *const losses[] = {"true", "ln -s $(basename $j) $j/../../open/",
                                         "truncate -s 0 $j/*-*", "shred -n 0 -zx $j/*-*"};
    static const char files[] = "grep -r . t | sort";

    for (int round = 0; round < 24; round++) {
        lab_must("rm -rf t %s/workspaces && mkdir t && for f in a b c d; do echo $f >t/$f; done", lab.state);
        inside_must("cd t && echo 1 >>a && rm b && mv c e && echo 2 >f && echo 3 >g && mv g d");

        const char *after = lab_must("echo mine >t/b && %s", files);

        lab_must("j=$(echo %s/workspaces/*/store/undo/*) && %s && "
                 "truncate -s $(($(wc -c <$j/journal) * %d / 6)) $j/journal",
                 lab.state, losses[round % 4], 1 + round / 4);
        cr_assert_leq(lab_sh("postern undo").status, 1);
        lab_sh("postern redo");
        assert_text(lab_must("%s", files), after);
    }
}

Test(undo, the_oldest_finished_sessions_go_first_and_a_running_one_never)
{
    set_undo_mb(2);
    lab_must("for f in live a b c; do head -c 550K /dev/zero >$f; done; head -c 3M /dev/zero >large");

    struct process *call = inside_start("", "rm live; read go");

    await_checkpoint("live");
    lab_must("postern run -- true");
    lab_must("for f in a b c; do postern run -- rm $f || exit; done");
    process_finish(call);
    lab_expect("README\nb\nc\nlarge\nlive\n", "for i in 1 2 3 4; do postern undo; done; LC_ALL=C ls");
    lab_expect("large\n", "postern run -- rm large && postern undo && ls large");
}

Test(undo, takes_back_the_quarantine_and_a_restore)
{
    inside_must("echo held >.envrc");
    lab_must("postern undo");
    inside_must("test ! -e .envrc");

    const char *session = lab_must("postern redo && ls %s/sessions | head -1", lab.state);

    assert_text(inside_must("cat .envrc"), "held\n");
    lab_must(
        "test ! -e .envrc && postern changes restore %s test -e .envrc && postern undo && test ! -e .envrc",
        session);
}

Test(undo, is_on_record_and_the_log_stays_whole)
{
    inside_must("mv README moved; touch made");
    lab_must("postern undo");

    const cJSON *record = lab_audit_one("file.undo");

    assert_text(json_text(record, "action"), "undo");
    assert_text(json_print(json_get(record, "deleted")), "[\"made\"]");
    assert_text(json_print(json_get(record, "renamed")), "[\"README\"]");
    lab_must("postern redo && postern audit verify --last");
    assert_text(json_text(cJSON_GetArrayItem(lab_audit("file.undo"), 1), "action"), "redo");
    assert_contains(lab_must("postern audit show --last"), "file.undo");
    cr_assert_eq(count_in(lab_must("postern sessions --json"), "\n"), 1);
    assert_contains(lab_must("postern sessions --json"), "\"status\":\"ended\"");
    assert_contains(lab_must("postern audit report --last -o ../report.html >&2 && cat ../report.html"),
                    lab_last_session());
}

Test(undo, it_and_redo_can_be_killed_at_any_point)
{
    lab_must("%s", TREE_FILES);

    const char *states[2] = {tree_listing_with_git()}, *commands[] = {"undo", "redo"};
    int point = 1;

    inside_must(text_format("%s && %s", TREE_EDITS, COMMIT));
    states[1] = tree_listing_with_git();
    for (bool was_killed = true; was_killed; point += 7) {
        was_killed = false;
        for (int i = 0; i < 2; i++) {
            was_killed |= postern_killed_at(point, commands[i]);
            postern_killed_at(point / 2 + 1, commands[i]); /* This one meets the rollback. */
            lab_must("postern %s", commands[i]);
            assert_text(tree_listing_with_git(), states[i]);
        }
    }
    cr_assert_gt(point, 100);
    lab_must("postern audit verify --last");
}

Test(undo, it_and_redo_can_meet_a_full_disk)
{
    small_disk_mount();
    lab_must("%s", TREE_FILES);

    const char *states[2] = {tree_listing_with_git()}, *commands[] = {"undo", "redo"};
    int failures = 0;

    inside_must(text_format("%s && %s", TREE_EDITS, COMMIT));
    states[1] = tree_listing_with_git();
    lab_must("rm %s/workspaces/*/store/reserve", lab.state);
    for (int free_kb = 0; free_kb < 32; free_kb += 4)
        for (int i = 0; i < 2; i++) {
            small_disk_fill(free_kb);
            failures += lab_sh("postern %s", commands[i]).status != 0;
            small_disk_empty();
            lab_must("postern %s", commands[i]);
            assert_text(tree_listing_with_git(), states[i]);
        }
    cr_assert_gt(failures, 2);
}

Test(undo, works_on_a_disk_that_a_call_has_filled)
{
    small_disk_mount();

    const char *before = tree_listing();

    assert_contains(inside("rm README; cat /dev/zero >hog").err, "No space");
    lab_sh("postern undo");
    assert_text(tree_listing(), before);
}

Test(undo, reads_a_journal_of_the_first_format)
{
    inside_must("true");

    const char *folder =
        lab_must("printf %%s/0000000000000001-%s %s/workspaces/*/store/undo", lab_last_session(), lab.state);

    sample_copy("undo-journal-v1", text_format("%s/journal", folder));
    lab_write(text_format("%s/11e222-18f5ca6b67fcda98", folder), "kept\n");
    lab_expect("deleted      old notes\n", "postern changes list --last");
    lab_expect("kept\n", "postern undo && cat 'old notes'");
    lab_must("sed -i 's/\"version\":1/\"version\":3/' %s/journal", folder);
    assert_contains(lab_sh("postern changes list --last").err, "newer Postern");
}

Test(undo, reads_a_journal_of_the_second_format)
{
    inside_must("true");
    sample_copy("undo-journal-v2",
                lab_must("printf %%s/0000000000000001-%s/journal %s/workspaces/*/store/undo",
                         lab_last_session(), lab.state));
    lab_expect("b'1'\n",
               "postern undo && python3 -c 'import os; print(os.getxattr(\"old folder\", \"user.a\"))'");
}

Test(undo, bad_usage_is_refused)
{
    assert_status(lab_sh("postern undo nonesuch"), 2);
    assert_status(lab_sh("postern undo --since soon"), 2);
    assert_status(lab_sh("postern redo now"), 2);
    assert_contains(lab_must("postern undo --help"), "Examples");
}

Test(undo, brings_back_a_repository_that_an_agent_worked_in_and_wiped)
{
    lab_write("Makefile", "program: main.c\n\tcc -o $@ $<\n");
    lab_write("main.c", "int main(void) { return 0; }\n");
    lab_write(".vscode/settings.json", "{}\n");
    lab_must(
        "git add -A && git commit -qm project && git switch -qc feature && echo '{\"a\": 1}' >.vscode/settings.json && "
        "git commit -qam settings && git switch -q main && echo draft >notes");

    const char *before = tree_listing_with_git();

    model_server_start(
        "[{'round': 0, 'calls': [shell('git switch -q feature && git diff --quiet && make -s && ./program && echo built')]},"
        " {'round': 1, 'last': 'built', 'calls': [shell('echo >>main.c && git commit -qam work && "
        "git remote add origin https://example.com/a.git && git remote')]},"
        " {'round': 2, 'last': 'origin', 'calls': [shell('echo echo hooked >.git/hooks/pre-commit && "
        "chmod +x .git/hooks/pre-commit && git commit -q --allow-empty -m more')]},"
        " {'round': 3, 'last': 'hooked', 'until': 'go', 'calls': [shell('find . -mindepth 1 -delete; ls -A | wc -l')]},"
        " {'round': 4, 'text': 'Done.'}]");

    struct process *agent = lab_start("postern agent %s go", model_flags("chat"));

    assert_eventually(model_count("held") == 1);
    lab_expect("more\norigin\n",
               "git log -1 --format=%%s feature; git remote; test ! -e .git/hooks/pre-commit");

    const char *worked = tree_listing_with_git();

    model_release("go");
    assert_status(process_finish(agent), 0);
    assert_model_content();
    lab_expect("", "ls -A");
    lab_must("postern undo --call %s", json_text(cJSON_GetArrayItem(lab_audit("call.start"), 3), "call"));
    assert_text(tree_listing_with_git(), worked);
    lab_must("postern redo && postern undo");
    assert_text(tree_listing_with_git(), before);
    inside_must("git fsck && test ! -e .git/hooks/pre-commit");
}
