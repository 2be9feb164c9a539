/* The chain of sessions, pruning, cleaning, and logs that were collected. */
#include "tests/audit/forge.h"

TestSuite(sessions, .init = lab_enter, .fini = lab_leave);

#define SESSIONS "~/.local/state/postern/sessions"

static const char *run(void)
{
    lab_must("postern run -- true");
    return lab_last_session();
}

static void assert_missing(const char *flags, const char *session)
{
    const struct outcome outcome = lab_sh("postern audit verify %s", flags);

    assert_status(outcome, 1);
    assert_contains(outcome.out, text_format("%s  MISSING", session));
}

Test(sessions, any_one_that_is_removed_is_noticed_although_all_began_at_once)
{
    lab_expect(
        "12\n",
        "for i in $(seq 12); do postern run -- true & done; wait; postern audit verify >out && wc -l <out");
    lab_must(
        "cd " SESSIONS "; for id in *; do mv $id ~/away;"
        " postern audit verify >~/out && exit 1; grep \"$id  MISSING\" ~/out || exit 1; mv ~/away $id; done");
}

Test(sessions, later_sessions_keep_the_evidence_until_prune_records_it)
{
    const char *gone = run();

    lab_must("rm -r " SESSIONS);
    assert_missing(gone, gone);
    run();
    assert_missing("", gone);
    assert_contains(lab_sh("postern audit show").err, "the chain of sessions is broken");
    lab_must("postern audit show --last && postern audit prune --older-than 1");
    assert_missing("", gone);
    assert_contains(lab_must("postern audit prune --older-than 0"),
                    text_format("recorded session %s as missing", gone));
    assert_contains(lab_must("postern audit show"), text_format("missing %s", gone));
}

Test(sessions, the_next_session_vouches_for_a_whole_log)
{
    const char *first = run(), *second = run();

    lab_must("cd " SESSIONS "/%s && rm audit.head && sed -i '$s/\"status\":0/\"status\":1/' audit.jsonl",
             first);
    assert_contains(lab_sh("postern audit verify %s", first).out,
                    text_format("the record that session %s has", second));
}

Test(sessions, prune_leaves_a_record_and_a_chain_that_holds)
{
    const char *old = run();

    lab_must("postern run -- sh -c 'echo x >.envrc'");

    const char *held = lab_last_session(), *edited = run(), *young = run();

    lab_must("cd " SESSIONS
             " && sed -i s/true/false/ %s/audit.jsonl && touch -d '9 days ago' */audit.jsonl && touch %s/*",
             edited, young);
    assert_status(lab_sh("postern audit prune"), 2);
    assert_contains(lab_must("postern audit prune --older-than 8 --dry-run"),
                    text_format("would remove session %s", old));
    cr_assert(lab_exists(log_path(old)));
    assert_contains(lab_sh("postern audit prune --older-than 8").err, "has files in quarantine");
    cr_assert(!lab_exists(log_path(old)) && lab_exists(log_path(held)) && lab_exists(log_path(young)));
    lab_expect(text_format("[[\"%s\",\"%s\"],[\"%s\"]]\n", old, edited, edited),
               "postern audit show --json --event audit.prune >out && jq -c '[.removed, .broken]' out");
    /* The second prune removes the first one's record, while a session that names `old` stays. */
    lab_must("postern audit prune --older-than 0 && postern audit verify");
    lab_must("rm -r " SESSIONS "/*-admin");
    assert_missing("", old);
}

Test(sessions, clean_removes_only_caches_unless_the_user_says_more)
{
    lab_write(lab_path("outside/registry/a"), "kept");
    lab_must("postern run -- sh -c \"cd; mkdir -p .cache go/pkg/mod/a; touch .cache/a go/pkg/mod/a/b notes;"
             "chmod -R a-w go/pkg/mod; ln -s $LAB/outside .cargo\"");

    const struct outcome outcome = lab_sh("postern clean --older-than 0");

    assert_contains(outcome.out, "removed the caches in the private home");
    assert_contains(outcome.err, "--homes removes it");
    cr_assert(lab_exists(lab_path("outside/registry/a")));
    lab_must("postern audit verify --last");
    terminal_start(
        "postern clean; echo first $?; postern run -- sh -c 'cd; ls -d notes .cache go/pkg/mod 2>&-'; "
        "postern clean; echo second $?");
    terminal_wait_for("[y/N]");
    terminal_keys("Enter");
    terminal_wait_for("first 0\nnotes\nRemove");
    assert_eventually(count_in(terminal_screen(), "[y/N]") == 2);
    terminal_keys("y Enter");
    terminal_wait_for("second 0");
    lab_must("postern run -- sh -c 'test ! -e ~/notes'");
}

