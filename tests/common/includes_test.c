#include "tests/support/lab.h"

TestSuite(includes, .init = lab_enter, .fini = lab_leave);

static struct outcome check(void)
{
    return lab_sh("mkdir -p $(sed -n 's/^check \\([a-z]*\\) .*/\\1/p' $SOURCE/scripts/check-includes) &&"
                  "$SOURCE/scripts/check-includes .");
}

Test(includes, a_cycle_among_subfolders_is_named)
{
    lab_write("agent/first/a.c", "#include \"agent/first/a.h\"\n#include \"agent/second/b.h\"\n");
    lab_write("agent/second/b.h", "#include \"agent/shared.h\"\n");
    lab_write("agent/main.c", "#include \"agent/first/a.h\"\n");
    assert_status(check(), 0);
    lab_write("agent/shared.c", "#include \"agent/first/other.h\"\n");

    const struct outcome refused = check();

    assert_status(refused, 1);
    assert_contains(refused.err, "agent/first/\n");
    assert_contains(refused.err, "agent/second/\n");
    assert_contains(refused.err, "agent/shared\n");
}

Test(includes, a_top_folder_keeps_to_the_table)
{
    lab_write("agent/main.c", "#include \"policy/host.h\"\n");
    assert_status(check(), 1);
}
