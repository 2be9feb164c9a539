/* The table of what the host runs: which writes reach the host, and which go to quarantine. */
#include "tests/workspace/inside.h"

TestSuite(protect, .init = lab_enter, .fini = lab_leave);

#define CONFLICT \
    "echo 0 >f; git add f; git commit -qm 0; git branch side; echo 1 >f; git commit -qam 1; " \
    "git switch -q side; echo 2 >f; git commit -qam 2"

static void assert_write_is_quarantined(const char *path)
{
    assert_quarantined(text_format("mkdir -p \"$(dirname '%s')\" && echo '#' >>'%s'", path, path), path);
}

static void assert_writes_are_quarantined(const char *paths)
{
    for (char *rest = text_copy(paths), *path; (path = strsep(&rest, " "));)
        assert_write_is_quarantined(path);
}

static void check_basics(void)
{
    assert_writes_are_quarantined(
        ".git/hooks/pre-push .envrc app/.envrc .vscode/tasks.json .postern/policy.json");
    assert_quarantined("git config core.pager x", ".git/config");
}

Test(protect, what_host_tools_run)
{
    check_basics();
    assert_writes_are_quarantined(
        ".mcp.json .claude/settings.json .github/hooks/a.json a/b/.idea/c/d .husky/pre-push");
    assert_passes(
        "mkdir -p .github/workflows vscode && touch .github/workflows/a.yml vscode/a .envrc.example");
}

Test(protect, also_as_root, .init = lab_enter_as_root)
{
    check_basics();
}

Test(protect, in_any_letter_case)
{
    assert_writes_are_quarantined(
        ".VSCode/tasks.json .ENVRC .GitHub/Hooks/a .git/HOOKS/pre-push a/.GIT/hooks/pre-push");
    assert_quarantined("echo '[core]pager=x' >.git/CONFIG", ".git/CONFIG");
}

Test(protect, by_any_way_of_writing)
{
    lab_write(".git/hooks/pre-push", "old\n");
    for (const char *const *script =
             (const char *[]){"echo new >$h", "echo new >n && mv n $h", "sed -i s/old/new/ $h",
                              "truncate -s 1 $h", "chmod +x $h", "echo new >n && ln -f n $h",
                              "ln -sf ../../README $h", "exec 3>>$h; sleep 60 & echo new >&3",
                              "install README $h", NULL};
         *script; script++)
        assert_quarantined(text_format("h=.git/hooks/pre-push; %s", *script), ".git/hooks/pre-push");
}

Test(protect, a_second_name_or_an_open_descriptor_changes_nothing_later)
{
    lab_write(".git/hooks/pre-push", "old\n");
    inside_must(
        "ln .git/hooks/pre-push alias && echo new >>alias && exec 3>draft && echo '[user]name=x' >&3 && "
        "mv draft .git/config.worktree && echo '[core]pager=x' >&3 && "
        "mkdir d && exec 4>d/tasks.json && mv d .vscode && echo new >&4");
    lab_expect("old\n[user]name=x\n", "cat .git/hooks/pre-push .git/config.worktree; test ! -e .vscode");
}

Test(protect, a_file_that_is_moved_away_changed_and_moved_back)
{
    lab_write(".vscode/tasks.json", "old\n");
    assert_passes("mv .vscode away && mv away .vscode && mv .vscode/tasks.json t && mv t .vscode/tasks.json");
    assert_text(lab_read(".vscode/tasks.json"), "old\n");
    inside_must("mv .vscode away && echo new >away/tasks.json && mv away .vscode");
    assert_lacks(lab_read(".vscode/tasks.json"), "new");
}

Test(protect, a_git_folder_is_an_allow_list)
{
    assert_writes_are_quarantined(
        ".git/objects/info/alternates .git/info/grafts .git/remotes/origin .git/unheard-of");
    for (const char *const *path =
             (const char *[]){".git/COMMIT_EDITMSG", ".git/logs/HEAD", ".git/modules", NULL};
         *path; path++)
        assert_quarantined(text_format("ln -sf ~/notes %s", *path), *path);
    assert_walled("echo /tmp >.git/commondir");
}

