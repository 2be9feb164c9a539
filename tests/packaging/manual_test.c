#include "tests/support/lab.h"

TestSuite(manual, .init = lab_enter, .fini = lab_leave);

Test(manual, every_policy_that_it_shows_is_valid)
{
    /* Other JSON in the manual, such as messages, is told apart by its keys. */
    lab_must(
        "awk '/^```/ { close(file); file = file ? \"\" : FILENAME \":\" FNR; sub(\".*/\", \"\", file); next }"
        "     file { print >file }' $SOURCE/docs/*.md $SOURCE/packaging/man/*.scd");
    lab_must(
        "for block in *:*; do"
        "    if head -n 1 $block | grep -q '^{' && ! grep -Eq '\"(jsonrpc|mcpServers|kind|seq|type)\":' $block;"
        "    then postern policy check --system $block >&2 || exit; checked=yes; fi "
        "done; test \"$checked\"");
}

Test(manual, the_man_page_has_every_command_and_shared_option)
{
    lab_must(
        "postern --help | sed -n '/^Examples/q; s/^  \\([a-z]*\\)  .*/\\1/p' >words && grep -qx undo words &&"
        "postern run --help | sed -n 's/^  \\(--[a-z-]*\\).*/\\1/p' >>words && grep -qx -e --unhide words");
    lab_expect("", "for word in $(cat words); do"
                   "    grep -qF -e \"*$word*\" $SOURCE/packaging/man/postern.1.scd || echo $word; "
                   "done");
}
