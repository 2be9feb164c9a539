#include "tests/sandbox/inside.h"

TestSuite(syscalls, .init = lab_enter, .fini = lab_leave);

/* Outside, root gets another answer to the same call, so the refusal is the sandbox's. */
static void expect_refused(const char *error, const char *names)
{
    const char *inside =
        lab_must("cp $BUILD/tests/probes/try_syscall . && echo && postern run -- ./try_syscall");
    const char *outside = lab_root_sh("echo && ./try_syscall").out;

    for (char *rest = text_copy(names), *name; (name = strsep(&rest, " "));) {
        assert_contains(inside, text_format("\n%s %s\n", name, error));
        assert_contains(outside, text_format("\n%s ", name));
        assert_lacks(outside, text_format("\n%s %s\n", name, error));
    }
}

Test(syscalls, namespaces)
{
    expect_refused("EPERM", "unshare-user unshare-mount unshare-network clone-user setns chroot");
}

Test(syscalls, mounts_and_file_handles)
{
    expect_refused("EPERM", "mount umount open_tree fsopen file-handle");
}

Test(syscalls, kernel_attack_surface)
{
    expect_refused("EPERM", "bpf keyctl add_key io_uring userfaultfd perf");
}

Test(syscalls, modules_kexec_and_the_clock)
{
    expect_refused("EPERM", "module kexec clock");
}

Test(syscalls, terminal_input)
{
    expect_refused("EPERM", "terminal-input terminal-input-high-bits console-paste");
}

Test(syscalls, setuid_bits)
{
    static const char script[] =
        "for f in a /tmp/a; do touch $f; chmod u+s $f; chmod g+s $f; find $f ! -perm /6000; done";

    expect_refused("EPERM", "setuid-create setuid-tmpfile setuid-mknod");
    expect_inside("", script, "a\n/tmp/a\n");
    lab_expect("a\n/tmp/a\n", "$BUILD/tests/probes/without landlock %s", sandboxed("", script));
    lab_expect("a\n", "chmod u+s a; find a -perm /6000");
}

Test(syscalls, the_inits_limits)
{
    expect_refused("EPERM", "starve-init");
}

Test(syscalls, socket_families)
{
    expect_refused("EAFNOSUPPORT",
                   "packet-socket vsock vsock-high-bits crypto-socket early-family netfilter-socket");
    assert_contains(lab_must("postern run -- ./try_syscall"),
                    "unix-socket ok\ninet-socket ok\nroute-socket ok\nunshare-files ok\n");
}

Test(syscalls, unlisted_and_unreadable_calls_seem_not_to_exist)
{
    expect_refused("ENOSYS", "unlisted clone3");
}

Test(syscalls, a_foreign_abi)
{
    if (!strstr(lab_must("$BUILD/tests/probes/try_syscall"), "i386 ok"))
        cr_skip_test("this kernel runs no i386 code");
    expect_refused("ENOSYS", "i386");
}
