/* Secrets: what the user has and the repository does not. */
#include "tests/workspace/inside.h"

TestSuite(hide, .init = lab_enter, .fini = lab_leave);

#define ORIGIN "https://me:marker@example.com/r.git"

static void assert_hidden(const char *path)
{
    const char *seen = inside_must(text_format("cat '%s'", path));

    assert_contains(seen, "# Postern hid");
    assert_lacks(seen, lab_read(path));
}

static void check_names(void)
{
    lab_must(
        "mkdir -p a/b/c/d/e/f/g/h vendor && for f in .env .env.local .env-x prod.env .envrc .dev.vars .netrc .pypirc "
        ".git-credentials a/id_ed25519 a/terraform.tfstate a/terraform.tfstate.backup .env~ '#.env#' .env.swp "
        "Prod.ENV. 'a.pfx ' a.pp\u212a X.TFSTATE.1 "
        "prod.env.bak .ENV.Prod vendor/.env a/b/c/d/e/f/g/h/.env 'a/.env.x y' \"$(printf 'a/.env.\\377')\"; do "
        "echo KEY=marker >\"$f\"; done; printf -- '-----BEGIN PRIVATE KEY-----\\nmarker\\n' >tls.key");
    assert_text(inside_must("grep -rl marker .; test $? = 1"), "");
    lab_expect("26\n", "grep -rl marker . | wc -l");
}

Test(hide, secrets_of_every_name_at_any_depth)
{
    check_names();
}

Test(hide, every_name_as_root, .init = lab_enter_as_root)
{
    check_names();
}

Test(hide, a_home_that_is_refused_as_the_workspace_is_not_searched)
{
    static const char traced[] =
        "ASAN_OPTIONS=detect_leaks=0 strace -f -y -e trace=getdents64 -o $LAB/trace postern run -C";

    need_program("strace");
    lab_must("mkdir $HOME/private");
    assert_contains(lab_sh("%s $HOME -- true", traced).err, "home folder");
    assert_lacks(lab_must("cat $LAB/trace"), "/private>");
    lab_must("%s $HOME/private -- true", traced);
    assert_contains(lab_must("cat $LAB/trace"), "/private>");
}

Test(hide, templates_certificates_and_committed_files_are_ordinary)
{
    lab_must(
        "mkdir -p tests node_modules/a && echo A=1 | tee tests/.env && git add -A && git commit -qm fixture && "
        "echo A=1 | tee .env.example .env.local.sample ca.pem id_rsa.pub node_modules/a/.env");
    assert_text(inside_must("grep -rl A=1 . | wc -l && echo A=2 >tests/.env"), "6\n");
    assert_text(inside_must("cat tests/.env && git checkout -q tests && rm -r tests"), "A=2\n");
}

Test(hide, a_file_that_a_sandbox_wrote_is_ordinary_until_you_add_to_it)
{
    lab_write(".env.example", "A=1\n");
    assert_text(
        inside_must("mkdir d && cp .env.example d/.env && mv d app && cp .env.example .env && sleep 1.5 && "
                    "echo B=2 >>.env && cat .env"),
        "A=1\nB=2\n");
    assert_text(inside_must("sed -i s/1/3/ .env && cat app/.env"), "A=1\n");
    assert_text(inside_must("cat .env"), "A=3\nB=2\n");
    lab_must("echo KEY=marker >>.env");
    assert_hidden(".env");
}

Test(hide, a_hidden_file_says_what_it_is)
{
    lab_write(".env", "export DATABASE_URL=marker\n# OLD=marker\nKEY=\"a\nmarker=b\n\"\nmarker==\nLAST=1\n");

    const struct outcome read = inside("cat .env");

    assert_text(
        read.out,
        "# Postern hid this file. To show it: --unhide .env\n# It sets:\n# DATABASE_URL\n# KEY\n# LAST\n");
    assert_contains(read.err, "--unhide");
    assert_text(inside("cat README").err, "");
    assert_contains(inside("echo A=1 >>.env").err, "--unhide");
    assert_contains(inside("echo A=1 >new && mv new .env").err, "--unhide");
    assert_contains(lab_read(".env"), "marker");
}

Test(hide, unhide_shows_it_for_that_session_alone)
{
    lab_must("mkdir app && echo KEY=marker | tee .env app/.env.local");
    assert_text(inside_with("--unhide .env", "sed -i s/KEY/NAME/ .env && grep -rh marker .").out,
                "NAME=marker\n");
    assert_hidden(".env");
    assert_text(inside_with("--unhide app", "cat app/.env.local && mv app moved").out, "KEY=marker\n");
    assert_hidden("moved/.env.local");
}