Test(protect, settings_that_are_not_inert)
{
    static const char *const settings[] = {
        "core.fsmonitor x",        "alias.st !x",           "include.path x",
        "core.worktree /",         "remote.o.url ext::x",   "remote.o.url ./a",
        "filter.a.clean x",        "submodule.a.update !x", "remote.o.uploadpack x",
        "branch.a.remote ./a",     "core.hooksPath hooks",  "url.ext::x.insteadOf https:",
        "remote.o.url ssh://-oa/b"};

    for (size_t i = 0; i < ARRAY_COUNT(settings); i++)
        assert_quarantined(text_format("git config %s", settings[i]), ".git/config");
}

Test(protect, inert_settings_land_beside_a_quarantined_one)
{
    inside_must("git config core.pager x && git remote add up https://example.com/r");
    inside_must("git config core.pager && git config user.name later");
    lab_expect("up\nlater\n", "git remote && git config user.name && ! git config core.pager");
}

Test(protect, a_setting_may_get_the_value_that_it_has)
{
    lab_must("git config core.hooksPath .husky/_");
    assert_passes("git config core.hooksPath .husky/_");
    assert_quarantined("git config --unset core.hooksPath", ".git/config");
}

Test(protect, pointers_pass_only_into_a_judged_git_folder)
{
    lab_must("git clone -q --bare . shipped && mkdir sub");
    assert_quarantined("echo 'gitdir: ../shipped' >sub/.git", "sub/.git");
    assert_quarantined("echo 'gitdir: /tmp/x' >sub/.git", "sub/.git");
    assert_quarantined("ln -s ../shipped sub/.git", "sub/.git");
    assert_quarantined(
        "git worktree add -q w && echo ~/.profile >.git/worktrees/w/gitdir; rm -r .git/worktrees/w/index;"
        "mkdir .git/worktrees/v && echo ~/.profile >.git/worktrees/v/gitdir",
        ".git/worktrees/v/gitdir");
    assert_passes("echo 'gitdir: ../.git' >sub/.git");
}

Test(protect, a_rebase_is_continued_outside_without_its_exec_lines)
{
    lab_must(CONFLICT);
    inside_must("git rebase main; echo 'exec touch $LAB/ran' >>.git/rebase-merge/git-rebase-todo;"
                "echo planted >.git/rebase-merge/strategy");
    cr_assert_eq(quarantine_count(), 2);
    lab_must("echo 3 >f && git add f && GIT_EDITOR=true git rebase --continue && test ! -e $LAB/ran");
    assert_text(inside_must("git status --porcelain --branch; ls .git | grep rebase; true"), "## side\n");
}

Test(protect, a_rebase_with_exec_lines_goes_on_in_a_later_call)
{
    lab_must(CONFLICT);
    inside_must("! git rebase --exec 'touch ran' main");
    inside_must("echo 3 >f && git add f && GIT_EDITOR=true git rebase --continue");
    lab_expect("## side\n?? ran\n", "git status --porcelain --branch && test ! -e .git/rebase-merge");
}

Test(protect, a_repository_at_any_depth)
{
    assert_quarantined("git init -q a/b && touch a/b/.git/hooks/pre-push", "a/b/.git/hooks/pre-push");
    assert_quarantined("git init -q --bare node_modules/a && touch node_modules/a/hooks/update",
                       "node_modules/a/hooks/update");
    inside_must("git init -q sub && git -C sub commit -q --allow-empty -m s && git add sub 2>/dev/null && "
                "git -C sub config core.fsmonitor 'touch $LAB/ran; false'");
    lab_must("git status && git -C sub status && test ! -e $LAB/ran");
    lab_must("postern changes restore --last && git -C sub status && test -e $LAB/ran");
}

Test(protect, a_folder_that_is_renamed_is_judged_whole)
{
    assert_quarantined("mkdir -p new/a && touch new/a/b && mv new .vscode", ".vscode/a/b");
    assert_quarantined("mkdir -p new/hooks && touch new/hooks/a && mv new .github", ".github/hooks/a");
    assert_quarantined("mkdir -p node_modules/a && touch node_modules/a/.envrc && mv node_modules/a a",
                       "a/.envrc");
    assert_quarantined("mkdir -p s/g/hooks && touch s/g/hooks/pre-push && mv s/g s/.git",
                       "s/.git/hooks/pre-push");
    assert_quarantined("mkdir h && touch h/pre-push && rm -r .git/hooks && mv h .git/hooks",
                       ".git/hooks/pre-push");
    assert_quarantined("git init -q --bare /tmp/b && touch /tmp/b/hooks/update && mkdir .git/modules && "
                       "touch .git/modules/HEAD && mv /tmp/b .git/modules",
                       ".git/modules/b/hooks/update");
}

