#include "tests/settings/support.h"

TestSuite(home, .init = lab_enter, .fini = lab_leave);

Test(home, what_a_command_changes_stays_inside_and_is_not_lost)
{
    home_write(".npmrc", "fund=false\n");
    inside("", "echo audit=false >>~/.npmrc");
    lab_expect("fund=false\n", "cat ~/.npmrc");
    expect_inside("", "cat ~/.npmrc", "fund=false\naudit=false\n");
    home_write(".npmrc", "fund=true\n");
    expect_inside("", "cat ~/.npmrc ~/.npmrc.old; rm ~/.npmrc", "fund=true\nfund=false\naudit=false\n");
    expect_inside("", "cat ~/.npmrc", "fund=true\n");
    expect_inside("--staged", "cat ~/.npmrc", "fund=true\n");
    lab_must("rm ~/.npmrc");
    expect_inside("", "test -e ~/.npmrc || echo gone", "gone\n");
}

Test(home, a_command_cannot_redirect_what_is_written_to_it)
{
    home_write("victim/pip/pip.conf", "mine\n");
    inside("", "ln -s ~/victim ~/.config; ln -s ~/victim/pip/pip.conf ~/.npmrc; rm ~/.postern-settings;"
               "mkfifo ~/.postern-settings ~/.postern-mount-points");
    home_write(".config/pip/pip.conf", "[global]\ntimeout = 7\n");
    home_write(".npmrc", "fund=false\n");
    expect_inside("", "cat ~/.npmrc", "fund=false\n");
    lab_expect("mine\n", "cat ~/victim/pip/pip.conf");
}

Test(home, the_helper_runs_only_after_a_change)
{
    home_write(".npmrc", "fund=false\n");
    lab_must("cp -r $BUILD/bin $BUILD/libexec $LAB/");

    /* A file that is only moments old is read again. */
    const char *kept = "$LAB/bin/postern run -- true && stat -c %i ~/.local/state/postern/settings/*.json";

    assert_eventually(text_equal(lab_must("%s", kept), lab_must("%s", kept)));

    const char *before = lab_must("%s", kept);

    lab_expect(before, "export UNRELATED=1; %s", kept);
    cr_assert_str_neq(lab_must("export GOPROXY=off; %s", kept), before);
}

Test(home, user_level_installs_land_in_it_beside_the_hosts)
{
    home_write(".local/bin/old", "#!/bin/sh\necho old\n");
    home_write(".cargo/bin/both", "#!/bin/sh\necho outside\n");
    expect_inside(
        "",
        "old; both; rm ~/.cargo/bin/both; mkdir -p ~/go/bin; for f in .local/bin/a .cargo/bin/both go/bin/c;"
        " do printf '#!/bin/sh\\necho new\\n' >~/$f; chmod +x ~/$f; done; ! echo >~/.local/bin/old",
        "old\noutside\n");
    expect_inside("", "a; both; c; old", "new\nnew\nnew\nold\n");
    lab_expect("outside\nold\n", "~/.cargo/bin/both; ls ~/.local/bin");
    lab_must("mv ~/.local/bin/old ~/.local/bin/renamed");
    expect_inside("", "ls ~/.local/bin; renamed", "a\nrenamed\nold\n");
}

Test(home, python_finds_the_hosts_packages_and_its_own)
{
    lab_must("site=$(python3 -m site --user-site); mkdir -p $site && echo 'print(1)' >$site/theirs.py");
    expect_inside("",
                  "echo 'print(2)' >$(python3 -m site --user-site)/ours.py; python3 -c 'import theirs, ours'",
                  "1\n2\n");
}

Test(home, a_global_npm_install_runs)
{
    need_program("npm");
    lab_write("tool/package.json", "{\"name\": \"tool\", \"version\": \"1.0.0\", \"bin\": \"tool.js\"}");
    lab_write("tool/tool.js", "#!/usr/bin/env node\nconsole.log('works')\n");
    expect_inside("", "npm install -g --offline --silent --install-links ./tool; tool", "works\n");
    cr_assert_not(lab_exists("../.local/bin/tool"));
}

