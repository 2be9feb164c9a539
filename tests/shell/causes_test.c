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