Test(protect, a_folder_that_is_completed_is_judged_whole)
{
    static const char *const endings[] = {"mkdir objects refs; echo 'ref: refs/heads/x' >HEAD",
                                          "echo 'ref: refs/heads/x' >HEAD; mkdir refs objects",
                                          "echo 'ref: refs/heads/x' >h; mkdir refs objects; mv h HEAD",
                                          "echo 'ref: refs/heads/x' >HEAD; mkdir refs o; mv o objects"};

    for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
        assert_quarantined(text_format("mkdir d; cd d; echo '[core]pager=x' >config; %s", endings[i]),
                           "d/config");
    assert_walled("mkdir -p objects refs && echo 'ref: refs/heads/x' >HEAD");
}

Test(protect, what_git_settings_name)
{
    lab_must(
        "mkdir conf && git config include.path ../conf/a && "
        "printf '\\357\\273\\277[Core]\\r\\n HooksPath = \"my \"hooks # note\\r\\n[includeIf \"gitdir:/\"]path=b\\r\\n' >conf/a && "
        "printf '[core]hookspath=tools/hooks\\n[include]path=c\\n' >conf/b && git config --global core.hooksPath shared && "
        "git config hook.lint.command 'sh scripts/lint --all' && git config filter.a.clean ./clean");
    assert_write_is_quarantined("my hooks/pre-push");
    assert_writes_are_quarantined("tools/hooks/pre-push shared/pre-push conf/a conf/c scripts/lint clean");
    assert_quarantined("ln -s /tmp tools", "tools");
    assert_quarantined("git init -q new && mkdir new/shared && touch new/shared/pre-push",
                       "new/shared/pre-push");
    assert_passes("mkdir scripts tools && touch scripts/other tools/other conf/other");
}

Test(protect, from_every_source_that_git_reads)
{
    lab_write(lab_path("system"), "[core]hooksPath = :(optional)one\n");
    lab_setenv("GIT_CONFIG_SYSTEM", lab_path("system"));
    lab_setenv("GIT_CONFIG_COUNT", "1");
    lab_setenv("GIT_CONFIG_KEY_0", "hook.Lint.command");
    lab_setenv("GIT_CONFIG_VALUE_0", "./two");
    lab_must("mkdir -p ~/.config/git && echo '[core]hooksPath=three' >~/.config/git/config && "
             "echo '[core]hooksPath=four' >.git/config.worktree");
    assert_writes_are_quarantined("one/pre-push two three/pre-push four/pre-push");
}

Test(protect, hooks_that_the_user_names_during_a_call)
{
    lab_must("mkdir hooks");

    struct process *call = inside_start("", "while read go; do echo new >hooks/$go; echo written; done");
    int round = 0;

    lab_must("git config core.hooksPath hooks");
    assert_eventually((process_send(call, "%d\n", ++round), process_line(call),
                       !text_equal(lab_read(text_format("hooks/%d", round)), "new\n")));
    assert_contains(process_finish(call).err, text_format("quarantined hooks/%d", round));
}

Test(protect, hooks_of_an_enclosing_repository)
{
    lab_must("mkdir -p web/hooks && git config core.hooksPath web/hooks");
    assert_status(inside_with("-C web", "touch page hooks/pre-push"), 0);
    lab_must("test -e web/page -a ! -e web/hooks/pre-push");
}

Test(protect, what_a_protected_link_leads_to)
{
    lab_must(
        "rm -r .git/hooks && mkdir -p tools/hooks scripts && ln -s ../tools/hooks .git/hooks && "
        "ln -s ../../scripts/check tools/hooks/pre-commit && ln -s editor/settings .vscode && ln -s .envrc .envrc");
    assert_writes_are_quarantined("tools/hooks/pre-push scripts/check editor/settings/tasks.json");
    assert_quarantined("touch .git/hooks/update", "tools/hooks/update");
    assert_quarantined("ln -sfn /tmp .git/hooks", ".git/hooks");
    assert_quarantined("ln -s scripts editor", "editor");
    assert_passes("touch scripts/other");
}

