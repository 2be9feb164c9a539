#include <signal.h>

#include "tests/batch/support.h"
#include "tests/support/model_server.h"

#define HEADER "name,repository,ref,command,task\n"
#define RUN "postern batch run tasks.csv -o results"
#define OUTCOMES " --json | jq -r '\"\\(.name) \\(.outcome) \\(.status)\"'"

TestSuite(run, .init = batch_enter, .fini = lab_leave);

Test(run, each_task_has_its_own_copy_and_its_result)
{
    lab_write("tasks.csv", HEADER "edit,shop,,echo two >>README; echo said; echo warned >&2\n"
                                  "look,shop,,cat README; exit 3\n"
                                  "gone,nowhere,,true\n");

    const struct outcome outcome = lab_sh(RUN " -j1");

    assert_status(outcome, 1);
    assert_contains(outcome.out, "look  failed (3)");
    assert_contains(outcome.out, "gone  not cloned");
    assert_contains(outcome.err, "[3/3]");
    cr_assert_eq(json_integer(result_of("edit"), "status", -1), 0);
    cr_assert_eq(json_integer(result_of("look"), "status", -1), 3);
    assert_contains(json_text(result_of("gone"), "error"), "nowhere");
    lab_expect("said\nwarned\none\n",
               "cd results; cat edit/stdout.txt edit/stderr.txt look/stdout.txt look/*.patch");
    lab_expect("one\none\ntwo\n", "cd shop; cat README; git apply ../results/edit/changes.patch; cat README");
    lab_expect("settings\n", "ls %s-batch; cd %s; find * | grep -E '/[0-9a-f]{32}' | cut -d/ -f1", lab.state,
               lab.state);
    lab_must("cmp results/edit/audit.jsonl %s/sessions/%s/audit.jsonl", lab.state,
             json_text(result_of("edit"), "session"));
    assert_contains(lab_read("results/edit/clone/audit.jsonl"), "git clone");
    assert_contains(lab_read("results/edit/patch/audit.jsonl"), "GIT_INDEX_FILE");
    assert_contains(lab_read("results/gone/audit.jsonl"), "git clone");
}

Test(run, a_task_whose_logs_cannot_be_traced_has_no_result_and_runs_again)
{
    static const char *const cases[][2] = {
        {"rm audit.last", "audit.last"},
        {"echo torn >audit.last", "audit.last"},
        {"chmod 0 audit.last", "audit.last: Permission denied"},
        {"rm audit.last; (cd ~/work && postern run -- true)", "audit.last"},
        {"rm -r sessions/$(ls -t sessions | sed -n 2p)", "audit.jsonl: No such file"},
    };

    lab_write("tasks.csv",
              HEADER "a,shop,,echo two >>README; echo up; until test -e GO; do sleep 0.01; done\n");
    lab_must("mkdir $LAB/signs && sed -i s,GO,$LAB/signs/go, tasks.csv");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        lab_must("rm -rf results $LAB/signs/go %s/audit.last", lab.state);

        struct process *batch = lab_start("exec " RUN " --read $LAB/signs");

        assert_eventually(lab_sh("grep -rqx up results").status == 0);
        lab_must("cd %s && %s; touch $LAB/signs/go", lab.state, cases[i][0]);

        const struct outcome outcome = process_finish(batch);

        assert_contains(outcome.err, "a: find its logs: ");
        assert_contains(outcome.err, cases[i][1]);
        cr_assert_neq(outcome.status, 0);
        cr_assert_not(lab_exists("results/a/result.json"));
    }
    lab_must(RUN " --read $LAB/signs && grep -x +two results/a/changes.patch");
}

Test(run, tasks_share_the_users_settings_but_no_home)
{
    lab_write("tasks.csv", HEADER "a,shop,,git config user.name; git config --global user.name Other\n"
                                  "b,shop,,git config user.name; ls -d .git/hooks .git/info\n");
    lab_must("git config --global user.name First && sleep .1 && " RUN " -j1");
    lab_must("git config --global user.name Second && " RUN "-again -j1");
    lab_expect("First\nFirst\n.git/hooks\n.git/info\nSecond\n",
               "cat results/[ab]/stdout.txt results-again/a/stdout.txt");
}

