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

/* Newer libuv takes io_uring if it can have it when a loop is made, and dies if a filter refuses that later.
 */
Test(linking, the_front_end_makes_its_loop_under_its_filter)
{
    lab_sh("echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}' |"
           "strace -ff -o $LAB/trace -e trace=execve,seccomp,epoll_create1 postern mcp");
    lab_expect("seccomp\nepoll_create1\n",
               "grep -oE '^(seccomp|epoll_create1)' $(grep -l '^execve.*postern-frontend' $LAB/trace.*)");
}
