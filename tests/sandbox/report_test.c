#include "tests/sandbox/inside.h"

TestSuite(report, .init = lab_enter, .fini = lab_leave);

static int64_t starts_of(const char *program)
{
    return json_integer(json_get(lab_audit_one("call.programs"), "programs"),
                        lab_must("realpath %s | tr -d '\\n'", program), 0);
}

Test(report, counts_programs_before_and_after_the_broker_starts)
{
    lab_write("tool", "#!/bin/sh\n");
    expect_inside("", "ls -d .; echo >written; env ls -d .; cd .git && ../tool; ./absent; /etc/passwd; true",
                  ".\n.\n");
    cr_assert_eq(starts_of("/bin/sh"), 1);
    cr_assert_eq(starts_of("/bin/ls"), 2);
    cr_assert_eq(starts_of("/usr/bin/env"), 1);
    cr_assert_eq(starts_of("tool"), 1);
    cr_assert_eq(cJSON_GetArraySize(json_get(lab_audit_one("call.programs"), "programs")), 4);
}

Test(report, outlasts_a_call_that_is_killed)
{
    struct process *run = lab_start("exec %s", sandboxed("", "ls -d .; read line"));

    cr_assert_str_eq(process_line(run), ".");
    lab_must("kill -KILL $(pgrep -x postern-init)");
    assert_status(process_finish(run), 137);
    cr_assert_eq(starts_of("/bin/ls"), 1);
}

/* For a file that is no text, older kernels would start modprobe each time. */
Test(report, says_how_many_starts_it_could_not_list)
{
    expect_inside("",
                  "python3 -c 'import os\n"
                  "for i in range(1100):\n"
                  "    file = os.open(name := b\"/tmp/\\xff%d\" % i, os.O_CREAT | os.O_WRONLY, 0o700)\n"
                  "    os.write(file, b\"text\"); os.close(file)\n"
                  "    try: os.execv(name, [name])\n"
                  "    except OSError: pass'",
                  "");
    cr_assert_eq(json_integer(lab_audit_one("call.programs"), "more", 0), 1100 + 2 - 1024);
}

Test(report, says_that_it_is_partial_without_a_listener)
{
    lab_must(WITHOUT "killable_wait %s", sandboxed("", "ls"));
    cr_assert(json_flag(lab_audit_one("call.programs"), "partial"));
    cr_assert_eq(starts_of("/bin/sh"), 1);
}

Test(report, names_a_nested_sandbox_and_its_flag)
{
    lab_must("cp $(command -v unshare) chromium && ./chromium -U true");
    assert_contains(lab_sh("%s", sandboxed("", "./chromium -U true")).err, "--no-sandbox");
    assert_contains(lab_sh("%s", sandboxed("", "touch x; unshare -U true")).err,
                    "unshare tried to start a sandbox");
    assert_lacks(lab_sh("%s", sandboxed("", "unshare -U true || true")).err, "postern:");
}

Test(report, names_a_32_bit_program)
{
    lab_must("printf '\\177ELF\\1\\1\\1\\0\\0\\0\\0\\0\\0\\0\\0\\0' >old && chmod +x old");
    assert_contains(lab_sh("%s", sandboxed("", "./old")).err, "old is a 32-bit program");
}

Test(report, a_process_id_from_an_earlier_call_looks_stale)
{
    unsigned live = 0;

    /* Two calls may draw the same id, but hardly ever twice. */
    for (int round = 0; round < 2; round++) {
        expect_inside("", "echo $$ >lock", "");
        live += lab_sh("%s", sandboxed("", "kill -0 $(cat lock)")).status == 0;
    }
    cr_assert_lt(live, 2);
}
