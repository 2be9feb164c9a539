/* Git over HTTPS with the user's credential helper outside, against a real git http-backend. */
#include "tests/network/world.h"

#define RUN "postern run --policy $LAB/policy.json -- "
#define SERVER "https://api.test:8444/git"

static void set_policy(const char *more)
{
    scoped_text policy = text_format("{\"network\": {\"allow\": [\"*.test:*\"]}, %s}", more);

    lab_write(lab_path("policy.json"), policy);
}

static void enter(void)
{
    world_enter();
    world_start_servers();
    lab_setenv("SSL_CERT_FILE", lab_path("ca.pem"));
    lab_write(lab_path("helper"),
              "#!/bin/sh\n{ echo $1 in $PWD; cat; } >>$LAB/helped\n"
              "[ -e $LAB/logged-out ] || printf 'username=someone\\npassword=real-secret\\n'\n");
    lab_write(lab_path("helped"), "");
    lab_must(
        "git config --global credential.helper $LAB/helper; git config --global credential.useHttpPath true;"
        "git config --global user.name a; git config --global user.email a@example.com;"
        "git checkout -q -B main; git commit -q --allow-empty -m first; mkdir -p $LAB/git;"
        "for name in app other public; do git clone -q --bare . $LAB/git/$name.git; done;"
        "git remote add origin " SERVER "/app.git");
    set_policy("\"git\": {\"fetch\": [\"api.test/git/app\"],"
               "\"push\": [{\"remote\": \"api.test/git/app\", \"branches\": [\"agent/**\"]}]}");
}

TestSuite(git, .init = enter, .fini = lab_leave);

Test(git, the_helper_answers_outside_and_for_that_repository_only)
{
    lab_must("git config credential.helper '!touch $LAB/from-the-repository #'");

    const struct outcome clone =
        lab_sh(RUN "env GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git clone -q " SERVER "/app.git");

    assert_status(clone, 0);
    assert_lacks(clone.err, "c29tZW9uZTpyZWFsLXNlY3JldA");
    lab_expect("first\n", "git -C app log -1 --format=%%s");
    lab_expect("get in /\nprotocol=https\nhost=api.test:8444\npath=git/app.git\n",
               "grep -v = $LAB/helped; grep -E '^(protocol|host|path)=' $LAB/helped");
    cr_assert_not(lab_exists(lab_path("from-the-repository")));
    assert_text(json_text(lab_audit("identity.decision")->child, "remote"), "api.test/git/app");

    lab_root_sh("rm $LAB/logins");

    const struct outcome other = lab_sh(RUN "git clone -q " SERVER "/other.git");

    cr_assert_neq(other.status, 0);
    assert_contains(other.err, "git.fetch");
    assert_lacks(lab_read(lab_path("logins")), "real-secret");
    cr_assert_eq(lab_sh("grep -r real-secret %s .", lab.state).status, 1);
}

Test(git, the_users_conditional_includes_choose_the_login_as_they_do_outside)
{
    static const char *const conditions[] = {"gitdir:$PWD/", "onbranch:main",
                                             "hasconfig:remote.*.url:" SERVER "/**"};

    lab_write(lab_path("work"),
              "[credential \"https://api.test:8444\"]\nhelper =\n"
              "helper = \"!printf 'username=%s\\\\npassword=real-secret\\\\n' \\\"work\\\" #\"\n");
    lab_write("own", "[credential]\nhelper =\nhelper = \"!touch $LAB/from-the-repository #\"\n");
    lab_must("git config include.path ../own; mkdir -p ~/.config/git; mv ~/.gitconfig ~/.config/git/config");
    for (size_t i = 0; i < ARRAY_COUNT(conditions); i++) {
        lab_must("printf '[includeIf \"%%s\"]\\npath = %%s' \"%s\" $LAB/work >~/.gitconfig", conditions[i]);
        lab_expect("work:real-secret\n", RUN "git fetch -q && tail -1 $LAB/logins");
    }
    cr_assert_not(lab_exists(lab_path("from-the-repository")));
    lab_expect("", "cat $LAB/helped");

    /* A workspace need not be a repository until something is cloned into it. */
    lab_must(
        "mkdir ~/job ~/hobby; printf '[includeIf \"gitdir:~/job/\"]\\npath = %%s' $LAB/work >~/.gitconfig");
    lab_expect("work:real-secret\n",
               "cd ~/job && " RUN "git clone -q " SERVER "/app.git && tail -1 $LAB/logins");
    lab_expect("someone:real-secret\n",
               "cd ~/hobby && " RUN "git clone -q " SERVER "/app.git && tail -1 $LAB/logins");
}

