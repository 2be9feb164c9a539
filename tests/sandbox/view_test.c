#include "tests/sandbox/inside.h"

TestSuite(view, .init = lab_enter, .fini = lab_leave);

Test(view, the_real_home_and_the_rest_of_the_machine_are_absent)
{
    lab_write(text_format("%s/.ssh/key", lab.home), "secret\n");
    lab_write(lab_path("elsewhere"), "secret\n");
    cr_assert_eq(lab_root_sh("touch /run/daemon").status, 0);
    expect_wall("", "cat ~/.ssh/key");
    expect_wall("", text_format("cat %s", lab_path("elsewhere")));
    expect_wall("", "ls /run/daemon");
    expect_wall("", "ls ~/.local/state/postern");
    expect_wall("", "ls /var/log");
    expect_wall("", "ls /sys/class/net");
}

Test(view, only_the_workspace_the_home_and_tmp_take_writes)
{
    expect_inside("",
                  "for d in . ~ /tmp /dev/shm / /usr /etc /dev /.postern /.postern/own; do"
                  " touch $d/made 2>/dev/null && echo y || echo n; done | xargs",
                  "y y y y n n n n n n\n");
    cr_assert(lab_exists("made"));
    cr_assert_not(lab_exists("../made"));
    expect_inside("", "chmod 700 /.postern/own 2>/dev/null || ls /.postern/own 2>/dev/null || echo shut",
                  "shut\n");
}

Test(view, the_home_lasts_for_its_workspace_and_tmp_does_not)
{
    expect_inside("", "echo kept >~/cache; touch /tmp/gone", "");
    expect_inside("", "cat ~/cache; ls /tmp", "kept\n");
    lab_must("git init -q ../other");
    expect_inside("-C ../other", "test -e ~/cache || echo apart", "apart\n");
    expect_inside("--staged", "test -e ~/cache || echo throwaway", "throwaway\n");
}

Test(view, read_and_write_paths_are_given_as_asked)
{
    lab_write("../data/set", "rows\n");
    lab_write("../data/out/keep", "");
    lab_write("../one file", "alone\n");
    expect_inside("--read ~/data --write ~/data/out --read ~/'one file'",
                  "cat ~/data/set ~/one*; touch ~/data/out/new; touch ~/data/new 2>/dev/null || echo no",
                  "rows\nalone\nno\n");
    cr_assert(lab_exists("../data/out/new"));
    expect_wall("--read ~/data", "touch ~/data/new");
    expect_inside("--read ~/work/README", "echo more >>README && echo writable", "writable\n");
}

Test(view, a_path_through_a_link_works_by_both_names)
{
    lab_write(lab_path("disk/set"), "rows\n");
    lab_must("ln -s $LAB/disk ~/data");
    expect_inside("--read ~/data", text_format("cat ~/data/set %s", lab_path("disk/set")), "rows\nrows\n");
}

Test(view, paths_that_bring_in_too_much_are_refused)
{
    lab_must("postern run -- true && mkdir -p ~/.config/postern && ln -s ~ $LAB/link");
    expect_refusal("postern run --read ~", "home folder");
    expect_refusal("postern run --read /", "home folder");
    expect_refusal("postern run --write $LAB/link", "home folder");
    expect_refusal("postern run --read /run", "/run");
    expect_refusal("postern run --read /proc/self", "/proc");
    expect_refusal("postern run --read ~/.local", "Postern's own files");
    expect_refusal("postern run --write ~/.config/postern", "Postern's own files");
    expect_refusal("postern run --read ~/.local/state/postern/sessions", "Postern's own files");
    expect_refusal("postern run --read ~/missing", "missing");
    expect_refusal("postern run -C ~/.local", "Postern's own files");
}

Test(view, a_granted_path_that_a_command_aimed_elsewhere_is_refused)
{
    lab_write("../.ssh/key", "secret\n");
    lab_must("mkdir -p out ../shared/deep");

    const char *policy = with_policy(
        "{\"files\": {\"write\": [\"~/shared/deep\", \"~/shared\"], \"read\": [\"~/work/out\"]}}");

    expect_inside(policy, "rmdir out && ln -s ~/.ssh out", "");
    expect_refusal(text_format("postern run %s", policy), "leads through a link");
    lab_must("rm out && mkdir out && rmdir ../shared/deep && ln -s ~/.ssh ../shared/deep");
    expect_refusal(text_format("postern run %s", policy), "leads through a link");
}

