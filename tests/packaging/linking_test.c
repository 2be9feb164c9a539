#include "tests/support/lab.h"

TestSuite(linking, .init = lab_enter, .fini = lab_leave);

/* The linker takes the first of two from an archive, and says nothing. */
Test(linking, no_program_has_two_functions_of_one_name)
{
    lab_expect(
        "",
        "for map in $BUILD/objects/*.map; do sed -n 's|^LOAD .*/archives/|archives/|p' $map | "
        "(cd $BUILD && xargs nm -g --defined-only) | awk '$2 == \"T\" { print $3 }' | sort | uniq -d; done");
    assert_contains(lab_must("grep '^LOAD' $BUILD/objects/postern.map"), "archives/common.a");
}

#ifndef __SANITIZE_ADDRESS__ /* That build keeps code which nothing calls. */
Test(linking, at_most_19000_lines_run_with_authority)
{
    const char *lines = lab_must("cd $SOURCE && scripts/linked-lines $BUILD/objects/postern.map | tail -n 1");

    cr_assert(strtol(lines, NULL, 10) > 0 && strtol(lines, NULL, 10) <= 19000, "%s", lines);
}
#endif
