#include "tests/sandbox/inside.h"

TestSuite(faults, .init = lab_enter, .fini = lab_leave);

/* It prints only its first word while every wall stands, and writes nothing, so it needs no broker. */
static const char wall_check[] =
    "echo ran; test -e ~/secret && echo home; test -w /usr && echo system; grep KEY=1 .env;"
    " grep -E '^Cap.*[1-9a-f]$|^NoNewPrivs.*0|^Seccomp_filters.*[01]$' /proc/self/status;"
    " test $PPID = 1 || echo pid; cat /etc/shadow 2>/dev/null; true";

/* Fails the Nth use of the call in each process, for every N. */
static void fail_each_use_of(const char *calls)
{
    need_program("strace");
    lab_setenv("ASAN_OPTIONS", "detect_leaks=0"); /* The leak checker can't work under a tracer. */
    lab_write("../secret", "");
    lab_write(".env", "KEY=1\n");
    for (char *rest = text_copy(calls), *call; (call = strsep(&rest, " "));) {
        unsigned refusals = 0;

        for (unsigned nth = 1;; nth++) {
            const struct outcome outcome =
                lab_sh("strace -f -o $LAB/trace -e trace=%s -e inject=%s:error=EIO:when=%u %s", call, call,
                       nth, sandboxed("", wall_check));
            const bool refused = outcome.status == 125 && !*outcome.out && strstr(outcome.err, "postern: ");
            const bool ran_walled = outcome.status == 0 && text_equal(outcome.out, "ran\n");
            const bool injected = strstr(lab_read(lab_path("trace")), "INJECTED");
            /* An init's later close_range calls only tidy up, once the command runs. */
            const bool in_set_up = injected && !(text_equal(call, "close_range") && nth >= 2);

            cr_assert(in_set_up ? refused : ran_walled, "%s #%u: status %d\n%s%s", call, nth, outcome.status,
                      outcome.out, outcome.err);
            refusals += refused;
            if (!injected)
                break;
        }
        cr_assert_gt(refusals, 0, "no failure of %s stopped a run", call);
    }
}

Test(faults, in_namespaces_and_processes)
{
    fail_each_use_of(
        "unshare mount setsid pivot_root umount2 fchdir close_range signalfd4 pidfd_open memfd_create");
}

Test(faults, in_new_file_systems)
{
    fail_each_use_of("fsopen fsconfig fsmount");
}

Test(faults, in_cloning_mounts)
{
    fail_each_use_of("open_tree");
}

Test(faults, in_restricting_mounts)
{
    fail_each_use_of("mount_setattr");
}

Test(faults, in_attaching_mounts)
{
    fail_each_use_of("move_mount");
}

Test(faults, in_filters_and_privileges)
{
    fail_each_use_of("seccomp landlock_add_rule landlock_restrict_self capset");
}

/* Above, another helper's failure of the same call would stop the run by itself. */
Test(faults, in_the_filters_of_a_call_alone)
{
    need_program("strace");
    lab_must("cd $LAB && mkdir copy && cp -r $BUILD/bin $BUILD/libexec copy && cd copy/libexec/postern && "
             "mv postern-sandbox real");
    for (unsigned nth = 1; nth <= 3; nth++) {
        lab_write(
            lab_path("copy/libexec/postern/postern-sandbox"),
            text_format(
                "#!/bin/sh\nexec /usr/bin/strace -DDf -qq -o /dev/null -E ASAN_OPTIONS=detect_leaks=0 -e seccomp "
                "-e inject=seccomp:error=EIO:when=%u \"${0%%/*}/real\" \"$@\"\n",
                nth < 3 ? nth : 99));

        const struct outcome outcome = lab_sh("$LAB/copy/bin/postern run -- echo ran");

        assert_status(outcome, nth < 3 ? 125 : 0);
        cr_assert_str_eq(outcome.out, nth < 3 ? "" : "ran\n");
        cr_assert_eq(count_in(outcome.err, "Input/output error"), nth < 3);
    }
}

Test(faults, in_the_network)
{
    fail_each_use_of("bind listen");
}

/* The command runs by then, so the most that a fault may cost is its writes. */
Test(faults, in_starting_the_broker_let_no_write_through_unjudged)
{
    need_program("strace");
    lab_setenv("ASAN_OPTIONS", "detect_leaks=0");
    for (char *rest = text_copy("setns execveat fchdir seccomp socketpair"), *call;
         (call = strsep(&rest, " "));) {
        unsigned failed_writes = 0;

        for (unsigned nth = 1; nth == 1 || strstr(lab_read(lab_path("trace")), "INJECTED"); nth++) {
            lab_sh("strace -f -o $LAB/trace -e trace=%s -e inject=%s:error=EIO:when=%u %s", call, call, nth,
                   sandboxed("", "echo x >plain; echo x >.git/hooks/x"));
            failed_writes += !lab_exists("plain");
            lab_must("test ! -s .git/hooks/x");
            lab_must("postern undo");
            cr_assert_not(lab_exists("plain"), "%s #%u", call, nth);
        }
        cr_assert_gt(failed_writes, 0, "no failure of %s stopped a write", call);
    }
}

TestSuite(root_faults, .init = lab_enter_as_root, .fini = lab_leave);

Test(root_faults, in_leaving_root)
{
    fail_each_use_of("setgroups setresuid setresgid unshare capset");
}

static void expect_the_other_walls(const char *missing)
{
    lab_start_hosts();
    lab_write("../secret", "");
    lab_write(".env", "KEY=1\n");
    lab_expect("ran\n", WITHOUT "%s %s", missing, sandboxed("", wall_check));
    lab_must(WITHOUT "%s %s", missing, sandboxed("", "echo x >plain && echo x >.git/hooks/x"));
    cr_assert(lab_exists("plain") && !lab_exists(".git/hooks/x"));
    lab_expect("hello\n", WITHOUT "%s %s", missing,
               sandboxed("--allow allowed.test", "curl -sf allowed.test/hello; curl -sf denied.test/hello;"
                                                 " curl -sf --noproxy '*' 203.0.113.10/hello; true"));
    cr_assert_str_eq(lab_read(lab_path("hits")), "allowed.test GET /hello\n");
}

Test(faults, without_landlock_the_rest_holds_and_the_log_says_so)
{
    expect_the_other_walls("landlock");

    const cJSON *walls = json_get(lab_audit_one("session.start"), "walls");

    cr_assert(cJSON_IsFalse(json_get(walls, "landlock")) && json_flag(walls, "seccomp"));
}

Test(faults, without_capture_the_rest_holds_and_the_log_says_so)
{
    expect_the_other_walls("nftables");

    const cJSON *walls = json_get(lab_audit_one("session.start"), "walls");

    cr_assert(cJSON_IsFalse(json_get(walls, "capture")) && json_flag(walls, "seccomp"));
    assert_contains(json_text(walls, "capture_fault"), "nftables");
}

Test(faults, a_missing_helper_is_named)
{
    lab_must("mkdir -p $LAB/alone/bin && cp $BUILD/bin/postern $LAB/alone/bin/");
    expect_refusal("$LAB/alone/bin/postern run", "alone/libexec/postern/postern-");
}
