#include "tests/support/lab.h"

#define SIGNING "postern run --policy $LAB/policy.json -- "

static void set_up(void)
{
    lab_enter();
    lab_write(lab_path("policy.json"), "{\"version\": 1, \"git\": {\"sign\": \"allow\"}}");
    lab_must(
        "git config --global user.name a && git config --global user.email a@example.com && git config --global commit.gpgSign true");
}

static void use_ssh_key(void)
{
    lab_must(
        "mkdir ~/.ssh && ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519 && git config --global gpg.format ssh && "
        "git config --global user.signingKey '~/.ssh/id_ed25519.pub' && echo \"a@example.com $(cat ~/.ssh/id_ed25519.pub)\" >signers && "
        "git config gpg.ssh.allowedSignersFile $PWD/signers");
}

TestSuite(sign, .init = set_up, .fini = lab_leave);

Test(sign, commits_and_tags_with_an_ssh_key)
{
    use_ssh_key();
    lab_must(
        SIGNING
        "sh -c 'git commit -q --allow-empty -m one && git tag -sm tagged v1 && git verify-commit HEAD && ! test -e ~/.ssh/id_ed25519'");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("identity.decision")), 2);
    lab_must("git verify-commit HEAD && git verify-tag v1");
}

Test(sign, with_a_key_that_an_include_names_for_the_remote_in_either_global_file)
{
    use_ssh_key();
    lab_must(
        "git remote add origin https://git.test/team/app; mv ~/.gitconfig ~/job; mkdir -p ~/.config/git;"
        "git config -f ~/.config/git/config 'includeIf.hasconfig:remote.*.url:https://git.test/**.path' ~/job;"
        "git config -f ~/.gitconfig color.ui never");
    lab_must(SIGNING "git commit -q --allow-empty -m one && git verify-commit HEAD");
}

Test(sign, with_a_key_that_only_the_agent_has)
{
    use_ssh_key();
    lab_must(
        "eval $(ssh-agent -a $LAB/agent) && ssh-add -q ~/.ssh/id_ed25519 && git config --global user.signingKey \"key::$(cat ~/.ssh/id_ed25519.pub)\" && "
        "rm ~/.ssh/id_* && " SIGNING "git commit -q --allow-empty -m one && git verify-commit HEAD && "
        "git config --global --unset user.signingKey && git config --global gpg.ssh.defaultKeyCommand 'ssh-add -L' && " SIGNING
        "git commit -q --allow-empty -m two && git verify-commit HEAD; status=$?; kill $SSH_AGENT_PID; exit $status");
}

Test(sign, with_a_gpg_key)
{
    lab_must(
        "gpg -q --batch --passphrase '' --quick-gen-key 'a <a@example.com>' ed25519 && gpgconf --kill gpg-agent");
    lab_must(SIGNING "git commit -q --allow-empty -m one && git verify-commit HEAD");
}

Test(sign, nothing_but_git_objects)
{
    use_ssh_key();
    lab_write("letter", "I owe you\n\neverything\n");

    const struct outcome outcome =
        lab_sh(SIGNING "/.postern/postern-git -Y sign -n file -f ~/.ssh/id_ed25519.pub letter");

    assert_contains(outcome.err, "only git's commits and tags");
    cr_assert_str_empty(lab_read("letter.sig"));
    lab_must("rm letter.sig && ssh-keygen -qY sign -n file -f ~/.ssh/id_ed25519.pub letter");
}

Test(sign, with_nobody_to_ask_or_another_key_no_commit_is_made)
{
    use_ssh_key();
    assert_contains(lab_sh("postern run -- git commit --allow-empty -m one").err, "git.sign");
    assert_contains(lab_sh(SIGNING "git -c user.signingKey=/etc/other commit --allow-empty -m one").err,
                    "git asks for another");
    assert_lacks(lab_sh("git log --format=%%s").out, "one");
}

Test(sign, a_key_with_a_passphrase_fails_at_once)
{
    use_ssh_key();
    lab_must("ssh-keygen -qp -N secret-words -f ~/.ssh/id_ed25519");
    assert_contains(lab_sh(SIGNING "git commit --allow-empty -m one").err, "can't ask for a passphrase");
}

Test(sign, a_key_that_was_made_inside_needs_no_ask)
{
    lab_must(
        "postern run -- sh -c 'ssh-keygen -qt ed25519 -N \"\" -f /tmp/key && "
        "git -c gpg.format=ssh -c user.signingKey=/tmp/key commit -q --allow-empty -m one' && git cat-file commit HEAD | grep -q 'SSH SIGNATURE'");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("identity.decision")), 0);
}

Test(sign, with_a_program_that_signs_only_files)
{
    use_ssh_key();
    lab_write(lab_path("signer"),
              "#!/bin/sh\ntest -f \"$7\" && echo $7 >$LAB/signed && exec ssh-keygen \"$@\" </dev/null\n");
    lab_must(
        "git config --global gpg.ssh.program $LAB/signer && " SIGNING "git commit -q --allow-empty -m one &&"
        "git -c gpg.ssh.program=ssh-keygen verify-commit HEAD && test -s $LAB/signed && ! test -e $(cat $LAB/signed)");
    lab_must("cp $LAB/signer . && rm $LAB/signed && git config --global gpg.ssh.program $PWD/signer");
    assert_contains(lab_sh(SIGNING "git commit --allow-empty -m two").err, "a sandbox can write");
    cr_assert_not(lab_exists(lab_path("signed")));
}
