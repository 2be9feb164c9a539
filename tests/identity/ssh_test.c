/* Fetching and pushing over ssh, with a real sshd and a key that the sandbox lacks. */
#include "tests/support/lab.h"

#define FETCH "postern run --allow allowed.test:2222 --policy $LAB/policy.json -- "

static void start_server(void)
{
    lab_enter();
    lab_start_hosts();
    lab_must(
        "mkdir ~/.ssh && ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519 && ssh-keygen -qt ed25519 -N '' -f $LAB/host_key && "
        "git config --global user.name a && git config --global user.email a@example.com && "
        "git init -q --bare -b main $LAB/team/app.git && git init -q --bare -b main $LAB/other.git && "
        "git checkout -qb main; git commit -q --allow-empty -m one && git push -q $LAB/team/app.git main && "
        "git remote add origin forge:$LAB/team/app.git && "
        "printf 'Host forge\\nHostName allowed.test\\nPort 2222\\nForwardAgent yes\\n' >~/.ssh/config");
    lab_root_start(
        "exec ip netns exec far setpriv --reuid %u --regid %u --clear-groups /usr/sbin/sshd -Df /dev/null -p 2222 "
        "-h $LAB/host_key -o AuthorizedKeysFile=%s/.ssh/id_ed25519.pub -o StrictModes=no -o PidFile=none "
        "-o AcceptEnv=GIT_PROTOCOL -E $LAB/sshd.log",
        lab.uid, lab.uid, lab.home);
    assert_eventually(
        lab_sh(
            "ssh-keyscan -t ed25519 -p 2222 allowed.test >~/.ssh/known_hosts && test -s ~/.ssh/known_hosts")
            .status == 0);
    lab_must(
        "cat >$LAB/policy.json <<END\n{\"version\": 1, \"git\": {\"fetch\": [\"allowed.test$LAB/team/**\"],"
        "\"push\": [{\"remote\": \"allowed.test$LAB/team/**\", \"branches\": [\"agent/**\"]}]}}\nEND");
}

TestSuite(ssh, .init = start_server, .fini = lab_leave);

static void assert_refused(struct outcome outcome, const char *cause)
{
    cr_assert_neq(outcome.status, 0, "%s", outcome.err);
    assert_contains(outcome.err, cause);
}

Test(ssh, clones_with_a_key_that_stays_outside)
{
    lab_expect("one\nstart\n",
               FETCH "sh -c 'git clone -q forge:%s/team/app.git copy && git -C copy log --format=%%s && "
                     "! grep -rs PRIVATE ~ /tmp'",
               lab.folder);
    cr_assert_str_eq(json_text(lab_audit_one("net.decision"), "host"), "allowed.test");
    cr_assert_str_eq(json_text(lab_audit_one("identity.decision"), "use"), "fetch");
    assert_contains(lab_must(FETCH "env GIT_TRACE_PACKET=1 git ls-remote origin 2>&1"), "version 2");
}

Test(ssh, needs_both_the_host_and_the_use)
{
    assert_refused(lab_sh("postern run --policy $LAB/policy.json -- git ls-remote origin"),
                   "allowed.test:2222");
    assert_refused(lab_sh(FETCH "git ls-remote forge:$LAB/other.git"), "git.fetch");
    assert_refused(lab_sh(FETCH "git ls-remote forge:$LAB/team/../other.git"), "no . or .. part");
    assert_lacks(lab_read(lab_path("sshd.log")), "Accepted");
    lab_must("git ls-remote forge:$LAB/team/../other.git");
}

Test(ssh, a_rule_allows_one_branch_without_force)
{
    lab_must(
        FETCH
        "sh -c 'git push -qu origin main:agent/a && for i in 1 2 3; do git commit -q --allow-empty -m $i; done && "
        "git push -q origin main:agent/a && git push -q origin main:agent/a'");
    assert_refused(lab_sh(FETCH "git push origin main"), "main");
    assert_refused(lab_sh(FETCH "git push origin main:agent/b main"), "main");
    assert_refused(lab_sh(FETCH "git push -f origin main~1:agent/a"), "force");
    assert_refused(lab_sh(FETCH "git push origin :agent/a"), "delete");
    lab_expect("agent/a 3\nmain one\n",
               "git -C $LAB/team/app.git branch --format='%%(refname:short) %%(subject)'");
    lab_must("git push -qf origin main~1:agent/a main");
}

/* The server has every commit already, so the pack is empty. */
Test(ssh, a_fast_forward_to_commits_that_the_server_has_is_no_force)
{
    lab_must(FETCH "sh -c 'git push -q origin main:agent/a && git commit -q --allow-empty -m two && "
                   "git push -q origin main:agent/b && git push -q origin main:agent/a'");
}