Test(git, the_helper_answers_in_a_worktree_whose_repository_has_gone)
{
    lab_must("mkdir ~/stray && echo 'gitdir: /nowhere' >~/stray/.git");
    lab_expect("someone:real-secret\n",
               "cd ~/stray && " RUN "git clone -q " SERVER "/app.git /tmp/app && tail -1 $LAB/logins");
}

Test(git, the_authority_is_made_only_when_git_connects_or_its_file_is_opened)
{
    lab_write("first", "#!/bin/sh -e\ncurl -fso /dev/null --cacert ca.pem https://api.test:8444/key\n"
                       "stat -c %s $GIT_SSL_CAPATH/*.0\neval \"$1\"\n");
    lab_expect("0\n-----BEGIN CERTIFICATE-----\n", RUN "./first 'head -1 $GIT_SSL_CAPATH/*.0'");
    lab_expect("0\nfirst\n", RUN "./first 'git clone -q " SERVER "/app.git; git -C app log -1 --format=%%s'");
}

Test(git, whoever_waits_for_the_authority_gets_a_whole_one_if_the_proxy_is_killed)
{
    lab_write("first", "#!/bin/sh -e\ncurl -fso /dev/null --cacert ca.pem https://api.test:8444/key\n"
                       "echo started\nread go\nhead -1 $GIT_SSL_CAPATH/*.0\n"
                       "git clone -q " SERVER "/app.git\n");
    /* This writes through the proxy's own descriptor, as if it had got that far. */
    lab_write("tear",
              "#!/usr/bin/python3\nimport ctypes, os, sys\npid = int(sys.argv[1])\n"
              "fd, = [int(n.name) for n in os.scandir(f'/proc/{pid}/fd') if 'trust' in os.readlink(n)]\n"
              "os.write(ctypes.CDLL(None).syscall(438, os.pidfd_open(pid), fd, 0), b'torn')\n");

    struct process *run = lab_start("exec " RUN "./first");

    assert_text(process_line(run), "started");

    const int proxy = pid_of("postern-proxy");

    assert_status(lab_root_sh("kill -STOP %d && ./tear %d", proxy, proxy), 0);
    process_send(run, "\n");
    assert_eventually(lab_sh("grep -q BREAKING /proc/locks").status == 0);
    assert_status(lab_root_sh("kill -KILL %d", proxy), 0);

    const struct outcome outcome = process_finish(run);

    assert_contains(outcome.out, "\n-----BEGIN CERTIFICATE-----\n");
    assert_status(outcome, 0);
}

Test(git, a_public_clone_needs_no_identity_and_other_programs_are_not_inspected)
{
    lab_must(RUN "git clone -q " SERVER "/public.git");
    cr_assert_null(lab_audit("identity.decision")->child);
    lab_expect("", "cat $LAB/helped");
    assert_contains(lab_sh(RUN "curl -sv --cacert ca.pem https://api.test/hello").err, "issuer: CN=lab");
    lab_expect("", RUN "sh -c 'printf %%s $JAVA_TOOL_OPTIONS'");
}

Test(git, one_yes_to_the_host_is_enough_for_a_clone)
{
    struct process *clone = lab_start("exec postern run --ask queue -- git clone -q " SERVER "/public.git");

    assert_eventually(strstr(lab_sh("postern approvals list --json").out, "api.test"));
    lab_must("postern approvals allow $(postern approvals list --json | jq -r .ask)");
    assert_eventually(lab_exists("public/.git/index"));
    assert_status(process_finish(clone), 0);
}

Test(git, a_rule_allows_one_branch_and_nothing_of_another_push_is_sent)
{
    lab_must("head -c 3000000 /dev/urandom >big; git add big; git commit -qm big");
    lab_must(RUN "git push -q origin HEAD:agent/one");

    const struct outcome refused = lab_sh(RUN "git push -q origin HEAD:agent/two HEAD:main");

    cr_assert_neq(refused.status, 0);
    assert_contains(refused.err, "git.push");
    assert_contains(refused.err, "remote: Postern");
    lab_expect("agent/one big\nmain first\n",
               "git -C $LAB/git/app.git branch --format '%%(refname:short) %%(subject)'");
}

