/* A protected file reaches the host if a commit on one of the user's own branches holds it. */
#include "tests/workspace/inside.h"

#define FILES ".vscode/tasks.json .husky/pre-commit .envrc .env"
#define TASKS ".vscode/tasks.json"

static void enter(void)
{
    lab_enter();
    lab_must("mkdir .vscode .husky && for v in old new; do git switch -qc $v && echo \"# $v\" | tee " FILES
             " && "
             "chmod +x .husky/* && git add -A && git commit -qm $v; done && git switch -q old && "
             "git config core.hooksPath .husky");
}

TestSuite(vouch, .init = enter, .fini = lab_leave);

static void assert_switch_is_clean(const char *branch)
{
    assert_text(assert_passes(text_format("git switch -q %s && git status --porcelain", branch)), "");
    lab_expect(text_format("# %s\n", branch), "git status --porcelain; cat " FILES " | uniq");
}

/* The commit is on origin/theirs, and on no local branch. */
static void fetch_their_change(void)
{
    lab_must(
        "git clone -q . .git/modules/up && cd .git/modules/up && git switch -qc theirs && "
        "echo theirs | tee plain >" TASKS " && git add -A && git commit -qm theirs && cd ../../.. && "
        "git clone -q --bare .git/modules/up up.git && rm -rf .git/modules && echo up.git >.git/info/exclude && "
        "git remote add origin \"$PWD/up.git\" && git fetch -q");
}

Test(vouch, switching_between_your_branches_leaves_a_clean_tree)
{
    assert_switch_is_clean("new");
    assert_passes("git switch -q main");
    lab_expect(".git\nREADME\n", "ls -A");
    lab_must("git gc -q");
    assert_switch_is_clean("old");
}

Test(vouch, also_after_a_sandbox_has_moved_and_packed_them)
{
    assert_passes(
        "git commit -q --allow-empty -m a && git branch -m new newer && git branch new newer && git gc -q");
    assert_switch_is_clean("new");
    assert_switch_is_clean("old");
}

Test(vouch, also_after_a_sandbox_has_cloned_or_pushed_them)
{
    assert_passes("git clone -q --bare . copy.git && rm -rf copy.git");
    assert_switch_is_clean("new");
}

Test(vouch, also_what_you_commit_later)
{
    assert_passes("git commit -q --allow-empty -m sandbox");
    lab_must("git switch -qc later && echo '# later' | tee " FILES
             " && git commit -qam later && git switch -q old");
    assert_switch_is_clean("later");
}

Test(vouch, only_at_that_path_and_with_that_mode)
{
    assert_quarantined("cp " TASKS " .vscode/launch.json", ".vscode/launch.json");
    assert_quarantined("chmod +x " TASKS, TASKS);
    assert_quarantined("cp .husky/pre-commit .git/hooks", ".git/hooks/pre-commit");
}

Test(vouch, what_a_pull_merge_or_rebase_brings_in_is_quarantined)
{
    fetch_their_change();
    lab_must("git commit -q --allow-empty -m mine");
    for (const char *const *command = (const char *[]){"pull -q --no-rebase --no-edit origin theirs",
                                                       "merge -q --no-edit origin/theirs",
                                                       "rebase -q origin/theirs", "switch -q theirs", NULL};
         *command; command++)
        assert_quarantined(
            text_format("git %s && grep theirs plain " TASKS " && test -z \"$(git status -s)\"", *command),
            TASKS);
}

Test(vouch, what_a_sandbox_branched_vouches_for_nothing_in_a_later_session)
{
    fetch_their_change();
    for (const char *const *way =
             (const char *[]){"git branch x origin/theirs",
                              "git branch x origin/theirs && git pack-refs --all",
                              "git rev-parse origin/theirs >.git/refs/heads/x",
                              "mkdir d && git rev-parse origin/theirs >d/x && mv d .git/refs/heads/d",
                              "git symbolic-ref refs/heads/x refs/remotes/origin/theirs", NULL};
         *way; way++) {
        lab_must("rm -rf %s .git/refs/heads/[xd] && git branch -qD x; true", lab.state);
        assert_passes(*way);
        assert_quarantined("git checkout -q origin/theirs " TASKS, TASKS);
    }
}

