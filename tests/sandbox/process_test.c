#include <signal.h>

#include "tests/sandbox/inside.h"

TestSuite(process, .init = lab_enter, .fini = lab_leave);

Test(process, every_namespace_is_new)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"};

    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        const char *script = text_format("readlink /proc/self/ns/%s", kinds[i]);

        cr_assert_str_neq(lab_must("%s", script), lab_must("%s", sandboxed("", script)));
    }
}

Test(process, nothing_inside_has_a_privilege)
{
    expect_inside(
        "",
        "cat /proc/1/status /proc/self/status | grep -E '^(Cap|NoNewPrivs|Seccomp:)' | cut -f2 | sort -u | xargs",
        "0000000000000000 1 2\n");
    expect_inside("", "ls /proc/1/fd/ /proc/1/root/ 2>/dev/null | grep -v : | wc -w", "0\n");
}

Test(process, no_mount_honours_a_setuid_bit)
{
    lab_must("mkdir ../given && grep -qv nosuid /proc/self/mounts");
    expect_inside("--write ../given",
                  "grep -q given /proc/self/mounts && grep -v nosuid /proc/self/mounts | wc -l", "0\n");
}

Test(process, no_descriptor_or_signal_setting_is_inherited)
{
    lab_expect("0 1 2\n", "%s 3<README 7<README",
               sandboxed("", "ls /proc/$$/fd >/tmp/fds & wait; xargs </tmp/fds"));
    lab_expect("SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n",
               "trap '' USR1; postern run -- grep -E 'Sig(Blk|Ign)' /proc/self/status");
    lab_write("../input", "original\n");
    lab_must("%s <../input; true", sandboxed("", "echo changed >/proc/self/fd/0"));
    cr_assert_str_eq(lab_read("../input"), "original\n");
    expect_inside("", "echo reopened >/dev/stdout", "reopened\n");
}

Test(process, statuses_tell_what_happened)
{
    lab_write("script", "echo no interpreter line\n");
    cr_assert_eq(lab_sh("postern run -- no-such-program").status, 127);
    cr_assert_eq(lab_sh("postern run -- ./script").status, 126);
    cr_assert_eq(lab_sh("postern run -- /usr").status, 126);
    cr_assert_eq(lab_sh("%s", sandboxed("", "kill -TERM $$")).status, 128 + SIGTERM);
    lab_expect("no interpreter line\n", "chmod +x script; postern run -- ./script");
}

Test(process, the_init_reaps_orphans_and_ignores_the_commands_signals)
{
    expect_inside("",
                  "for s in KILL STOP TERM HUP CHLD; do kill -$s 1; done; p=$( (true & echo $!) );"
                  " while test -e /proc/$p; do sleep .01; done; echo reaped",
                  "reaped\n");
}

Test(process, background_processes_end_with_the_call)
{
    const struct outcome outcome = lab_sh("%s | cat", sandboxed("", "setsid sleep 300 & echo hi"));

    cr_assert_str_eq(outcome.out, "hi\n");
    assert_contains(outcome.err, "background process");
    cr_assert_neq(lab_sh("pgrep -x sleep").status, 0);
    cr_assert_str_empty(lab_sh("%s", sandboxed("", "true & wait")).err);
}

Test(process, a_call_ends_with_its_zygote)
{
    struct process *run = lab_start("exec %s", sandboxed("", "echo up; sleep 300"));

    cr_assert_str_eq(process_line(run), "up");
    lab_must("kill -KILL $(pgrep -x postern-sandbox)");

    const struct outcome outcome = process_finish(run);

    assert_status(outcome, 128 + SIGKILL);
    assert_contains(outcome.err, "own process died");
    assert_eventually(lab_sh("pgrep -x sleep").status != 0);
}

Test(process, a_call_ends_with_the_supervisor_even_if_the_zygote_hangs)
{
    struct process *run = lab_start("exec %s", sandboxed("", "echo up; sleep 300"));

    cr_assert_str_eq(process_line(run), "up");
    lab_must("kill -STOP $(pgrep -x postern-sandbox)");
    kill(run->pid, SIGKILL);
    assert_eventually(lab_sh("pgrep -x sleep").status != 0);
}

/* None of the three gets to act, so it is left to the kernel. */
Test(process, a_call_whose_init_hangs_ends_when_the_zygote_and_the_supervisor_are_killed)
{
    struct process *run = lab_start("exec %s", sandboxed("", "echo up; sleep 300"));

    cr_assert_str_eq(process_line(run), "up");
    lab_must(
        "owners=$(pgrep -x 'postern(-sandbox)?'); kill -STOP $owners $(pgrep -x postern-init); kill -KILL $owners");
    assert_eventually(lab_sh("pgrep -x sleep").status != 0);
}

Test(process, low_ports_can_be_bound_and_stray_udp_fails_at_once)
{
    expect_inside("",
                  "python3 -c \"import socket as s\n"
                  "server = s.create_server(('', 80))\n"
                  "for name in 'localhost', s.gethostname(), '198.18.0.1':\n"
                  "    s.create_connection((name, 80)); server.accept()\n"
                  "try: s.socket(s.AF_INET, s.SOCK_DGRAM).sendto(b'x', ('203.0.113.10', 123))\n"
                  "except PermissionError: print('refused')\"",
                  "refused\n");
}

Test(process, fifty_runs_at_once_all_succeed)
{
    lab_expect("50 50\n",
               "for i in $(seq 50); do (%s $i && echo ok) & done >$LAB/out; wait;"
               " echo $(grep -c ok $LAB/out) $(cat made.* | wc -l)",
               sandboxed("", "echo x >~/own.$0 && cp ~/own.$0 made.$0"));
}

Test(process, two_hundred_runs_killed_at_random_moments_leave_nothing)
{
    static const char traces[] =
        "cat /proc/self/mountinfo; find /run; find $LAB -path \"$HOME/.local\" -prune -o -print";

    lab_write(".env", "KEY=1\n");

    const uint64_t began = clock_steady_ms();

    lab_must("postern run -- true");

    const unsigned span_us = 2000 * (unsigned)(clock_steady_ms() - began);
    const char *before = lab_root_sh("%s", traces).out;
    unsigned seed = 1;

    for (int i = 0; i < 200; i++) {
        struct process *run = lab_start("exec %s", sandboxed("", "setsid sleep 300 & sleep 300"));

        usleep((unsigned)rand_r(&seed) % (span_us < 100000 ? span_us : 100000));
        kill(run->pid, SIGKILL);
        cr_assert_eq(process_finish(run).status, 128 + SIGKILL);
    }
    assert_eventually(lab_sh("pgrep 'postern|sleep'").status != 0);
    /* Only what is new counts: the lab's copies of the machine's mounts may go away meanwhile. */
    for (char *rest = text_copy(lab_root_sh("%s", traces).out), *line; (line = strsep(&rest, "\n"));)
        cr_assert(strstr(before, text_format("%s\n", line)), "left behind: %s", line);
    expect_inside("", "echo fine", "fine\n");
}
