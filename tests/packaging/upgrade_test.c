/* Opens all that version 0.1.0 stored in a home. tests/samples/make-home says what was done there. */
#include "tests/support/model_server.h"

#define IN_OLD "cd /srv/work && "
#define QUARANTINED "20261231-042823-3deb7c80"
#define STAGED "20261231-042823-57e59d8c"
#define SUSPENDED "20261231-042823-e214415b"

static void unpack(void)
{
    lab_enter();
    /* Unpacking makes the files newer than the staged session, as if the user had changed them since. */
    assert_status(
        lab_root_sh(
            "mkdir $LAB/old && mount --bind $LAB/old /srv && cd /srv &&"
            "tar --xattrs --numeric-owner -xf $SOURCE/tests/samples/home-0.1.0.tar.gz &&"
            "sed -i 's/\"began_ns\":\"[0-9]*/\"began_ns\":\"'$(date +%%s%%N)/ $(find . -name origin.json)"),
        0);
    lab_setenv("HOME", "/srv");
}

TestSuite(upgrade, .init = unpack, .fini = lab_leave);

Test(upgrade, logs_verify_and_keep_every_record_beside_new_ones)
{
    lab_must(IN_OLD "test -s ~/records && postern audit show --json | diff ~/records - >&2");
    lab_must(IN_OLD "postern run -- true && postern audit verify");
    lab_expect("5\n", "postern sessions --json | wc -l");
    assert_contains(lab_must("postern audit summary"), "refused.test");
    assert_contains(lab_must("postern audit report -o -"), ".envrc");
}

Test(upgrade, grants_and_the_pin_hold)
{
    static const char explain[] =
        IN_OLD "for host in granted refused pinned other; do"
               "    postern policy explain --json $host.test | jq -r .decision; done";

    lab_expect("allow\ndeny\nallow\nask\n", "%s", explain);
    lab_must(IN_OLD "postern approvals revoke ga97486c91216 && echo >>.postern/policy.json");
    lab_expect("ask\ndeny\nask\nask\n", "%s", explain);
}

Test(upgrade, the_private_home_is_kept)
{
    lab_expect("kept\n", IN_OLD "postern clean >&2 && postern run -- sh -c 'cat ~/note'");
}

Test(upgrade, quarantined_files_are_restored)
{
    assert_contains(lab_must(IN_OLD "postern changes diff " QUARANTINED), "+planted\n");
    lab_expect("planted\ntask\n",
               IN_OLD "postern changes restore " QUARANTINED " >&2 && cat .envrc .vscode/tasks.json");
}

Test(upgrade, staged_changes_are_applied_and_can_be_undone)
{
    static const char list[] = IN_OLD "grep -R . * | sort && find * -type f -executable";

    assert_contains(lab_must(IN_OLD "postern changes diff " STAGED), "-old\n+new\n");
    lab_must(IN_OLD "postern changes apply " STAGED);
    lab_expect("changed:new\nfolder/made:new\nlink:new\nfolder/made\n", "%s", list);
    lab_must(IN_OLD "postern undo");
    lab_expect("changed:old\nfolder/file:old\nremoved:old\n", "%s", list);
}

Test(upgrade, a_suspended_agent_takes_its_answer_and_goes_on)
{
    model_server_start("[{'round': 1, 'has': ['Begin', 'teal'], 'text': 'Done.'}]");
    assert_contains(lab_must("postern approvals list"), "touch approved");
    lab_must("postern approvals allow ae99f57e-1");
    lab_expect("Done.\n", IN_OLD "postern resume %s --ask suspend " SUSPENDED, model_flags("chat"));
    lab_must(IN_OLD "test -e approved && postern audit verify");
    assert_model_content();
}
