#include "tests/sandbox/inside.h"

TestSuite(doctor, .init = lab_enter, .fini = lab_leave);

static const char *result_of(const char *lines, const char *check)
{
    for (char *rest = text_copy(lines), *line; (line = strsep(&rest, "\n")) && *line;) {
        cJSON *object;
        struct error err;

        cr_assert_eq(json_parse(line, strlen(line), &object, &err), 0, "%s", line);
        if (text_equal(json_text(object, "check"), check))
            return json_text(object, "result");
    }
    return "absent";
}

/* `run` and `doctor` must agree on the cause. */
static void expect_cause(const char *wrapper, const char *cause)
{
    const struct outcome outcome = lab_sh("%s postern doctor", wrapper);

    assert_status(outcome, 1);
    assert_contains(outcome.out, cause);
    assert_lacks(outcome.out, "\nok");
    expect_refusal(text_format("%s postern run", wrapper), cause);
}

Test(doctor, finds_every_wall_up_and_leaves_nothing)
{
    static const char *const required[] = {"namespaces", "privileges", "files",    "workspace",
                                           "seccomp",    "network",    "terminal", "folder"};
    const struct outcome as_user = lab_sh("postern doctor --json"),
                         as_root = lab_root_sh("postern doctor --json");

    for (size_t i = 0; i < ARRAY_COUNT(required); i++) {
        cr_assert_str_eq(result_of(as_user.out, required[i]), "ok", "%s%s", as_user.out, as_user.err);
        cr_assert_str_eq(result_of(as_root.out, required[i]), "ok", "%s%s", as_root.out, as_root.err);
    }
    assert_status(as_user, 0);
    assert_status(as_root, 0);
    lab_expect("", "ls %s; git status --short", lab.state);
}

Test(doctor, its_trials_fail_outside_a_sandbox)
{
    static const char *const trials[] = {"processes", "privileges", "files README", "workspace KEY",
                                         "seccomp",   "landlock",   "terminal"};

    lab_write(".env", "KEY=1\n");
    for (size_t i = 0; i < ARRAY_COUNT(trials); i++)
        cr_assert_eq(lab_sh("$BUILD/libexec/postern/postern-sandbox try %s", trials[i]).status, 1, "%s",
                     trials[i]);
}

Test(doctor, optional_parts_are_missing_not_failed)
{
    const char *lines = lab_must(WITHOUT "landlock " WITHOUT "nftables postern doctor --json");

    cr_assert_str_eq(result_of(lines, "landlock"), "missing");
    cr_assert_str_eq(result_of(lines, "capture"), "missing");
    assert_contains(lines, "nft_tproxy");
}

Test(doctor, names_apparmor_and_the_profile)
{
    cr_assert_eq(lab_root_sh("mount -t tmpfs lab /proc/sys/kernel && "
                             "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
                     .status,
                 0);
    expect_cause(WITHOUT "mounts", "AppArmor");
    expect_cause(WITHOUT "mounts", "/etc/apparmor.d/postern");
}

Test(doctor, names_a_containers_seccomp_profile)
{
    expect_cause(WITHOUT "namespaces", "seccomp=unconfined");
}

Test(doctor, names_a_masked_proc)
{
    /* One whole proc anywhere, such as in a chroot, would satisfy the kernel. */
    lab_root_sh("for proc in $(findmnt -rnt proc -o target); do mount --bind /dev/null $proc/uptime; done");
    expect_cause("", "masked");
}

Test(doctor, names_an_old_kernel)
{
    expect_cause(WITHOUT "mount_setattr", "Linux 5.15");
    expect_cause("setarch --uname-2.6 " WITHOUT "mounts", "too old");
}

Test(doctor, names_the_limit_on_namespaces)
{
    expect_cause("unshare -r sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && exec \"$@\"' sh",
                 "user.max_user_namespaces");
}

Test(doctor, refuses_bad_usage)
{
    cr_assert_eq(lab_sh("postern doctor --bogus").status, 2);
    cr_assert_eq(lab_sh("postern doctor -C missing").status, 2);
    assert_contains(lab_must("postern doctor --help"), "Examples\n");
}
