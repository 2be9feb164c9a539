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
        "    if head -n 1 $block | grep -q '^{' && ! grep -Eq '\"(jsonrpc|mcpServers|agent_servers|logins|kind|seq|type)\":' $block;"
        "    then postern policy check --system $block >&2 || exit; checked=yes; fi "
        "done; test \"$checked\"");
}

Test(manual, the_man_page_has_every_command_and_option)
{
    lab_must(
        "below() { postern $1 --help | sed -nE '/^Examples/q; s/^  ([a-z]+)(,( [a-z]+))? .*/\\1\\3/p'; };"
        "for command in $(below); do echo \"^\\*$command\\*\";"
        "    for word in '' $(below $command); do echo \"^\\*$command\\*.* $word\";"
        "        postern $command $word --help | sed -nE '/^Examples/q; s/^ +(--[a-z-]+).*/\\\\*\\1\\\\*/p';"
        "    done; "
        "done | sort -u >patterns && grep -q 'audit.* prune' patterns && grep -q -e --until patterns");
    lab_expect("", "while read -r pattern; do"
                   "    grep -q -e \"$pattern\" $SOURCE/packaging/man/postern.1.scd || echo \"$pattern\"; "
                   "done <patterns");
}

Test(manual, the_policys_man_page_has_every_key)
{
    lab_must("jq -r '.. | .properties? | objects | keys[]' $SOURCE/packaging/policy.schema.json |"
             "grep -v schema >keys && grep -qx memory_mb keys");
    lab_expect("", "for key in $(cat keys); do"
                   "    grep -q \"[*.]$key[*.]\" $SOURCE/packaging/man/postern-policy.5.scd || echo $key; "
                   "done");
}