Test(vouch, nor_does_what_it_committed_even_under_a_commit_of_yours)
{
    inside_must("echo planted >" TASKS " && git commit -qam planted");
    lab_must("postern changes discard --last && git commit -q --allow-empty -m mine");
    assert_quarantined("git checkout -q " TASKS, TASKS);
    lab_must("postern clean --homes && postern audit prune --older-than 0");
    assert_quarantined("git checkout -q " TASKS, TASKS);
}

Test(vouch, nor_does_a_repository_that_it_made)
{
    inside_must("git init -q sub && cd sub && touch .envrc && git add -A && git commit -qm planted");
    lab_must("postern changes discard --last");
    assert_quarantined("git -C sub checkout -q .envrc", "sub/.envrc");
}

Test(vouch, nor_does_half_a_repository_among_the_objects)
{
    inside_must(
        "git init -qb main /tmp/r && (cd /tmp/r && touch .envrc && git add -A && git commit -qm planted) && "
        "mkdir sub .git/objects/half && cp -r /tmp/r/.git/objects /tmp/r/.git/refs .git/objects/half && "
        "echo 'gitdir: ../.git/objects/half' >sub/.git");
    assert_quarantined("touch sub/.envrc", "sub/.envrc");
}

Test(vouch, nor_does_an_object_under_a_false_name)
{
    assert_quarantined("o() { echo .git/objects/$(echo $1 | cut -c1-2)/$(echo $1 | cut -c3-); };"
                       "blob=$(echo planted | git hash-object -w --stdin);"
                       "tree=$(printf '100644 blob %s\\ttasks.json\\n' $blob | git mktree);"
                       "cp -f $(o $tree) $(o $(git rev-parse new:.vscode)) && git show new:" TASKS " >" TASKS,
                       TASKS);
}

Test(vouch, going_back_to_your_version_ends_the_quarantine)
{
    inside_must("echo planted >" TASKS);
    assert_passes("git checkout -q " TASKS);
    assert_status(lab_sh("postern changes restore --last"), 1);
    assert_switch_is_clean("new");
}

Test(vouch, a_quarantined_change_can_be_stashed_and_committed)
{
    inside_must("echo draft >" TASKS " && echo draft >.vscode/new.json");
    assert_text(inside_must("git stash -qu && git switch -q new && git switch -q old && git stash pop -q && "
                            "git add -A && git commit -qm draft && git status --porcelain && cat .vscode/*"),
                "draft\ndraft\n");
    lab_expect("# old\n", "cat .vscode/*");
    lab_expect("", "postern changes restore --last >&2 && git status --porcelain");
}

Test(vouch, nothing_does_once_the_record_of_commits_has_lost_a_line)
{
    static const char *const losses[] = {"rm commits", "rm -r ../broker", ": >commits", "sed -i '$d' commits",
                                         "sed -i 's/^s/x/' commits"};

    inside_must("echo planted >" TASKS " && git commit -qam planted");
    lab_must("postern changes discard --last && cp -a %s/broker ../whole", lab.state);
    for (size_t i = 0; i < ARRAY_COUNT(losses); i++) {
        lab_must("cp -aT ../whole %s/broker && cd %s/broker && %s", lab.state, lab.state, losses[i]);
        assert_contains(inside_must("git commit -q --allow-empty -m more && echo done"), "done");
        assert_contains(inside("git checkout -q " TASKS).err, "commits-seen");
        lab_expect("# old\n", "cat " TASKS " && postern changes discard --last >&2");
    }
    lab_must("rm %s/workspaces/*/store/commits-seen", lab.state);
    assert_passes("git checkout -q new " TASKS);
}
