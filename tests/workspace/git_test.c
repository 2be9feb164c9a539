/* Git works whole: each script runs in a sandbox and, without one, on a copy, and both must end alike.
 * Undo and redo must then be exact. */
#include "tests/workspace/trees.h"

static void enter_with(void (*enter)(void))
{
    enter();
    lab_must("mkdir a b .vscode && for v in 1 2 3 4; do echo $v | tee a/f b/f .vscode/tasks.json >n$v && "
             "git add -A && git commit -qm $v; done && git switch -qc side HEAD~2 && "
             "echo side | tee a/f .envrc >s && git add -A && git commit -qm side && "
             "echo more >>s && git commit -qam more && git switch -q main");
}

static void enter(void)
{
    enter_with(lab_enter);
}

static void enter_as_root(void)
{
    enter_with(lab_enter_as_root);
}

TestSuite(git, .init = enter, .fini = lab_leave);

static const char STATE[] =
    "git status --porcelain --branch --ignored; git for-each-ref; git config --local -l; git stash list;"
    "git worktree list; git fsck --no-dangling 2>&1; find . -name '*.lock'; ls .git;"
    "find . -name .git -prune -o -name '*.git' -prune -o -type f -exec cksum {} + | LC_ALL=C sort";

static void assert_alike(const char *script)
{
    const char *whole = text_format(
        "set -e; d=2020-01-01T00:00:00Z; export GIT_EDITOR=true GIT_AUTHOR_DATE=$d GIT_COMMITTER_DATE=$d; %s",
        script);

    lab_must("cp -a . \"$LAB/before\"");

    const char *out = lab_must("%s", whole), *state = lab_sh("%s", STATE).out;

    lab_must(
        "find . -mindepth 1 -delete && cp -a \"$LAB/before/.\" . && rm -rf \"$LAB/before\" && git status");

    const char *before = tree_listing_with_git();

    assert_text(assert_passes(whole), out);

    const char *after = tree_listing_with_git();

    lab_must("postern undo");
    assert_text(tree_listing_with_git(), before);
    lab_must("postern redo");
    assert_text(tree_listing_with_git(), after);
    assert_text(lab_sh("%s", STATE).out, state);
}

static void check_branches(void)
{
    assert_alike("git switch -q side; git status --porcelain; git switch -q main; git status --porcelain;"
                 "git branch -m trunk; git branch -c copy; git tag -am one v1; git notes add -m note;"
                 "git branch -qD copy; git switch -q side");
}

Test(git, branches_tags_and_notes)
{
    check_branches();
}

Test(git, also_as_root, .init = enter_as_root)
{
    check_branches();
}

Test(git, commits_and_resets)
{
    assert_alike("echo 5 >a/f; git mv b c; git commit -qam 5; git commit -q --amend; git revert HEAD;"
                 "git reset -q --hard HEAD~4; git status --porcelain; touch junk; git clean -qfdx");
}

Test(git, stash)
{
    assert_alike("echo draft >a/f; echo new >new; git stash -qu; git switch -q side; git switch -q main;"
                 "git stash pop -q; git stash -q; git stash branch parked >/dev/null; git stash -q");
}

Test(git, gc_and_maintenance)
{
    assert_alike(
        "git gc -q --aggressive --prune=now; git repack -qadb; git multi-pack-index write;"
        "git commit-graph write --reachable --split; git reflog expire --expire=now --all;"
        "git maintenance run --quiet; git update-server-info; git branch -qD side; git switch -q --detach @~");
}

Test(git, bisect)
{
    assert_alike(
        "git bisect start HEAD HEAD~4 -- a >/dev/null; git bisect run test ! -e n3 | grep 'first bad'");
    assert_alike(
        "git bisect reset 2>/dev/null; git bisect start --first-parent --no-checkout --term-new=slow "
        "--term-old=fast; git bisect slow; git bisect fast HEAD~4");
}

Test(git, merges_with_conflicts_and_rerere)
{
    assert_alike("git config rerere.enabled true; git merge side || git status --porcelain");
    assert_alike(
        "echo both >a/f; git commit -qa; git reset -q --hard HEAD~; git merge side || git merge --abort");
    assert_alike("git merge --squash -X theirs side; git commit -q");
}