static const char *last_change(void)
{
    const cJSON *records = lab_audit("identity.decision");

    return json_text(json_get(cJSON_GetArrayItem(records, cJSON_GetArraySize(records) - 1), "refs")->child,
                     "change");
}

Test(git, a_fast_forward_is_told_from_a_forced_push_and_from_a_deletion)
{
    lab_must(RUN "git push -q origin HEAD:agent/one");
    assert_text(last_change(), "created");
    /* Commits with long messages that are nearly alike are packed as deltas. */
    lab_must("for i in $(seq 30); do git commit -q --allow-empty -m \"$(seq 400) $i\"; done;"
             "git -C $LAB/git/app.git config receive.advertisePushOptions true");
    assert_contains(lab_sh(RUN "git push -q -o merge origin HEAD:agent/one").err, "push options");
    lab_must(RUN "git push -q origin HEAD:agent/one");
    assert_text(last_change(), "updated");
    lab_must("git commit -q --amend --allow-empty -m amended");
    cr_assert_neq(lab_sh(RUN "git push -qf origin HEAD:agent/one").status, 0);
    assert_text(last_change(), "forced");
    cr_assert_neq(lab_sh(RUN "git push -q origin :agent/one").status, 0);
    assert_text(last_change(), "deleted");
    lab_expect("30\n", "git -C $LAB/git/app.git rev-list --count main..agent/one");
}

Test(git, a_person_sees_the_refs_before_the_server_does)
{
    lab_must("git commit -q --amend --allow-empty -m amended");

    struct process *push =
        lab_start("exec postern run --ask queue --policy $LAB/policy.json -- git push -qf origin main");

    assert_eventually(strstr(lab_sh("postern approvals list --json").out, "forced"));
    assert_lacks(lab_read(lab_path("hits")), "POST");
    lab_must("postern approvals allow $(postern approvals list --json | jq -r .ask)");
    assert_status(process_finish(push), 0);
    lab_expect("amended\n", "git -C $LAB/git/app.git log -1 --format=%%s main");
}

Test(git, large_files_go_up_and_down_with_the_same_login)
{
    lab_must("git lfs install --skip-repo && git lfs track big && head -c 2000000 /dev/urandom >big &&"
             "git add .gitattributes big && git commit -qm big");
    lab_must(RUN "sh -ec 'git lfs push origin main; git push -q --no-verify origin HEAD:agent/large;"
                 "git clone -q -b agent/large " SERVER "/app.git /tmp/copy; cmp big /tmp/copy/big'");
    set_policy("\"git\": {\"fetch\": [\"api.test/git/app\"]}");
    lab_root_sh("rm $LAB/lfs-*");
    cr_assert_neq(lab_sh(RUN "git lfs push --all origin main").status, 0);
    cr_assert_neq(lab_sh("ls $LAB/lfs-*").status, 0);
}

Test(git, the_login_serves_no_other_request)
{
    lab_write(
        "try",
        "#!/bin/sh\nfor url; do\n"
        "curl -s --cacert ca.pem -o /dev/null -w '%{http_code} ' -u me:$($GIT_ASKPASS Password) $url\ndone\n");
    lab_expect("401 ", RUN "./try " SERVER "/app.git/info/refs?service=git-upload-pack");
    assert_contains(lab_sh(RUN "git ls-remote '" SERVER "/app.git;x'").err, "only for fetching and pushing");
    lab_expect("", "cat $LAB/helped");
}

Test(git, without_a_login_git_fails_at_once_and_says_why)
{
    const struct outcome outcome = lab_sh("touch $LAB/logged-out; " RUN "git fetch");

    cr_assert_neq(outcome.status, 0);
    assert_contains(outcome.err, "your git credential helper has no login for " SERVER "/app.git");
}

Test(git, a_credential_of_the_policy_is_used_with_no_set_up)
{
    set_policy("\"credentials\": [{\"env\": \"TOKEN\", \"hosts\": [\"api.test:8444\"]}]");
    lab_must("git config --global --unset credential.helper; TOKEN=real-secret " RUN
             "git push -q origin HEAD:pushed");
    lab_expect("* main\n  pushed\n", "git -C $LAB/git/app.git branch");
}