Test(sessions, a_collection_may_begin_anywhere_but_may_have_no_gap)
{
    const char *ids[] = {run(), run(), run(), run()};

    lab_must(
        "mkdir -p $LAB/all/one $LAB/all/two && cp -r " SESSIONS "/* $LAB/all/one && rm -r $LAB/all/one/%s &&"
        "cp $SOURCE/tests/samples/audit-v1/*/audit.jsonl $LAB/all/two/old.jsonl && rm -r ~/.local/state &&"
        "echo '{}' >$LAB/all/other.jsonl",
        ids[0]);
    lab_expect("4\n", "postern audit verify --dir $LAB/all >out && wc -l <out");
    assert_contains(lab_must("postern audit show --dir $LAB/all %s", ids[2]), "call.start");
    lab_must("cp $LAB/all/one/%s/audit.jsonl $LAB/all/two/again.jsonl", ids[1]);
    lab_expect("3\n",
               "postern audit show --dir $LAB/all --json --event call.start >out && grep -c '\"true\"' out");
    lab_must("sed -i '$d' $LAB/all/two/again.jsonl");
    assert_contains(lab_must("postern audit verify --dir $LAB/all"), "again.jsonl)  ok  unfinished");
    lab_must("sed -i '$s/\"call\"/\"cell\"/' $LAB/all/two/again.jsonl");
    assert_contains(lab_sh("postern audit verify --dir $LAB/all").out,
                    "not the record that two/again.jsonl has");
    lab_must("rm -r $LAB/all/one/%s", ids[2]);
    assert_missing("--dir $LAB/all", ids[2]);
    assert_status(lab_sh("mkdir empty && postern audit verify --dir empty"), 1);
    assert_status(lab_sh("postern audit report --dir absent -o r.html"), 2);
    cr_assert(!lab_exists("r.html") && !lab_exists(lab.state));
}

Test(sessions, a_copy_of_the_state_folder_shows_its_newest_and_ignores_private_homes)
{
    lab_must("postern run -- sh -c 'echo planted >~/audit.jsonl'");

    const char *newest = run();

    lab_expect(
        "2\n",
        "cp -a ~/.local/state/postern $LAB/copy && postern audit verify --dir $LAB/copy >out && wc -l <out");
    lab_must("rm -r $LAB/copy/sessions/%s", newest);
    assert_missing("--dir $LAB/copy", newest);
}

Test(sessions, a_batch_is_covered_whole_and_names_the_tasks_without_a_log)
{
    lab_write("../tasks.csv", "name,repository,command\na,work,true\nb,work,exit 3\nc,work,true\n");
    assert_status(lab_sh("git commit -q --allow-empty -m a; cd && postern batch run tasks.csv -o r"), 1);
    lab_must(
        "mkdir -m 0 ~/r/lost+found && mkdir ~/r/.attempts/a.1 -p && cp $SOURCE/tests/samples/audit-v1/*/* ~/r/.attempts/a.1");
    lab_expect(
        ".attempts/a.1 a a/clone ",
        "postern audit verify --dir ~/r --json >out && jq -r .task out | grep -v '^[bc]\\|patch' | sort | tr '\\n' ' '");
    assert_contains(lab_must("postern audit report --dir ~/r -o - b"), "task failed");
    lab_must("rm -r ~/r/c ~/r/a/audit.*");
    assert_contains(lab_sh("postern audit report --dir ~/r -o -").out, "the task has no log");
    lab_expect("a c ", "postern audit verify --dir ~/r --json | jq -j 'select(.ok | not) | .task + \" \"'");
    assert_contains(lab_sh("cp ~/r/b/audit.* ~/r/a && postern audit verify --dir ~/r").out,
                    "belongs to another session");
}