Test(git, rebases)
{
    assert_alike("git switch -q side; git rebase main || git status --porcelain");
    assert_alike("echo both >a/f; git add a; git rebase --continue");
    assert_alike(
        "echo 1 >>s; git commit -qa --fixup HEAD; echo 2 >>s; "
        "git rebase -qi --autosquash --autostash --update-refs --signoff -r -X ours HEAD~3; git reset -q --hard");
    assert_alike("git rebase -q --exec 'test -e s' HEAD~2");
    assert_alike("GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi HEAD~2; git rebase --abort");
}

Test(git, patches_and_picks)
{
    assert_alike("git format-patch -2 --stdout side >mail; git am -3 mail || git status --porcelain");
    assert_alike("git am --abort; git cherry-pick -x side~ side || git status --porcelain");
    assert_alike("echo both >a/f; git add a; git cherry-pick --continue");
    assert_alike("git switch -q side; git rebase --apply main~2 || git rebase --abort");
}

Test(git, remotes_and_tracking)
{
    assert_alike(
        "git remote add up https://example.com/r.git; git update-ref refs/remotes/up/topic HEAD;"
        "git switch -q topic; git branch -m mine; git remote rename up origin;"
        "git remote set-url --push origin git@example.com:r.git; git remote add gone ssh://example.com/g;"
        "git remote remove gone; git remote set-head origin topic; git config pull.rebase true");
}

Test(git, push_sets_the_upstream)
{
    lab_must(
        "git init -q --bare up.git && echo up.git >.git/info/exclude && git remote add origin \"$PWD/up.git\"");
    assert_alike("git push -qu origin main side; git fetch -q; git pull -q; git -C up.git for-each-ref;"
                 "git switch -q side; git push -q origin :side");
}

Test(git, sparse_checkout)
{
    assert_alike("git sparse-checkout set a; ls -A");
    assert_alike(
        "git sparse-checkout add b; git sparse-checkout set --sparse-index a; git sparse-checkout disable");
}

Test(git, worktrees)
{
    assert_alike(
        "git worktree add -q one side; git -C one commit -q --allow-empty -m w; git worktree add -q two");
    assert_alike("git worktree move one moved; git worktree lock moved; git worktree unlock moved;"
                 "git -C moved status --porcelain; git worktree remove two");
    assert_alike(
        "rm -rf moved; git worktree prune; git worktree add -q --detach /tmp/$$; git worktree remove /tmp/$$");
}

Test(git, a_clone_of_the_workspace)
{
    assert_alike("git clone -q . copy; git -C copy status --porcelain; git -C copy switch -q main;"
                 "git clone -q --bare . bare.git; git switch -q side; git switch -q main");
    assert_alike("mv copy renamed; git -C renamed status --porcelain; git switch -q side");
    assert_alike("rm -rf renamed bare.git");
}

Test(git, a_new_repository)
{
    assert_alike(
        "git init -qb main new; cd new; git config user.name x; git config submodule.a.update merge; touch f;"
        "git remote add origin https://example.com/x; git add f; git commit -qm f; git config --local -l");
    assert_alike("rm -rf .git .vscode new; git init -qb main; git add -A; git commit -qm anew");
}

static void add_submodule(void)
{
    lab_must(
        "git clone -q --bare . lib.git && echo lib.git >.git/info/exclude && git -c protocol.file.allow=always "
        "submodule -q add \"$PWD/lib.git\" libs/one && git commit -qm submodule");
}

Test(git, submodules)
{
    add_submodule();
    assert_alike(
        "git -C libs/one switch -q --detach HEAD~; git submodule -q update; git submodule status;"
        "git -C libs/one commit -q --allow-empty -m inner; git commit -qam outer; git submodule -q sync");
    assert_alike("git mv libs/one libs/two; git -C libs/two status --porcelain; git commit -qm moved");
    assert_alike("git submodule -q deinit libs/two; git rm -q libs/two; rm -rf .git/modules");
}