Test(hide, in_other_writable_folders)
{
    lab_must("git init -q ../lib && echo KEY=marker >../lib/.env && git -C ../lib remote add origin " ORIGIN);
    assert_status(inside_with("--write ../lib", "grep -r marker ../lib"), 1);
    assert_text(inside_with("--write ../lib --unhide .env", "cat ../lib/.env").out, "KEY=marker\n");
}

Test(hide, package_settings_are_seen_without_their_tokens)
{
    lab_write(".npmrc",
              "registry=https://me:marker@example.com/\n//example.com/:_authToken=marker\nsave-exact=true\n"
              "//other.test/:_authToken=${TOKEN}\n");
    assert_text(inside_must("grep -v '^#' .npmrc"),
                "registry=https://example.com/\nsave-exact=true\n//other.test/:_authToken=${TOKEN}\n");
}

Test(hide, also_however_those_settings_are_written)
{
    lab_write(".npmrc", "_authToken=marker # was ${TOKEN}\r\n_auth=marker=${X}\r\nfund=false\r\n");
    lab_write(".yarnrc.yml", "a:\n  npmAuthToken:\n\n    marker\n  npmAuthIdent: \"${ID}\"\nb: c\n");
    lab_must("mkdir wide && echo _authToken=marker | iconv -t utf-16 >wide/.npmrc");
    assert_text(inside_must("grep -ahv '^#' .npmrc .yarnrc.yml wide/.npmrc"),
                "fund=false\r\na:\n\n  npmAuthIdent: \"${ID}\"\nb: c\n");
}

static void check_tokens_stay(void)
{
    lab_must("git remote add origin " ORIGIN " && git config http.extraHeader 'Authorization: Basic marker'");
    assert_text(assert_passes("git remote add b https://example.com/b && git remote rename origin up && "
                              "git config remote.up.url && ! grep -r marker .git"),
                "https://example.com/r.git\n");
    lab_expect("b\nup\n" ORIGIN "\nAuthorization: Basic marker\n",
               "git remote && git config remote.up.url && git config http.extraHeader");
}

Test(hide, tokens_in_the_git_config_stay_out_and_stay_there)
{
    check_tokens_stay();
}

Test(hide, tokens_as_root, .init = lab_enter_as_root)
{
    check_tokens_stay();
}

Test(hide, restoring_a_config_keeps_its_token)
{
    lab_must("git remote add origin " ORIGIN);
    inside_must("git config core.pager x");

    const char *session = lab_last_session();

    assert_text(inside_must("git config core.pager && ! grep -r marker .git"), "x\n");
    assert_lacks(lab_must("postern changes diff %s", session), "marker");
    lab_expect("x\n" ORIGIN "\n",
               "postern changes restore %s && git config core.pager && git config remote.origin.url",
               session);
    inside_must("! grep -r marker .git");
}

Test(hide, a_config_that_was_quarantined_with_its_token_in_view_is_not_shown_later)
{
    lab_must("git remote add origin " ORIGIN);
    assert_contains(inside_with("--unhide .git/config", "git config core.pager x && cat .git/config").out,
                    "marker");
    assert_status(inside("grep -r marker .git"), 1);
    assert_status(inside_with("--staged", "grep -r marker .git"), 1);
}

Test(hide, a_restored_file_that_a_sandbox_wrote_is_ordinary)
{
    inside_must("echo A=1 >.envrc");
    lab_must("postern changes restore --last");
    assert_text(inside_must("cat .envrc"), "A=1\n");
}

Test(hide, a_token_is_not_sent_to_another_address_or_moved_into_view)
{
    lab_must("git remote add origin " ORIGIN);
    inside_must(
        "ln .git/config linked; cp .git/config copied; mv .git moved; git config user.name https://example.com/r.git;"
        "git remote set-url origin https://other.test/r.git; ! grep -r marker .");
    lab_expect("https://other.test/r.git\n", "git config remote.origin.url && ! grep -r marker .");
}

Test(hide, tokens_in_other_configs)
{
    lab_must("git init -q deep/repo && git -C deep/repo remote add origin " ORIGIN " && "
             "git init -q --bare .git/modules/a/b && git -C .git/modules/a/b remote add origin " ORIGIN " && "
             "git config include.path ../more && git config -f more github.token marker && "
             "git init -q --bare mirror.git && git -C mirror.git remote add origin " ORIGIN);
    assert_text(inside_must("grep -rl marker .; test $? = 1"), "");
    assert_passes("rm -rf deep");
}

