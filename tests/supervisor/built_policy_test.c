/* The policy that a workspace keeps from its last session. */
#include "tests/support/lab.h"

TestSuite(built_policy, .init = lab_enter, .fini = lab_leave);

Test(built_policy, serves_only_the_same_flags_and_files)
{
    lab_must("mkdir $LAB/a $LAB/b && touch $LAB/a/x $LAB/b/x");
    for (int round = 0; round < 2; round++)
        lab_must("postern run --read $LAB/a -- test -e $LAB/a/x");
    assert_status(lab_sh("postern run --read $LAB/b -- test -e $LAB/a/x"), 1);
    lab_write(lab_path("p.json"), text_format("{\"files\": {\"read\": [\"%s/a\"]}}", lab.folder));
    lab_must("postern run --policy $LAB/p.json -- test -e $LAB/a/x");
    lab_write(lab_path("p.json"), text_format("{\"files\": {\"read\": [\"%s/b\"]}}", lab.folder));
    assert_status(lab_sh("postern run --policy $LAB/p.json -- test -e $LAB/a/x"), 1);
}

Test(built_policy, is_made_again_when_damaged_and_holds_no_secret)
{
    lab_must("postern run --allow a.test -- true && truncate -s 100 %s/built/*", lab.state);
    lab_expect("hi\n", "postern run --allow a.test -- echo hi");
    lab_must("postern run --env TOKEN=very-private -- true");
    assert_status(lab_sh("grep -r very-private %s/built", lab.state), 1);
}