Test(git, a_submodule_is_cloned_from_the_network)
{
    lab_start_hosts();
    lab_must(
        "git init -q ../lib && cd ../lib && touch f && git add f && git commit -qm f && "
        "git clone -q --bare . $LAB/www/lib.git && git -C $LAB/www/lib.git update-server-info && cd ../work && "
        "git submodule -q add http://git.test/lib.git lib && git commit -qm lib && "
        "git submodule -q deinit lib && rm -rf .git/modules");
    assert_status(inside_with("--allow git.test", "git submodule -q update --init"), 0);
    cr_assert_eq(quarantine_count(), 0);
    lab_expect("f\n", "git status --porcelain && git -C lib status --porcelain && git -C lib ls-files");
}

Test(git, a_submodule_can_be_the_workspace)
{
    add_submodule();
    assert_status(
        inside_with("-C libs/one", "git commit -q --allow-empty -m inner && git config core.pager x"), 0);
    lab_expect("inner\n", "cd libs/one && git log -1 --format=%%s && ! git config core.pager");
}

Test(git, a_linked_worktree_can_be_the_workspace)
{
    lab_must("mv ../work ../main && git -C ../main worktree add -q ../work && echo private >../main/notes");
    assert_passes(
        "echo 1 >f && git add -A && git commit -qm inside && git switch -q side && git switch -q work && "
        "git remote add up https://example.com/r && git stash list && git gc -q");
    lab_expect("inside\nup\n", "git status --porcelain; git -C ../main log -1 --format=%%s work; git remote");
    assert_walled("cat ../main/notes");
    inside_must("git config core.pager x && touch ../main/.git/hooks/pre-push && echo 'gitdir: a' >.git");
    cr_assert_eq(quarantine_count(), 3);
    lab_must("git status && ! git config core.pager && test ! -e ../main/.git/hooks/pre-push");
}

Test(git, a_bare_repository_can_be_the_workspace)
{
    lab_must("git clone -q --bare . ../bare.git");
    assert_status(
        inside_with("-C ../bare.git", "git branch x && git gc -q && touch hooks/update && git config a.b c"),
        0);
    lab_must("cd ../bare.git && git rev-parse x && test ! -e hooks/update && ! git config a.b");
}

Test(git, pruning_spares_a_worktree_that_is_out_of_sight)
{
    lab_must("git worktree add -q ../sibling && cd ../sibling && touch new && git add new");
    inside(
        "git worktree prune; git gc -q --prune=now; rm -rf .git/worktrees; mv .git/worktrees w; mv .git g");
    lab_expect("A  new\n", "git -C ../sibling status --porcelain && git -C ../sibling fsck --no-dangling");
}

Test(git, borrowed_objects_can_be_read_but_not_written)
{
    lab_must("mv ../work ../main && git clone -q --shared ../main ../work");
    assert_passes("git log -p >/dev/null && git commit -q --allow-empty -m more");
    assert_walled("touch ../main/.git/objects/new");
    assert_walled("cat ../main/.git/config");
}

Test(git, a_pointer_is_followed_only_if_its_repository_points_back)
{
    lab_must("mv ../work ../main && git -C ../main worktree add -q ../other && mkdir ../work");
    for (const char *const *target = (const char *[]){".git", ".git/worktrees/other", NULL}; *target;
         target++) {
        lab_must("echo \"gitdir: $HOME/main/%s\" >.git", *target);
        assert_contains(inside("true").err, "does not point back");
        assert_walled("cat ../main/.git/HEAD");
    }
}

Test(git, a_forged_commondir_brings_nothing_in)
{
    lab_must(
        "git init -q ../victim && echo \"$HOME/victim/.git\" >.git/commondir && echo \"$PWD/.git\" >.git/gitdir");
    assert_walled("cat ../victim/.git/HEAD");
}

Test(git, fifos_in_place_of_its_files_hang_nothing)
{
    lab_must("mkfifo .gitmodules .git/config.worktree .env pipe && git config include.path ../pipe && "
             "rm .git/index && mkfifo .git/index");
    assert_contains(inside_must("cat .env"), "Postern hid");
}