Test(hide, a_linked_secret_is_hidden_where_it_lies)
{
    lab_must("mkdir conf && echo KEY=secret >conf/real && ln -s conf/real .env && ln -s nowhere .env.gone");
    assert_hidden("conf/real");
    assert_walled("rm .env");
}

Test(hide, a_secret_that_you_save_during_a_call_is_covered)
{
    static const char *const saves[][2] = {{".env", "echo KEY=new >draft && mv draft .env"},
                                           {"a/b/.env", "mkdir -p a/b && echo KEY=new >a/b/.env"},
                                           {".env.test", "echo KEY=new >>.env.test"},
                                           {".git/config", "git config github.token new"},
                                           {".git/config", "git config user.name again"}};

    lab_must("echo KEY=old >.env.test && git add -A && git commit -qm fixture && echo KEY=old >.env");

    struct process *call =
        inside_start("", "while read f; do until grep -q Postern $f; do sleep .02; done; echo covered; done");

    for (size_t i = 0; i < ARRAY_COUNT(saves); i++) {
        lab_must("%s", saves[i][1]);
        process_send(call, "%s\n", saves[i][0]);
        assert_text(process_line(call), "covered");
    }
    assert_status(process_finish(call), 0);
    lab_expect("KEY=new\nnew\n", "cat .env && git config github.token");
}

Test(hide, the_search_has_no_bound)
{
    lab_must("mkdir wide && cd wide && seq 10500 | xargs mkdir && echo KEY=secret >9999/.env");
    assert_hidden("wide/9999/.env");
}

Test(hide, switching_branches_keeps_your_change_to_a_tracked_secret)
{
    lab_must(
        "echo KEY=1 >.env && git add -A && git commit -qm 1 && git switch -qc other && echo KEY=2 >.env && "
        "git commit -qam 2 && git switch -q main && echo KEY=marker >.env");
    assert_contains(inside("git switch -qf other && ! grep marker .env").err, ".env is hidden");
    lab_expect("other\nKEY=marker\n", "git branch --show-current && cat .env");
    assert_hidden(".env");
}

Test(hide, a_secret_cannot_be_moved_into_view_or_changed)
{
    lab_write("app/.env", "KEY=secret\n");
    assert_walled("ln app/.env copy && grep secret copy");
    assert_walled("echo x >>app/.env");
    assert_walled("mv app moved && mv moved app");
    assert_walled("mv app/.env shown");
}

Test(hide, files_can_be_renamed_into_a_pinned_folder)
{
    lab_write("app/.env", "KEY=secret\n");
    inside_must(
        "python3 -c 'import os; os.rename(\"README\", \"app/README\"); os.link(\"app/README\", \".git/x\")'");
}

Test(hide, a_python_environment_named_env_is_left_alone)
{
    lab_write(".env/bin/activate", "shown\n");
    assert_text(inside_must("cat .env/bin/activate && rm -r .env"), "shown\n");
}

Test(hide, an_untracked_secret_is_not_committed)
{
    lab_write(".env", "KEY=secret\n");
    lab_write("app/.env.local", "KEY=secret\n");
    assert_text(inside_must("echo 1 >a && git add -A && git commit -qm a && git show --format= --name-only"),
                "a\n");
    lab_expect("?? .env\n?? app/\n", "git status --porcelain");
}

static void check_tracked_secret_is_unchanged(void)
{
    lab_must("mkdir -p app && echo KEY=old >.env && echo KEY=old >'app/.env.a b' && chmod +x app/.env.* && "
             "git add -A && git commit -qm secrets && echo KEY=a-new-secret >.env");
    assert_text(
        inside_must(
            "grep secret .env; grep -q KEY=old app/.env.* && git status --porcelain >/dev/null; echo 1 >a && git add -A && "
            "git commit -qam a && git show --format= --name-only && git stash -q && git reset -q --hard"),
        "a\n");
    lab_expect(" M .env\nKEY=old\nKEY=a-new-secret\n",
               "git status --porcelain; git show HEAD:.env; cat .env");
}

Test(hide, a_tracked_secret_looks_unchanged_to_git)
{
    check_tracked_secret_is_unchanged();
}

Test(hide, also_with_a_compressed_index)
{
    lab_must("git update-index --index-version 4");
    check_tracked_secret_is_unchanged();
}