Test(view, toolchains_come_without_their_credentials)
{
    lab_write("../.cargo/bin/tool", "#!/bin/sh\ncat ~/.rustup/version\n");
    lab_write("../.cargo/credentials.toml", "secret\n");
    lab_write("../.rustup/version", "1.0\n");
    lab_write(lab_path("conda/.condarc"), "secret\n");
    lab_write(lab_path("conda/lib/module"), "module\n");
    lab_must("chmod +x ~/.cargo/bin/tool");
    lab_setenv("CONDA_PREFIX", lab_path("conda"));
    expect_inside("", "~/.cargo/bin/tool; cat $CONDA_PREFIX/lib/module; mkdir ~/.cargo/registry",
                  "1.0\nmodule\n");
    expect_wall("", "grep secret ~/.cargo/credentials.toml");
    expect_wall("", "grep secret $CONDA_PREFIX/.condarc");
    expect_wall("", "touch ~/.cargo/bin/tool");
}

Test(view, path_folders_come_without_their_parents)
{
    lab_write("../tools/bin/tool", "#!/bin/sh\necho works\n");
    lab_write("../tools/token", "secret\n");
    lab_write("../.ssh/key", "secret\n");
    lab_must("chmod +x ~/tools/bin/tool && ln -s ~/.ssh bin");
    lab_expect("works\n", "PATH=~/tools/bin:~:/:.:$PWD/bin:$PATH %s",
               sandboxed("", "tool; cat ~/tools/token ~/.ssh/key bin/key 2>/dev/null; true"));
}

Test(view, a_command_cannot_redirect_a_later_mount)
{
    lab_write("../data/deep/set", "rows\n");
    expect_inside("", "ln -s /etc ~/data", "");
    expect_inside("--read ~/data/deep", "cat ~/data/deep/set; test -e /etc/deep || echo safe",
                  "rows\nsafe\n");
    lab_must("git init -q ~/projects/app");
    expect_inside("-C ~/projects/app", "mv ~/projects ~/decoy 2>/dev/null || echo pinned", "pinned\n");
}

Test(view, variables_are_an_allow_list)
{
    lab_setenv("DEPLOY_TOKEN", "secret");
    lab_setenv("SSH_AUTH_SOCK", "/secret");
    lab_setenv("STAGE", "yes");
    assert_lacks(lab_sh("%s", sandboxed("", "env; cat /proc/*/environ")).out, "secret");
    expect_inside("--env STAGE --env TERM=dumb --env ABSENT", "echo $STAGE $TERM $LANG $USER ${ABSENT-unset}",
                  "yes dumb C.UTF-8 lab unset\n");
    expect_inside("", "test $https_proxy = $HTTP_PROXY && echo ${http_proxy%:*}", "http://127.0.0.1\n");
}

Test(view, arguments_and_paths_are_bytes)
{
    lab_expect(
        "ff0aff0a0a\n",
        "x=$(printf '\\377'); mkdir \"../a,b:$x\" && cd \"../a,b:$x\" && postern run --env \"V=$x\" -- "
        "sh -c 'echo \"$1\"; echo \"$V\"; echo \"$2\"' sh \"$x\" '' | od -An -tx1 | tr -d ' '");
}

Test(view, postern_cannot_be_rewritten_from_its_own_checkout)
{
    lab_must("mkdir build && cp -r $BUILD/bin $BUILD/libexec build/");
    lab_expect("n n n n n y\n", "build/bin/%s",
               sandboxed("", "for act in 'rm build/bin/postern' 'touch build/libexec/postern/postern-sandbox'"
                             " 'touch build/libexec/postern/new' 'mv build/libexec build/x' 'mv build x'"
                             " 'touch build/other'; do $act 2>/dev/null && echo y || echo n; done | xargs"));
}

Test(view, a_resolver_file_that_links_into_run_is_replaced_too)
{
    cr_assert_eq(lab_root_sh("mkdir $LAB/etc2 && cp -a /etc/passwd /etc/ld.so.cache $LAB/etc2 && "
                             "ln -s /run/resolve/stub $LAB/etc2/resolv.conf && mount --bind $LAB/etc2 /etc")
                     .status,
                 0);
    expect_inside("", "head -1 /etc/resolv.conf", "nameserver 127.53.0.1\n");
}

Test(view, the_git_identity_is_the_one_for_this_folder)
{
    lab_must(
        "git config -f ~/.work user.email work@example.com && git config -f ~/.other user.email no@example.com && "
        "git config --global \"includeIf.gitdir:$PWD/.path\" '~/.work' && "
        "git config --global 'includeIf.gitdir:~/elsewhere/.path' '~/.other'");
    lab_expect("work@example.com\nwork@example.com\n",
               "git config user.email; postern run -- git config user.email");
}