Test(run, a_task_sees_neither_its_source_nor_the_results_nor_a_stash)
{
    lab_must("cd shop && echo hidden >notes && git stash -qu && git rev-parse stash >../stash");
    lab_write("probe", "#!/bin/sh\ncat README\nls \"$1/shop\" \"$1/results\"\ngit cat-file -t \"$2\"\n");
    lab_must("echo \"" HEADER "a,shop,,$PWD/probe $PWD $(cat stash)\" >tasks.csv");
    lab_sh(RUN " --read probe");
    cr_assert_str_eq(lab_read("results/a/stdout.txt"), "one\n");
    assert_contains(lab_must("cd shop && ../probe %s $(cat ../stash)", lab.workspace), "batch.json");
}

Test(run, a_source_may_be_another_users_and_a_name_any_text)
{
    lab_root_sh("chown -R 0:0 shop");
    lab_write("tasks.csv", HEADER "Café: $x,shop,,pwd\n");
    lab_must(RUN);
    assert_contains(lab_read("results/Café: $x/stdout.txt"), "/Caf_____x-");
}

Test(run, a_ref_is_a_branch_a_tag_a_commit_or_any_other)
{
    lab_must("cd shop && git tag v1 && git checkout -qb next && echo next >README && git commit -qam next && "
             "git checkout -q --detach && echo pull >README && git commit -qam pull && "
             "git update-ref refs/pull/1/head HEAD && git checkout -q main");
    lab_must("echo \"" HEADER "a,shop,next,cat README\nb,shop,v1,cat README\n"
             "c,file://$PWD/shop,$(git -C shop rev-parse --short next),cat README\n"
             "d,shop,refs/pull/1/head,cat README\ne,shop,main,cat README\nf,shop,README,true\" >tasks.csv");
    assert_status(
        lab_sh("cd / && postern batch run %s/tasks.csv -o %s/results", lab.workspace, lab.workspace), 1);
    lab_expect("next\none\nnext\npull\none\n", "cat results/*/stdout.txt");
    cr_assert_str_eq(json_text(result_of("f"), "outcome"), "not cloned");
    lab_expect(text_format("%s\n", json_text(result_of("a"), "commit")), "git -C shop rev-parse next");
}

Test(run, the_patch_has_commits_and_binary_files_but_nothing_ignored_or_quarantined)
{
    lab_must("cd shop && mkdir .vscode && echo {} >.vscode/tasks.json && echo kept >data.secret && "
             "mkdir keys && echo kept >keys/one && "
             "git add -A && git commit -qm more");
    lab_write("policy.json", "{\"files\": {\"hide\": [\"*.secret\", \"keys\"]}}");
    lab_write("tasks.csv", HEADER "a,shop,,git mv README READ; git commit -qm moved; printf '\\0\\1' >blob; "
                                  "mkdir build; touch build/out; echo run >.envrc; echo A=1 >.env.test\n"
                                  "b,shop,,cat .vscode/tasks.json\n"
                                  "c,shop,,rm -rf .git\n");
    lab_expect("a ok 0\nb ok 0\nc failed 1\n", RUN " --policy policy.json" OUTCOMES);
    lab_expect("A  .env.test\nR  README -> READ\nA  blob\n",
               "cd shop && git apply --index ../results/a/changes.patch && git status --short --ignored");
    assert_contains(lab_read("results/a/with-quarantined.patch"), "+++ b/.envrc");
    assert_contains(lab_must("postern audit verify --dir results"), "a/patch-2");
    lab_expect("{}\n", "cat results/b/stdout.txt results/b/stderr.txt");
    assert_contains(json_text(result_of("c"), "error"), "the patch is not complete");
}

Test(run, the_patch_has_inner_repositories_and_forced_files_or_says_what_it_lacks)
{
    lab_must("cd shop && git clone -q . lib && git submodule -q add ./lib lib && git commit -qm lib");
    lab_write("tasks.csv",
              HEADER "a,shop,,git clone -q . in && git init -q in/deep && echo new >in/deep/file\n"
                     "b,shop,,mkdir build; echo kept >build/out; git add -f build/out\n"
                     "c,shop,,git clone -q . staged && git add -A\n"
                     "f,shop,,git clone -q . more && git submodule -q add ./more more\n"
                     "d,shop,,git clone -q . lib; git -C lib checkout -q HEAD~; echo two >>lib/README\n"
                     "e,shop,,echo owe >README\n");
    lab_expect("a ok 0\nb ok 0\nc ok 0\nf ok 0\nd failed 1\ne ok 0\n", RUN OUTCOMES);
    assert_contains(json_text(result_of("d"), "error"), "submodule");
    assert_contains(lab_read("results/c/changes.patch"), "+++ b/staged/README");
    assert_contains(lab_read("results/f/changes.patch"), "+Subproject commit");
    lab_expect("one\nnew\nkept\nowe\n", "cd shop && cat ../results/[abe]/changes.patch | git apply && "
                                        "cat in/README in/deep/file build/out README");
}

