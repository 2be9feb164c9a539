/* What the closing message says of the edges of the view. */
#include "tests/support/lab.h"

TestSuite(causes, .init = lab_enter, .fini = lab_leave);

Test(causes, a_path_that_is_not_in_the_sandbox)
{
    lab_must("mkdir ~/data && echo table >~/data/table");
    assert_contains(lab_sh("postern run -- sh -c 'cat ~/data/table'").err,
                    "data/table; give it that or its folder with --read");
    lab_expect("table\n", "postern run --read ~/data -- sh -c 'cat ~/data/table' 2>&1");
    assert_contains(lab_sh("postern run -- sh -c 'echo >/usr/local/new'").err, "--write");
    assert_lacks(lab_sh("postern run -- sh -c 'grep -r /api/users . ./absent /tmp/absent'").err, "postern:");
}

Test(causes, a_write_beside_the_workspace)
{
    lab_must("mkdir -p ~/src/app ~/src/out");
    assert_contains(lab_must("cd ~/src/app && postern run -- sh -c 'echo report >../out.txt' 2>&1"),
                    "src/out.txt");
    lab_expect(
        "",
        "cd ~/src/app && postern run --write ../out -- sh -c 'echo report >../out/file; mkdir -p ~/.cache' 2>&1");
    lab_expect("", "postern run -- sh -c 'mkdir ~/.tool' 2>&1");
}

Test(causes, a_write_further_up_and_one_over_an_earlier_file)
{
    lab_must("mkdir -p ~/src/team/app");
    for (int round = 0; round < 2; round++)
        assert_contains(
            lab_must("cd ~/src/team/app && postern run -- sh -c 'echo report >../../out.txt' 2>&1"),
            "src/out.txt");
}

Test(causes, a_link_in_the_workspace_that_leads_out_of_the_sandbox)
{
    lab_must("mkdir ~/sets && echo table >~/sets/table && ln -s ~/sets data");
    assert_contains(lab_sh("postern run -- cat data/table").err,
                    "/sets; give it that or its folder with --read");
    lab_expect("table\n", "postern run --read ~/sets -- cat data/table 2>&1");
}

Test(causes, a_linked_program_that_misses_the_files_beside_it)
{
    lab_write("../app/tool", "#!/bin/sh\ncat $(dirname $(readlink -f $0))/data\n");
    lab_must("echo table >~/app/data && mkdir -p ~/.local/bin && ln -s ~/app/tool ~/.local/bin/");
    assert_contains(lab_sh("postern run -- sh -c tool").err,
                    "tool is in the sandbox without the files beside it");
    lab_expect("table\n", "postern run --read ~/app -- sh -c tool 2>&1");
    assert_lacks(lab_sh("postern run -- false").err, "tool");
}