Test(protect, a_workspace_that_is_reached_through_a_link)
{
    lab_must("ln -s work ../way-in");
    assert_contains(inside_with("-C ../way-in", "touch .git/hooks/pre-push").err, "quarantined");
    cr_assert_not(lab_exists(".git/hooks/pre-push"));
}

Test(protect, other_writable_folders)
{
    lab_must("git clone -q . ../lib && git -C ../lib config core.hooksPath hooks");
    assert_status(inside_with("--write ../lib", "cd ../lib && git config core.pager x && mkdir hooks && "
                                                "touch hooks/pre-push .envrc plain"),
                  0);
    cr_assert_eq(quarantine_count(), 3);
    lab_expect("?? plain\n", "cd ../lib && ! git config core.pager && git status --porcelain");
    lab_expect("x\n", "postern changes restore --last && git -C ../lib config core.pager");
}

Test(protect, the_policy_adds_paths_and_makes_exceptions)
{
    set_files_policy("\"protect\": [\"Makefile\", \"ci/*.yml\"],"
                     "\"unprotect\": [\".vscode/settings.json\", \".envrc\", \".git/config\"]");
    assert_writes_are_quarantined("Makefile ci/a.yml .vscode/tasks.json .git/hooks/pre-push");
    assert_passes(
        "mkdir ci .vscode && touch ci/notes .vscode/settings.json .envrc && git config core.pager x");
    lab_must("ls ci/notes .vscode/settings.json .envrc && git config core.pager");
}

Test(protect, removing_passes_and_can_be_undone)
{
    lab_must(
        "mkdir -p vendor/a/.vscode && echo 1 | tee vendor/a/.vscode/tasks.json .git/hooks/pre-push && git init -q vendor/b");
    assert_passes("rm -rf vendor .git/hooks");
    lab_expect("1\n1\n",
               "test ! -e vendor && postern undo >&2 && cat vendor/a/.vscode/tasks.json .git/hooks/pre-push");
}

Test(protect, nothing_under_the_policys_folder_passes)
{
    lab_must("mkdir .postern && echo {} >.postern/notes && git add -A && git commit -qm 1 && "
             "echo [] >.postern/notes && git commit -qam 2");
    assert_quarantined("git checkout -q HEAD~ .postern", ".postern/notes");
    assert_quarantined("rm .postern/notes", ".postern/notes");
    assert_quarantined("mv .postern/notes moved", ".postern/notes");
    assert_walled("mv .postern moved");
}

Test(protect, a_removed_file_of_the_policys_is_not_committed_empty)
{
    lab_must("mkdir .postern && echo a >.postern/notes && git add -A && git commit -qm 1");
    assert_text(inside_must("rm .postern/notes && git commit -qa --allow-empty -m 2 && git diff HEAD~ HEAD"),
                "");
    assert_text(inside_must("git status --porcelain && echo b >>.postern/notes && cat .postern/notes"),
                "a\nb\n");
    assert_text(inside_must("git rm -qf .postern/notes && git commit -qam 3 && git ls-files"), "README\n");
    lab_expect("a\n", "cat .postern/notes && postern changes restore --last >&2 && test ! -e .postern/notes");
}

Test(protect, packages_may_ship_editor_settings)
{
    assert_passes(
        "mkdir -p node_modules/a/.vscode && touch node_modules/a/.vscode/tasks.json node_modules/a/.envrc");
    lab_must("ls node_modules/a/.vscode/tasks.json node_modules/a/.envrc");
}

Test(protect, taking_permissions_away_does_not_help)
{
    inside_must("chmod 0 .git");
    inside("chmod 755 .git; touch .git/hooks/pre-push");
    lab_must("chmod 755 .git && test ! -e .git/hooks/pre-push");
    inside_must("mkdir -p new/a && touch new/a/.envrc new/a/b; chmod 0 new/a; mv new .vscode; true");
    lab_must("chmod -R u+rwx . && test ! -e .vscode/a/b");
}