Test(run, there_is_a_patch_without_a_broker_too)
{
    lab_write("tasks.csv", HEADER "a,shop,,echo two >>README; echo run >.envrc\n");
    lab_must("$BUILD/tests/probes/without landlock " RUN);
    lab_expect("false\n", "head -n1 results/a/audit.jsonl | jq .walls.broker");
    lab_expect("+++ b/README\n+++ b/.envrc\n+++ b/README\n", "grep -h '^+++' results/a/*.patch");
}

Test(run, a_private_git_server_can_be_opened_to_clones_alone)
{
    lab_start_hosts();
    lab_must("git clone -q --bare shop $LAB/www/shop.git && git -C $LAB/www/shop.git update-server-info");
    lab_write("tasks.csv",
              HEADER "a,http://git.private.test/shop.git,,curl -sf http://git.private.test/shop.git/HEAD\n");
    lab_expect("a not cloned 125\n", RUN " --clone-allow git.private.test" OUTCOMES);
    lab_expect("a failed 22\n", RUN " --clone-allow-private git.private.test" OUTCOMES);
    lab_expect("a ok 0\n", RUN " --allow-private git.private.test --retry-failed" OUTCOMES);
}

Test(run, the_policy_decides_hosts_for_the_clone_and_for_the_task)
{
    lab_start_hosts();
    lab_must("git clone -q --bare shop $LAB/www/shop.git && git -C $LAB/www/shop.git update-server-info");
    lab_write("tasks.csv", HEADER "a,http://git.test/shop.git,,curl -sf http://git.test/shop.git/HEAD\n");
    assert_contains(lab_sh(RUN).out, "not cloned");
    assert_contains(lab_sh(RUN " --clone-allow git.test").out, "was refused git.test");
    lab_must(RUN " --allow git.test --retry-failed");
    cr_assert_str_eq(lab_read("results/a/stdout.txt"), "ref: refs/heads/main\n");
    lab_expect("2\n", "ls results/.attempts/*/result.json | wc -l");
}

Test(run, asks_reach_the_queue)
{
    lab_start_hosts();
    lab_write("tasks.csv", HEADER "a,shop,,curl -sf http://docs.test/\n");

    struct process *batch = lab_start(RUN " --ask queue");

    assert_eventually(strstr(lab_sh("postern approvals list").out, "docs.test"));
    lab_must("postern approvals allow $(postern approvals list --json | jq -r .ask)");
    assert_status(process_finish(batch), 0);
}

Test(run, the_agent_gets_its_task_as_text)
{
    model_server_start("[{'round': 0, 'first': '--help $(id)', 'calls': [shell('echo two >>README')]},"
                       " {'round': 1, 'text': 'Done.'}]");
    lab_write("tasks.csv", HEADER "a,shop,,,--help $(id)\nb,shop,,true\n");
    lab_expect("a not run 125\nb ok 0\n", RUN OUTCOMES);
    assert_contains(json_text(result_of("a"), "error"), "--model");
    lab_must(RUN " %s", model_flags("chat"));
    cr_assert_str_eq(lab_read("results/a/stdout.txt"), "Done.\n");
    assert_contains(lab_read("results/a/changes.patch"), "+two");
    assert_model_content();
}

Test(run, again_it_runs_only_what_is_new_or_changed)
{
    lab_write("tasks.csv", HEADER "a,shop,,true\nb,shop,,false\nc,shop,,echo old\n");
    lab_sh(RUN);

    const char *before = lab_must("cat results/[ab]/result.json");

    lab_write("tasks.csv", HEADER "a,shop,,true\nb,shop,,false\nc,shop,,echo new\nd,shop,,true\n");
    assert_status(lab_sh(RUN), 1);
    lab_expect(before, "cat results/[ab]/result.json");
    lab_expect("new\nold\n", "cat results/c/stdout.txt results/.attempts/c.*/stdout.txt");
    lab_expect("[\"a\",\"b\",\"c\",\"d\"]\n", "jq -c .tasks results/batch.json");
}