Test(hide, also_with_a_split_index)
{
    lab_must("git config core.splitIndex true && git config splitIndex.maxPercentChange 0");
    check_tracked_secret_is_unchanged();
}

Test(hide, also_with_sha256)
{
    lab_must("rm -rf .git && git init -q --object-format=sha256");
    check_tracked_secret_is_unchanged();
}

Test(hide, also_in_a_worktree)
{
    lab_must("mv ../work ../main && git -C ../main worktree add -q ../work");
    check_tracked_secret_is_unchanged();
}

Test(hide, also_as_root, .init = lab_enter_as_root)
{
    check_tracked_secret_is_unchanged();
}

Test(hide, the_same_name_in_another_repository_is_committed_as_written)
{
    lab_must("echo KEY=old >.env && git add -A && git commit -qm secret && echo KEY=new >.env");
    assert_text(inside_must("git clone -q . /tmp/copy && cd /tmp/copy && echo KEY=mine >.env && "
                            "git commit -qam mine && git show HEAD:.env"),
                "KEY=mine\n");
}

Test(hide, a_hidden_folder_keeps_its_tracked_files_out_of_commits)
{
    lab_must(
        "mkdir -p secrets/deep && echo secret >secrets/deep/key && ln -s deep/key secrets/link && git add -A && "
        "git commit -qm keys && echo secret >secrets/untracked");
    set_files_policy("\"hide\": [\"secrets/**\"]");
    assert_text(inside_must("grep -r ^secret secrets; ls secrets; git add -A && git status --porcelain"),
                "deep\nlink\n");
}

Test(hide, patterns_match_at_any_depth_and_unhide_makes_exceptions)
{
    lab_must("mkdir -p 1/2/3/4/5/6/7/8 keys && for f in 1/2/3/4/5/6/7/8/a.pem public.pem .env .env.test "
             ".env.both keys/a keys/README; do echo text >$f; done");
    set_files_policy("\"hide\": [\"*.pem\", \"keys/\", \".env.both\"],"
                     "\"unhide\": [\"public.pem\", \".env.test\", \".env.both\", \"keys/README\"]");
    assert_text(inside_must("grep -rl text . --exclude-dir=.git | LC_ALL=C sort"),
                "./.env.test\n./keys/README\n./public.pem\n");
}

Test(hide, locking_a_folder_does_not_keep_its_secret_from_being_found)
{
    lab_write("app/.env", "KEY=secret\n");
    inside_must("chmod 0 app");
    assert_lacks(inside("chmod 755 app; cat app/.env").out, "secret");
    lab_expect("KEY=secret\n", "chmod 755 app; cat app/.env");
}

Test(hide, a_secret_added_to_a_remembered_folder_is_found)
{
    lab_must("mkdir big && cd big && seq 1000 | xargs touch && sleep .1");
    inside_must("true");
    lab_must("grep -q big %s/workspaces/*/scan-default", lab.state);
    lab_must("touch -r big ../stamp && echo KEY=secret >big/.env && touch -r ../stamp big");
    assert_hidden("big/.env");
}

/* So many folders of one depth are searched by several threads. */
Test(hide, secrets_in_hundreds_of_folders_are_all_found)
{
    const char *count = "cat */*/.env | grep -c =secret; ls */*/.env | wc -l";

    lab_must("for n in $(seq 600); do mkdir -p d$n/inner && echo KEY=secret >d$n/inner/.env; done");
    lab_expect("600\n600\n", "%s", count);
    lab_expect("0\n600\n", "postern run -- sh -c '%s'", count);
}

Test(hide, the_repositorys_own_filter_does_not_commit_a_stand_in)
{
    lab_must(
        "git config filter.crypt.clean 'tr a-z n-za-m' && echo '.env filter=crypt' >.gitattributes && "
        "echo key=old >.env && git add -A && git commit -qm secret && echo scratch >>.git/info/exclude && echo key=new >.env");
    assert_text(
        inside_must("touch a scratch && git add -A && git commit -qm a && git show --format= --name-only"),
        "a\n");
    lab_expect(" M .env\nxrl=byq\n",
               "git status --porcelain; git show HEAD:.env; test ! -e .git/info/attributes");
}

Test(hide, a_blank_is_not_added_even_where_gitignore_asks_for_the_file)
{
    lab_write(".env", "KEY=secret\n");
    lab_write(".gitignore", "!.env\n");
    assert_contains(inside("git add -A").err, "git add -A -- :/ :!PATH");
    assert_text(inside_must("! git add -f .env && git add -A -- :/ :!.env && git diff --cached --name-only"),
                ".gitignore\n");
    lab_expect("KEY=secret\n", "git add -A && git show :.env");
}