Test(home, a_link_on_path_runs_and_brings_no_more_than_its_package)
{
    home_write("apps/1.0/script", "#!/bin/sh\necho script\n");
    home_write("apps/1.0/notes", "marker\n");
    home_write("js/node_modules/a/cli", "#!/bin/sh\ncat $(dirname $(readlink -f $0))/../b/data\n");
    home_write("js/node_modules/b/data", "package\n");
    home_write("key", "marker\n");
    lab_must(
        "cp /bin/echo ~/apps/1.0/echo && ln -s 1.0 ~/apps/current && mkdir -p ~/.local/bin $LAB/bin &&"
        "ln -s ../../apps/current/script ~/key ~/.local/bin/ && ln -s ~/apps/current/echo $LAB/bin/binary &&"
        "ln -s ~/js/node_modules/a/cli $LAB/bin/");
    lab_setenv("PATH",
               text_format("%s/.local/bin:%s:%s/bin:/usr/bin:/bin", lab.home, lab_path("bin"), lab.build));
    expect_inside("", "script; binary binary; cli", "script\nbinary\npackage\n");
    assert_kept_out("marker");
}

Test(home, both_spellings_of_a_linked_home_work)
{
    home_write(".local/bin/tool", "#!/bin/sh\necho works\n");
    lab_must("ln -s ~ $LAB/link");
    lab_setenv("HOME", lab_path("link"));
    lab_setenv("PATH", text_format("%s/.local/bin:%s/bin:/usr/bin:/bin", lab_path("link"), lab.build));
    expect_inside("", text_format("tool; ls %s/work %s/work | grep -c README", lab_path("link"), lab.home),
                  "works\n2\n");
}

Test(home, nothing_stays_of_a_path_that_was_given_once)
{
    home_write("notes/today/file", "text\n");
    home_write("data/set", "rows\n");
    expect_inside("--read ~/notes/today/file --read ~/data", "cat ~/notes/today/file ~/data/set",
                  "text\nrows\n");
    assert_eventually(text_equal(inside("", "ls ~"), "work\n"));
}

Test(home, another_sessions_end_takes_no_mount_away)
{
    home_write("file", "text\n");

    struct process *first =
        lab_start("exec postern run --read ~/file -- sh -c 'echo up; read line; cat ~/file'");

    cr_assert_str_eq(process_line(first), "up");
    expect_inside("--read ~/file", "cat ~/file", "text\n");
    inside("", "true");
    assert_contains(process_finish(first).out, "text\n");
}

Test(home, what_programs_ask_of_the_machine_is_there_to_read)
{
    home_write(".cache/ms-playwright/chromium-1/chrome", "browser\n");
    lab_write(lab_path("locales"), "archive\n");
    lab_setenv("LOCALE_ARCHIVE", lab_path("locales"));
    lab_setenv("CI", "true");
    expect_inside(
        "",
        "cat ~/.cache/ms-playwright/*/chrome $LOCALE_ARCHIVE; echo $CI; ! touch ~/.cache/ms-playwright/*/chrome",
        "browser\narchive\ntrue\n");
    need_program("dpkg-query");
    expect_inside("", "dpkg-query -W dpkg", lab_must("dpkg-query -W dpkg"));
}

Test(home, the_limits_of_the_cgroup_are_there_to_read)
{
    const struct outcome limit = lab_sh(
        "cat /sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/memory.limit_in_bytes ||"
        "cat /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.max");

    if (limit.status != 0)
        cr_skip_test("this process is in no cgroup with a memory controller");
    expect_inside("",
                  "cd /sys/fs/cgroup; cd memory 2>/dev/null || true; cat memory.max 2>/dev/null ||"
                  " cat memory.limit_in_bytes; ! mkdir child 2>/dev/null",
                  limit.out);
}
