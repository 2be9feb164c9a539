#include "tests/sandbox/inside.h"

TestSuite(root, .init = lab_enter_as_root, .fini = lab_leave);

Test(root, is_not_root_inside_yet_files_stay_roots)
{
    struct process *run = lab_start("exec %s", sandboxed("", "mkdir d; touch d/f ~/f; id -un; read line"));

    cr_assert_str_eq(process_line(run), "postern");
    cr_assert_geq(strtoul(lab_must("ps -o uid= -p $(pgrep -x postern-init)"), NULL, 10), 0x70000000UL);
    process_finish(run);
    lab_expect("", "find ~ ! -uid 0 -o ! -gid 0");
    expect_wall("", "cat /etc/shadow");
    expect_inside("", "git commit -q --allow-empty -m inside && git log -1 --format=%an", "lab\n");
}

Test(root, reads_and_writes_its_own_private_folders_when_asked)
{
    lab_must("umask 077; mkdir ~/in ~/out; echo rows >~/in/set");
    expect_inside("--read ~/in --write ~/out", "cp ~/in/set ~/out/ && cat ~/out/set", "rows\n");
    lab_expect("0\n", "stat -c %%u ~/out/set");
}

Test(root, in_a_users_workspace_makes_that_users_files)
{
    lab_must("chown -R lab: . && touch left-by-sudo");
    expect_inside("", "touch new && rm left-by-sudo && git status --short", "?? new\n");
    lab_expect("lab lab\n", "stat -c '%%U %%G' new");
}

Test(root, can_name_a_user)
{
    lab_must("chown -R lab: .");
    expect_inside("--user lab", "touch new ~/cache && id -un", "lab\n");
    lab_expect("lab\n", "stat -c %%U new");
    expect_inside("--user lab --staged", "touch staged && ls staged", "staged\n");
    cr_assert_not(lab_exists("staged"));
    expect_wall("--user lab", "cat /etc/shadow");
    expect_refusal("postern run --user no-such-user", "no such user");
    expect_refusal("postern run --user root", "never run as root");
}

Test(root, stages_writes)
{
    expect_inside("--staged", "echo more >>README && git commit -qam staged && git log -1 --format=%s",
                  "staged\n");
    lab_expect("start\n", "git status --short && git log -1 --format=%%s");
}

Test(root, is_told_of_user_where_id_mapping_fails)
{
    lab_must(
        "mkdir $LAB/ram && mount -t ramfs ram $LAB/ram && mkdir $LAB/ram/work && chown lab: $LAB/ram/work");
    lab_setenv("XDG_STATE_HOME", lab_path("ram/state"));
    expect_refusal("postern run -C $LAB/ram/work", "--user");
    expect_inside("-C $LAB/ram/work --user lab", "touch made ~/made && echo done", "done\n");
}

Test(root, works_on_copies_where_only_the_workspace_cannot_be_mapped)
{
    lab_must(
        "mkdir $LAB/ram && mount -t ramfs ram $LAB/ram && cd $LAB/ram && umask 077 && mkdir -p work/folder &&"
        " echo old >work/folder/file && echo KEY=hunter2 >work/.env");
    expect_inside("-C $LAB/ram/work", "! grep hunter2 .env && echo new >>folder/file && touch made && id -un",
                  "postern\n");
    lab_expect("old\nnew\nroot\n", "cd $LAB/ram/work && cat folder/file && stat -c %%U made");
    lab_expect("old\n", "cd $LAB/ram/work && postern undo && test ! -e made && cat folder/file");
}

Test(root, cannot_stage_where_the_state_keeps_no_attributes)
{
    lab_must("mkdir $LAB/ram && mount -t ramfs ram $LAB/ram && chown -R lab: .");
    lab_setenv("XDG_STATE_HOME", lab_path("ram/state"));
    expect_refusal("postern run --user lab --staged", "user.* attributes");
}

Test(root, without_capabilities_is_refused)
{
    expect_refusal("setpriv --bounding-set -sys_admin postern run", "CAP_SYS_ADMIN");
    /* A container's seccomp profile is not the cause then, and needs no loosening. */
    expect_refusal("setpriv --bounding-set -sys_admin " WITHOUT "landlock postern run", "CAP_SYS_ADMIN");
}

Test(root, stays_refused_behind_a_user_namespace_of_its_own)
{
    expect_refusal("unshare -r postern run", "ordinary user");
}

TestSuite(rootless, .init = lab_enter, .fini = lab_leave);

Test(rootless, a_containers_root_is_an_ordinary_user)
{
    lab_expect("0\n0000000000000000\n", "unshare -r %s",
               sandboxed("", "touch new; id -u; grep CapEff /proc/self/status | cut -f2"));
    lab_expect("lab\n", "stat -c %%U new");
}

Test(rootless, an_ordinary_user_cannot_name_another)
{
    expect_refusal("postern run --user nobody", "root");
    expect_inside("--user lab", "id -un", "lab\n");
}