Test(hide, no_stand_in_outlasts_its_session_or_the_next_after_a_crash)
{
    static const char count[] = "grep -rl SECRET_NAME $HOME/.local/state/postern/workspaces | wc -l";

    lab_must("echo SECRET_NAME=marker >.env");
    assert_contains(inside_must("cat .env"), "SECRET_NAME");
    lab_expect("0\n", "%s", count);
    lab_must(
        "postern run -- sh -c 'touch up; sleep 600' >/dev/null 2>&1 & until test -e up; do sleep 0.01; done; "
        "kill -KILL $(pgrep -P $! -f 'workspace survey'); wait; rm up");
    lab_expect("0\n", "%s", count);
    lab_must(
        "postern run -- sh -c 'touch up; sleep 600' >/dev/null 2>&1 & until test -e up; do sleep 0.01; done; "
        "kill -STOP $!; kill -KILL $(pgrep -P $! -f 'workspace survey') $!; wait; rm .env");
    /* The survey keeps its lock for as long as it takes to die. */
    lab_must("for lock in $HOME/.local/state/postern/workspaces/*/*/[0-9].lock; do flock $lock true; done");
    lab_expect("1\n", "%s", count);
    inside_must("true");
    lab_expect("0\n", "%s", count);
}

Test(hide, sessions_side_by_side_keep_their_own_stand_ins)
{
    lab_must("echo SECRET_NAME=marker >.env");
    lab_expect("1\n", "postern run -- sh -c 'touch up; until test -e go; do sleep 0.01; done; "
                      "git check-ignore -q .env && grep -c SECRET_NAME .env' 2>/dev/null & "
                      "until test -e up; do sleep 0.01; done; postern run -- touch other; touch go; wait");
}

/* ---- Removing what stays */

#define COMMIT_ALL "touch a && git add -A && git commit -qam a && git show --format= --name-status"

static void check_removed_secret_is_not_committed(void)
{
    static const char *const ways[] = {"rm .env", "rm .env && ! chmod -R u+w . && ! touch .env",
                                       "rm .env && ! mv .env b",
                                       "git checkout -q other .env && git reset -q && rm .env"};

    lab_must("echo KEY=old >.env && git add -A && git commit -qm secret && git switch -qc other && "
             "echo KEY=other >.env && git commit -qam other && git switch -q main && echo KEY=marker >.env");
    for (size_t i = 0; i < ARRAY_COUNT(ways); i++) {
        assert_text(inside_must(text_format("%s && " COMMIT_ALL, ways[i])), "A\ta\n");
        lab_expect("KEY=marker\n", "git reset -q HEAD~ && cat .env");
    }
    assert_text(inside_must("git rm -qf .env && " COMMIT_ALL), "D\t.env\nA\ta\n");
    lab_expect("KEY=marker\n", "cat .env");
}

Test(hide, a_removed_secret_is_not_committed_empty)
{
    check_removed_secret_is_not_committed();
}

Test(hide, a_removed_secret_as_root, .init = lab_enter_as_root)
{
    check_removed_secret_is_not_committed();
}

Test(hide, a_removed_secret_does_not_keep_git_from_working)
{
    lab_must("git branch without && echo KEY=old >.env && git add -A && git commit -qm secret && "
             "echo KEY=marker >.env");
    assert_text(inside_must("rm .env && git stash -q && git clean -fdq && git reset -q --hard && "
                            "git switch -q without && git status --porcelain && git switch -q main && "
                            "git status --porcelain && cat .env"),
                "KEY=old\n");
    lab_expect("KEY=marker\n", "cat .env");
}

Test(hide, a_removed_secret_can_be_made_anew_from_its_template)
{
    lab_must("echo KEY=old >.env && echo KEY=new >.env.example && git add -A && git commit -qm secret && "
             "echo KEY=marker >.env");
    assert_text(inside_must("rm .env && cp .env.example .env && cat .env"), "KEY=new\n");
    lab_expect("KEY=marker\n", "cat .env");
}

/* ---- Named pipes */

/* The pipe holds a line of the user's while the script runs. */
static const char *read_from_pipe(const char *pipe, const char *options)
{
    return lab_must("exec 3<>%s; echo marker >&3; postern run %s -- head -1 %s 3<&-", pipe, options, pipe);
}

