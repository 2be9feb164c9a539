#include "tests/workspace/inside.h"

TestSuite(clean, .init = lab_enter, .fini = lab_leave);

static void age_everything(int days)
{
    lab_must("find %s -name audit.jsonl -o -name home.lock | xargs touch -d '%d days ago'", lab.state, days);
}

static bool session_exists(const char *session)
{
    return lab_exists(text_format("%s/sessions/%s", lab.state, session));
}

static void check_home_is_removed(void)
{
    inside_must("ln -s \"$PWD\" ~/link && cd && mkdir -p locked/a $(yes d/ | head -300 | tr -d '\\n') && "
                "chmod 0 locked/a locked");
    assert_contains(lab_must("postern clean --homes"),
                    text_format("removed the private home of %s", lab.workspace));
    cr_assert(session_exists(lab_last_session()));
    cr_assert(lab_exists("README"));
    lab_expect("", "find %s -name locked -o -name d", lab.state);
    inside_must("test ! -e ~/link && git config user.name");
}

Test(clean, removes_a_home_whatever_is_in_it)
{
    check_home_is_removed();
}

Test(clean, also_as_root, .init = lab_enter_as_root)
{
    check_home_is_removed();
}

Test(clean, removes_by_age)
{
    inside_must("touch ~/cache");

    const char *session = lab_last_session();

    age_everything(10);
    lab_expect("", "postern clean --homes --older-than 11");
    assert_contains(lab_must("postern clean --homes --older-than 9 --dry-run --json"), lab.workspace);
    inside_must("test -e ~/cache");
    lab_expect("", "postern clean --homes --older-than 9");
    age_everything(10);
    assert_contains(lab_must("postern clean --homes --older-than 9"), "removed the private home");
    cr_assert(session_exists(session));
}

Test(clean, never_touches_a_live_session)
{
    struct process *call = inside_start("", "echo kept >~/cache; echo written; read go; cat ~/cache");

    assert_text(process_line(call), "written");
    age_everything(100);
    lab_expect("", "postern clean --homes && postern audit prune --older-than 0");
    process_send(call, "go\n");
    assert_contains(process_finish(call).out, "kept\n");
    lab_audit_one("session.end");
    lab_expect("2\n", "(postern clean --homes && postern audit prune --older-than 0) | wc -l");
}

Test(clean, keeps_staged_changes_and_grants)
{
    inside_with("--staged", "echo kept >a");
    lab_must("postern policy allow example.com");
    assert_contains(lab_sh("postern clean --homes --undo && postern audit prune --older-than 0").err,
                    "has staged changes");
    lab_expect("kept\n", "postern changes apply --last && cat a");
    assert_contains(lab_must("postern approvals grants"), "example.com");
}

Test(clean, keeps_a_session_whose_files_are_in_quarantine)
{
    inside_must("echo held >.envrc");
    assert_contains(lab_sh("postern clean --homes --undo && postern audit prune --older-than 0").err,
                    "has files in quarantine");
    lab_expect("held\n", "postern changes restore --last && cat .envrc");
    assert_contains(lab_must("postern audit prune --older-than 0"), "removed session");
}

Test(clean, undo_outlasts_the_session)
{
    inside_must("rm README");
    assert_contains(lab_must("postern audit prune --older-than 0"), "removed session");
    lab_expect("README\n", "postern undo && ls && postern audit verify --last >&2");
}

Test(clean, removes_what_is_kept_for_a_workspace_that_has_gone)
{
    lab_must(
        "mkdir ../other && echo sesame >../other/a && postern run -C ../other -- sh -c 'rm a; echo x >.envrc'");
    assert_lacks(lab_must("postern clean --undo"), "undo");
    lab_must("rmdir ../other");
    assert_contains(lab_sh("postern clean --older-than 0").err, "kept the undo store");
    assert_contains(lab_must("postern clean --undo --dry-run"),
                    text_format("would remove the undo store of %s/other", lab.home));
    lab_must("grep -rq sesame %s/workspaces", lab.state);
    assert_contains(lab_must("postern clean --homes --undo --json"), "\"kind\":\"undo\"");
    lab_expect("", "ls %s/workspaces", lab.state);
}

Test(clean, waits_where_a_disk_may_only_be_unmounted)
{
    lab_must("mkdir -p ../disk/other && postern run -C ../disk/other -- touch a && mv ../disk ../away");
    assert_lacks(lab_must("postern clean --undo"), "undo");
    assert_contains(lab_must("postern clean --undo --older-than 0"), "removed the undo store of");
}

Test(clean, needs_no_state_and_refuses_a_bad_age)
{
    assert_contains(lab_sh("postern clean").err, "nothing to remove");
    assert_status(lab_sh("postern clean --older-than 1w"), 2);
    assert_status(lab_sh("postern clean --older-than -1"), 2);
}