static struct process *start_stubborn_tasks(void)
{
    lab_write("tasks.csv", HEADER "a,shop,,true\n"
                                  "b,shop,,trap '' TERM; echo up; sleep ${NAP:-0}\n"
                                  "c,shop,,echo up; sleep ${NAP:-0}\n"
                                  "d,shop,,true\n");

    struct process *batch = lab_start("exec " RUN " -j 2 --env NAP=4321");

    assert_eventually(count_in(lab_sh("cat results/.attempts/*/stdout.txt").out, "up") == 2);
    return batch;
}

Test(run, an_interrupt_leaves_nothing_running_and_keeps_the_logs)
{
    struct process *batch = start_stubborn_tasks();

    assert_contains(lab_sh(RUN).err, "another batch is running");
    kill(batch->pid, SIGINT);

    const struct outcome outcome = process_finish(batch);

    assert_status(outcome, 130);
    assert_contains(outcome.err, "1 ok, 0 failed, 3 unfinished");
    assert_eventually(lab_sh("pgrep -x 'sleep|postern.*' -r D,R,S -u %d", lab.uid).status == 1);
    lab_expect("a\nbatch.json\n", "ls results; ls %s-batch", lab.state);
    lab_expect("2\n", "ls results/.attempts/*/audit.head | wc -l");
    lab_must(RUN);
}

Test(run, a_killed_batch_takes_its_tasks_along)
{
    struct process *batch = start_stubborn_tasks();

    kill(batch->pid, SIGKILL);
    process_finish(batch);
    assert_eventually(lab_sh("pgrep -x 'sleep|postern.*' -r D,R,S -u %d", lab.uid).status == 1);
    lab_must(RUN);
}

Test(run, limits_end_a_task_and_cut_its_output)
{
    lab_write("tasks.csv", HEADER "loud,shop,,head -c 70000000 /dev/zero\n");
    assert_contains(lab_must(RUN), "its output is cut");
    lab_expect("67108864\n", "stat -c %%s results/loud/stdout.txt");
    lab_write("tasks.csv", HEADER "slow,shop,,sleep 600\n");
    lab_expect("slow timed out 124\n", RUN " --timeout 4" OUTCOMES);
}

Test(run, nothing_runs_after_a_fault_in_the_options_or_the_folder)
{
    lab_write("tasks.csv", HEADER "a,shop,,true\nshop,shop,,true\n");
    for (const char *const *flags =
             (const char *const[]){"--allow 'not a host'", "--ask terminal", "--staged", "-j 0",
                                   "--policy absent.json", "-o .", NULL};
         *flags; flags++)
        assert_status(lab_sh(RUN " %s", *flags), 2);
    assert_contains(lab_sh("echo {} | " RUN " --policy /dev/stdin").err, "not a pipe");
    lab_expect("one\n", "find . -name result.json; cat shop/README");
}

Test(run, one_trail_covers_clones_and_names_the_tasks_without_a_log)
{
    lab_write("tasks.csv", HEADER "a,shop,,curl -s http://blocked.test/\nb,nowhere,,true\nlost,shop,,true\n"
                                  "bare,shop,,true\n");
    lab_sh(RUN);
    lab_must("mkdir results/lost+found && postern audit verify --dir results");
    assert_contains(lab_must("postern audit report --dir results -o report.html; cat report.html"),
                    "blocked.test");
    lab_must("rm -r results/lost results/bare/audit.*");

    const struct outcome outcome = lab_sh("postern audit verify --dir results 2>&1");

    assert_status(outcome, 1);
    assert_contains(outcome.out, "lost");
    assert_contains(outcome.out, "bare");
    assert_contains(outcome.out, "a/clone");
}

Test(run, the_first_version_of_the_results_still_opens)
{
    lab_must("cp -r $SOURCE/tests/samples/batch-v1 results");
    lab_write("tasks.csv", HEADER "shop,https://git.example.com/shop.git,,make test\n");
    lab_expect("shop failed 2\n", RUN OUTCOMES);
}

TestSuite(root, .init = batch_enter_as_root, .fini = lab_leave);

Test(root, runs_tasks_as_a_spare_or_a_named_user)
{
    lab_write("tasks.csv", HEADER "a,shop,,id -un; echo two >>README\n");
    lab_must(RUN " && " RUN "-named --user lab");
    lab_expect("postern\nlab\n+two\n+two\n",
               "cat results/a/stdout.txt results-named/a/stdout.txt; grep -h two results*/a/changes.patch");
}