Test(ssh, a_replaced_history_does_not_pass_for_a_fast_forward)
{
    lab_must("git push -q origin main:agent/a");
    assert_refused(
        lab_sh(FETCH "sh -c 'new=$(git commit-tree -m root main^{tree}) && git replace --graft $new main && "
                     "git push origin $new:agent/a'"),
        "force");
}

Test(ssh, an_ask_shows_the_remote_and_what_is_forced)
{
    lab_must("git commit -q --amend --allow-empty -m again");

    struct process *push = lab_start(
        "exec postern run --ask queue --allow allowed.test:2222 --policy $LAB/policy.json -- git push -qf origin main");

    assert_eventually(strstr(lab_sh("postern approvals list").out, "team/app"));
    assert_contains(lab_must("postern approvals list --json"), "\"forced\"");
    lab_must("postern approvals allow $(postern approvals list --json | jq -r .ask)");
    assert_status(process_finish(push), 0);
    lab_expect("again\n", "git -C $LAB/team/app.git log -1 --format=%%s");
}

Test(ssh, the_sandbox_chooses_no_command_option_or_program)
{
    lab_write("bin/ssh", "#!/bin/sh\ntouch $LAB/planted\n");
    assert_refused(lab_sh(FETCH "sh -c '$GIT_SSH forge \"touch '\\''%s/ran'\\''\"'", lab.folder),
                   "only git's fetch and push");
    assert_refused(
        lab_sh(FETCH "git ls-remote --upload-pack='touch %s/ran;git-upload-pack' origin", lab.folder),
        "only git's fetch and push");
    assert_refused(lab_sh(FETCH "sh -c '$GIT_SSH -4 -- -oProxyCommand=x \"git-upload-pack '\\''a'\\''\"'"),
                   "not passed to ssh");
    assert_refused(lab_sh(FETCH "git ls-remote \"forge:$LAB/team/a';touch $LAB/ran;'\""),
                   "the remote's path");
    lab_must("git config core.sshCommand \"$PWD/bin/ssh\" && PATH=$PWD/bin:$PATH " FETCH
             "git -c core.sshCommand=/.postern/postern-git ls-remote origin");
    cr_assert(!lab_exists(lab_path("ran")) && !lab_exists(lab_path("planted")));
    lab_sh("git ls-remote origin");
    cr_assert(lab_exists(lab_path("planted")));
}

Test(ssh, the_connection_counts_as_gits)
{
    lab_must(
        "jq '.network.allow = [{host: \"allowed.test:2222\", programs: [\"/usr/bin/git\"]}]' $LAB/policy.json >$LAB/git.json && "
        "postern run --policy $LAB/git.json -- git fetch -q");
    cr_assert_str_eq(json_text(lab_audit_one("net.decision"), "program"), "/usr/bin/git");
}

Test(ssh, push_options_are_refused)
{
    lab_must("git -C $LAB/team/app.git config receive.advertisePushOptions true");
    assert_refused(lab_sh(FETCH "git push -o merge origin main:agent/a"), "push options");
    lab_must("git push -q -o merge origin main:agent/a");
}

Test(ssh, a_jump_host_and_a_global_ssh_command_are_used)
{
    lab_must(
        "sed s/allowed.test/203.0.113.10/ ~/.ssh/config >~/.ssh/work && rm ~/.ssh/config && git config --global core.sshCommand 'ssh -F ~/.ssh/work' && "
        "printf 'ProxyJump other.test:2222\\nHost *\\nHostKeyAlias [allowed.test]:2222\\n' >>~/.ssh/work");
    lab_must("sed -i s/allowed.test/203.0.113.10/g $LAB/policy.json");
    assert_contains(
        lab_must("postern run --allow 203.0.113.10:2222 --policy $LAB/policy.json -- git ls-remote origin"),
        "refs/heads/main");
    cr_assert_str_eq(json_text(lab_audit_one("net.decision"), "via"), "jump_host");
    assert_refused(lab_sh("postern run --policy $LAB/policy.json -- git ls-remote origin"), "refused");
}

Test(ssh, without_a_key_or_a_known_host_git_fails_with_the_cure)
{
    lab_must("mv ~/.ssh/id_ed25519 ~/.ssh/away");
    assert_refused(lab_sh(FETCH "git fetch"), "ssh-add");
    lab_must("mv ~/.ssh/away ~/.ssh/id_ed25519 && rm ~/.ssh/known_hosts");
    assert_refused(lab_sh(FETCH "git fetch"), "Host key verification failed");
}

Test(ssh, a_batch_clones_with_it_too)
{
    lab_must(
        "printf 'name,repository,command\\na,forge:%%s/team/app.git,git log -1 --format=%%%%s\\n' $LAB >tasks.csv");
    lab_expect(
        "one\n",
        "postern batch run tasks.csv -o results --clone-allow allowed.test:2222 --policy $LAB/policy.json >&2 && "
        "cat results/a/stdout.txt");
}
