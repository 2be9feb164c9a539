#include "tests/settings/support.h"

TestSuite(git, .init = lab_enter, .fini = lab_leave);

Test(git, settings_follow_the_users_at_every_start)
{
    lab_must("git config --global alias.st status");
    expect_inside("", "git st -s; git config --global user.email", "lab@example.com\n");
    lab_must("git config --global user.email new@example.com && git config --global --unset alias.st");
    expect_inside("", "git config user.email; git config alias.st || echo gone", "new@example.com\ngone\n");
}

Test(git, the_global_ignore_and_attribute_files_hold_also_beside_hidden_files)
{
    home_write(".config/git/ignore", "notes.txt\n");
    home_write("dotfiles/attributes", "*.txt marked\n");
    lab_must("git config --global core.attributesFile '~/dotfiles/attributes'; echo private >notes.txt");
    for (int round = 0; round < 2; round++) {
        expect_inside("", "git add -A; git clean -qf; git ls-files; git check-attr marked a.txt",
                      "README\na.txt: marked: set\n");
        cr_assert(lab_exists("notes.txt"));
        lab_write(".env", "KEY=secret\n");
    }
}

Test(git, an_ignore_file_of_the_repositorys_or_under_any_condition_holds_beside_hidden_files)
{
    const char *const tidy = "git clean -qf -e .env; git add -A -- :/ :!.env; git ls-files; cat notes.txt";

    lab_write(".env", "KEY=secret\n");
    lab_write("notes.txt", "private\n");
    home_write(".own-ignore", "notes.txt\n");
    lab_must("git config core.excludesFile '~/.own-ignore'");
    expect_inside("", tidy, "README\nprivate\n");
    home_write(".work", "[core]\nexcludesFile = ~/.own-ignore\n");
    lab_must("git config --unset core.excludesFile && git remote add origin https://git.test/app &&"
             "git config --global 'includeIf.hasconfig:remote.*.url:https://git.test/**.path' ~/.work");
    expect_inside("", tidy, "README\nprivate\n");
    assert_contains(lab_sh("postern run -- git add -A").err, "a hidden file cannot be added");
}

Test(git, includes_and_their_conditions_hold)
{
    home_write("dotfiles/git", "[include]\npath = me\n[includeIf \"gitdir:~/work/\"]\npath = ~/.work\n"
                               "[includeIf \"gitdir:~/other/\"]\npath = ~/.other\n"
                               "[includeIf \"onbranch:release\"]\npath = ~/.release\n");
    home_write("me", "[user]\n\tname = \"A \\\"Q\\\" B\"\n[include]\npath = absent\n");
    home_write(".work", "[user]\nemail = work@example.com\n[core]\nexcludesFile = ~/.work-ignore\n");
    home_write(".work-ignore", "plan\n");
    home_write(".other", "[user]\nemail = other@example.com\n[core]\nexcludesFile = ~/.other-ignore\n");
    home_write(".release", "[user]\nemail = release@example.com\n");
    lab_write(".env", "KEY=secret\n");
    lab_must("ln -sf dotfiles/git ~/.gitconfig");
    expect_inside("",
                  "git config user.name; git config user.email; git check-ignore plan;"
                  "git checkout -qb release; git config user.email",
                  "A \"Q\" B\nwork@example.com\nplan\nrelease@example.com\n");
}

Test(git, secrets_and_what_uses_keys_stay_outside)
{
    home_write(".gitconfig",
               "# token = marker\n[github]\ntoken = marker\n[sendemail]\nsmtpPass = marker\n"
               "[credential]\nhelper = \"!echo password=marker\"\n[core]\nsshCommand = ssh -i key\n"
               "[http]\nextraHeader = Authorization: Bearer marker\nproxy = http://me:marker@proxy.test\n"
               "[http \"https://git.test/\"]\nextraHeader = Authorization: Bearer marker\n"
               "[url \"https://me:marker@git.test/\"]\ninsteadOf = work:\n"
               "[url \"ssh://git@git.test/\"]\ninsteadOf = home:\n"
               "[alias]\nup = !curl -u me:marker example.com\ntoken = log\n"
               "[commit]\ngpgSign = true\n[user]\nsigningKey = 0123456789ABCDEF0123456789ABCDEF01234567\n");
    assert_kept_out("marker");

    const char *seen = inside("", "git config --global --list");

    assert_contains(seen, "extraheader=Authorization: Bearer postern-placeholder-");
    assert_contains(seen, "url.https://me:postern-placeholder-");
    assert_contains(seen, "url.ssh://git@git.test/.insteadof=home:\nalias.token=log\ncommit.gpgsign=true\n"
                          "user.signingkey=0123456789ABCDEF");
    assert_lacks(seen, "sshcommand");
    assert_lacks(seen, "proxy");
}

Test(git, what_signing_needs_comes_along_but_not_its_programs)
{
    home_write(".ssh/signers", "me ssh-ed25519 AAAA\n");
    home_write(".gitconfig", "[gpg \"ssh\"]\nprogram = /opt/sign\ndefaultKeyCommand = ssh-add -L\n"
                             "allowedSignersFile = ~/.ssh/signers\n");
    expect_inside(
        "",
        "git config --get-all gpg.ssh.program; git config --get-all gpg.ssh.defaultKeyCommand; cat ~/.ssh/signers",
        "/.postern/postern-git\necho key::outside\nme ssh-ed25519 AAAA\n");
}

Test(git, global_hooks_and_scripts_run_inside)
{
    home_write("scanner/scan", "#!/bin/sh\n! git diff --cached | grep -q 'BEGIN PRIVATE KEY'\n");
    home_write("scripts/hello", "#!/bin/sh\necho hello\n");
    lab_must(
        "mkdir ~/hooks && ln -s ../scanner/scan ~/hooks/pre-commit && git config --global core.hooksPath ~/hooks &&"
        "git config --global alias.hello '!~/scripts/hello'");
    expect_inside("",
                  "git hello; echo 1 >a; git add a; git commit -qm a; echo 'BEGIN PRIVATE KEY' >b; git add b;"
                  "git commit -qm b || echo stopped",
                  "hello\nstopped\n");
}

Test(git, large_files_are_committed_as_pointers)
{
    need_program("git-lfs");
    lab_must("git lfs install --skip-repo && echo '*.bin filter=lfs -text' >.gitattributes");
    assert_contains(inside("", "seq 9999 >a.bin; git add -A; git commit -qm a; git show HEAD:a.bin"),
                    "oid sha256:");
}

Test(git, a_link_that_a_command_aimed_at_a_secret_is_not_followed)
{
    home_write(".aws/credentials", "marker\n");
    lab_write("ignore", "plan\n");
    lab_must("git config --global core.excludesFile ~/.ignore && ln -s work/ignore ~/.ignore");
    expect_inside("", "git check-ignore plan; ln -sf ../.aws/credentials ignore", "plan\n");
    lab_write(".env", "KEY=secret\n");
    lab_expect("marker\n", "cat ~/.ignore");
    assert_kept_out("marker");
}