Test(hide, a_pipe_of_yours_gives_nothing_away_unless_you_give_it)
{
    lab_must("mkdir -p deep/er ../lib && mkfifo deep/er/pipe ../lib/pipe ../given");
    assert_contains(read_from_pipe("deep/er/pipe", ""), "# Postern hid");
    assert_contains(read_from_pipe("deep/er/pipe", "--staged"), "# Postern hid");
    assert_contains(read_from_pipe("../lib/pipe", "--write ../lib"), "# Postern hid");
    assert_text(read_from_pipe("../given", "--write ../given"), "marker\n");
    assert_text(read_from_pipe("deep/er/pipe", "--unhide pipe"), "marker\n");
    assert_text(inside_must("git add -A && git status --porcelain"), "");
}

Test(hide, a_pipe_that_you_make_during_a_call_is_covered_and_its_own_are_not)
{
    struct process *call = inside_start(
        "", "sleep .2; for n in $(seq 200); do mkfifo own$n; done; echo made; "
            "until test -f pipe; do sleep .02; done; for f in *; do test -p $f && echo; done | wc -l");

    assert_text(process_line(call), "made");
    lab_must("mkfifo pipe");
    assert_text(process_line(call), "200");
    assert_status(process_finish(call), 0);
}

Test(hide, a_pipe_of_yours_can_be_removed_and_brought_back)
{
    lab_must("mkdir -p run/deep && mkfifo run/deep/pipe");
    inside_must("test -f run/deep/pipe && rm -r run");
    lab_must("test ! -e run && postern undo && test -p run/deep/pipe");
    assert_contains(read_from_pipe("run/deep/pipe", ""), "# Postern hid");
}

/* ---- Copies of local packages, laid out as pnpm, Yarn and npm do */

#define BY_PNPM "node_modules/.pnpm/@me+a@file+a/node_modules/@me/a"

static void install_local_packages(void)
{
    lab_write("package.json", "{\"dependencies\": {\"b\": \"file:../b\", \"public\": \"1.0.0\"}}");
    lab_write("node_modules/.yarn-integrity", "{\"lockfileEntries\": {\"@me/c@file:./c\": \"\"}}");
    lab_must(
        "mkdir -p a/tests " BY_PNPM " node_modules/b/deep node_modules/@me/c node_modules/public && "
        "echo A=fixture | tee a/tests/.env >node_modules/public/.env && git add a && git commit -qm a && "
        "echo KEY=marker | tee a/.env node_modules/b/deep/.env >node_modules/@me/c/.env && cp -rl a/. " BY_PNPM);
    lab_expect("4\n", "grep -rl marker . | wc -l");
}

static void check_copies(void)
{
    install_local_packages();
    assert_text(inside_must("grep -rl marker .; grep -rl A=fixture node_modules | wc -l"), "2\n");
    assert_text(inside("rm -r node_modules && echo gone").out, "gone\n");
    lab_expect("4\n", "test ! -e node_modules && postern undo >&2 && grep -rl marker . | wc -l");
    assert_status(inside("grep -r marker ."), 1);
}

Test(hide, a_secret_in_an_installed_copy_of_a_local_package)
{
    check_copies();
}

Test(hide, copies_as_root, .init = lab_enter_as_root)
{
    check_copies();
}

Test(hide, a_copy_stays_hidden_whatever_becomes_of_the_manifests)
{
    install_local_packages();
    inside_must("rm package.json node_modules/.yarn-integrity && ! mv node_modules/b node_modules/moved");
    assert_status(inside("grep -r marker ."), 1);
    inside_must("chmod 0 node_modules");
    assert_text(inside("chmod 755 node_modules; grep -r marker .").out, "");
}

Test(hide, a_copy_that_undo_brings_back_is_hidden_without_its_manifest)
{
    install_local_packages();
    inside_must("rm package.json");
    inside_must("rm -r node_modules/b");
    inside_must("true");
    lab_must("postern undo && test ! -e package.json && grep marker node_modules/b/deep/.env");
    assert_status(inside("grep -r marker ."), 1);
}

Test(hide, a_copy_that_was_removed_is_not_said_to_stay)
{
    install_local_packages();
    lab_must("mkfifo node_modules/b/pipe");

    const struct outcome outcome =
        inside("mv node_modules/b/pipe node_modules/b/deep . || rm -r node_modules/b");

    lab_must("test ! -e node_modules/b");
    assert_contains(outcome.err, "busy");
    assert_lacks(outcome.err, "stays as you have it");
    assert_lacks(outcome.err, "closed to commands");
}
