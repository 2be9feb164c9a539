/* Here another process holds the one seccomp listener, so there is no broker. */
#include "tests/support/model_server.h"
#include "tests/workspace/trees.h"

static void put_under(const char *probe)
{
    lab_write(lab_path("bin/postern"),
              text_format("#!/bin/sh\nexec $BUILD/tests/probes/%s $BUILD/bin/postern \"$@\"\n", probe));
    lab_setenv("PATH", lab_must("printf %%s \"$LAB/bin:$PATH\""));
}

static void enter(void)
{
    lab_enter();
    put_under("listening");
}

static void enter_as_root(void)
{
    lab_enter_as_root();
    put_under("listening");
}

static void enter_without_landlock(void)
{
    lab_enter();
    put_under("without landlock");
}

TestSuite(fallback, .init = enter, .fini = lab_leave);

static bool had_broker(void)
{
    return json_flag(json_get(lab_audit_one("session.start"), "walls"), "broker");
}

static void check_writes_land(void)
{
    lab_must("%s", TREE_FILES);

    const char *before = tree_listing_with_git();
    const char *seen =
        inside_must(text_format("%s && git add -A && git commit -qm edits && %s", TREE_EDITS, TREE_LISTING));

    cr_assert_not(had_broker());
    assert_text(tree_listing(), seen);
    lab_expect("edits\n", "git fsck && git status -s && git log -1 --format=%%s && find . ! -user $(id -u)");
    assert_contains(json_print(json_get(lab_audit_one("file.changes"), "modified")), "\"edit\"");
    assert_contains(lab_must("postern changes diff --last"), "-7\n+seven\n");
    lab_must("postern undo");
    assert_text(tree_listing_with_git(), before);
    lab_must("postern redo");
    assert_text(tree_listing(), seen);
}

Test(fallback, writes_land_when_the_call_ends_and_can_be_undone)
{
    check_writes_land();
}

Test(fallback, also_as_root, .init = enter_as_root)
{
    check_writes_land();
}

Test(fallback, also_without_landlock, .init = enter_without_landlock)
{
    check_writes_land();
}

Test(fallback, doctor_and_the_log_say_which_way_is_in_use)
{
    assert_contains(lab_must("postern doctor"), "calls write to an overlay");
    assert_lacks(lab_must("$BUILD/bin/postern doctor"), "calls write to an overlay");
    lab_must("$BUILD/bin/postern run -- true");
    cr_assert(had_broker());
}

Test(fallback, writes_land_when_the_call_pauses)
{
    struct process *call =
        inside_start("", "mkdir new; echo 1 | tee brief >new/a; read go; rm brief; echo 2 >>new/a; "
                         "read go; rm -r new README");

    assert_eventually(text_equal(lab_read("new/a"), "1\n"));
    process_send(call, "go\n");
    assert_eventually(text_equal(lab_read("new/a"), "1\n2\n"));
    cr_assert_not(lab_exists("brief"));
    process_send(call, "go\n");
    assert_status(process_finish(call), 0);
    lab_expect("", "ls");
    lab_expect("README\n", "postern undo && ls");
}

Test(fallback, what_the_host_would_run_goes_to_quarantine)
{
    assert_contains(inside("echo run | tee .envrc >.git/hooks/pre-push; git config core.pager x; "
                           "git remote add origin https://example.com/a")
                        .err,
                    "quarantined .envrc");

    const char *session = lab_last_session();

    cr_assert_eq(quarantine_count(), 3);
    lab_expect("origin\n",
               "git remote; test ! -e .envrc && test ! -e .git/hooks/pre-push && ! git config core.pager");
    assert_text(inside_must("cat .envrc .git/hooks/pre-push; git config core.pager"), "run\nrun\nx\n");
    cr_assert_eq(quarantine_count(), 0);
    inside_must("rm .git/hooks/pre-push");
    inside_must("test ! -e .git/hooks/pre-push");
    lab_expect("run\n", "postern changes restore %s && cat .envrc", session);
}

Test(fallback, a_switch_between_the_users_branches_leaves_a_clean_tree)
{
    lab_must("git switch -qc other && mkdir .vscode && echo {} >.vscode/tasks.json && git add -A && "
             "git commit -qm tasks && git switch -q main");
    inside_must("git switch -q other");
    lab_expect("{}\n", "git status -s; cat .vscode/tasks.json");
}

Test(fallback, secrets_stay_hidden_and_whole)
{
    lab_write(".env", "KEY=sesame\n");
    lab_must("git remote add origin https://me:sesame@example.com/a");
    assert_lacks(inside_must("cat .env .git/config; git remote add other https://example.com/b"), "sesame");
    lab_expect("2\n", "git remote get-url other >&2 && cat .env .git/config | grep -c sesame");
}

Test(fallback, what_the_user_changed_too_stays_staged)
{
    struct process *call = inside_start("", "read go; echo theirs | tee README >other");

    lab_write("README", "mine\n");
    process_send(call, "go\n");
    assert_contains(process_finish(call).err, "left out README");
    lab_expect("mine\ntheirs\n", "cat README other");
    assert_contains(lab_must("postern changes diff --last"), "-mine\n+theirs\n");
    assert_contains(lab_sh("postern audit prune --older-than 0").err, "has staged changes");
    lab_must("postern changes discard --last");
    assert_contains(lab_must("postern audit prune --older-than 0"), "removed session");
}

Test(fallback, folders_and_files_given_with_write_are_judged_too)
{
    lab_must("mkdir ../out && echo old >../single");
    tree_change("--write ../out --write ../single", "echo new | tee ../out/a ../out/.envrc >../single");
    lab_expect("a\nnew\n", "ls -A ../out; cat ../single");
    lab_expect("old\n", "postern undo && ls -A ../out && cat ../single");
}

Test(fallback, a_staged_session_stays_staged)
{
    tree_change("--staged", "echo 1 >a");
    cr_assert_not(lab_exists("a"));
    lab_expect("1\n", "postern changes apply --last && cat a");
}

Test(fallback, the_writes_of_a_killed_session_can_be_applied)
{
    struct process *call =
        inside_start("", "echo kept >a; echo written; while :; do echo >>busy; sleep .1; done");

    assert_text(process_line(call), "written");
    lab_must("kill -KILL $(pgrep -o -x postern)");
    process_finish(call);
    lab_expect("kept\n", "postern changes apply --last && cat a");
}

Test(fallback, each_call_of_an_agent_sees_the_last_and_is_recorded_apart)
{
    model_server_start(
        "[{'round': 0, 'calls': [shell('mkdir d; echo 1 >d/a')]},"
        " {'round': 1, 'until': 'go', 'calls': [shell('cat d/a d/mine >b')]}, {'text': 'Done.'}]");

    struct process *agent = lab_start("postern agent %s go", model_flags("chat"));

    assert_eventually(model_count("held") == 1);
    lab_must("echo 2 | tee -a d/a >d/mine");
    model_release("go");
    assert_status(process_finish(agent), 0);
    lab_expect("1\n2\n2\n", "cat b");
    lab_expect("created      b\n", "postern changes list --last --call %s",
               json_text(cJSON_GetArrayItem(lab_audit("file.changes"), 1), "call"));
}
