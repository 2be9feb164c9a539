#include <sys/inotify.h>

#include "tests/tools/client.h"

TestSuite(files, .init = lab_enter, .fini = lab_leave);

Test(files, are_written_edited_and_read)
{
    tool_ok("write_file", "{'path':'new/dir/a.txt','content':'one\\ntwo\\ntwo\\n'}");
    assert_contains(tool_fails("edit_file", "{'path':'new/dir/a.txt','old_string':'two','new_string':'2'}"),
                    "2 times");
    assert_contains(tool_fails("edit_file", "{'path':'new/dir/a.txt','old_string':'six','new_string':'6'}"),
                    "not in");
    assert_contains(tool_fails("edit_file", "{'path':'new/dir/a.txt','old_string':'','new_string':'6'}"),
                    "empty");
    tool_ok("edit_file", "{'path':'new/dir/a.txt','old_string':'two','new_string':'2','replace_all':true}");
    cr_assert_str_eq(tool_ok("read_file", "{'path':'new/dir/a.txt'}"), "one\n2\n2\n");
    cr_assert_str_eq(tool_ok("read_file", "{'path':'new/dir/a.txt','offset':2,'limit':1}"),
                     "2\n[The file goes on; read on with offset 3.]\n");
}

Test(files, an_edit_keeps_modes_links_and_line_endings)
{
    lab_must("printf 'a\\r\\nb\\r\\n' >real && chmod 751 real && ln -s real link");
    tool_ok("edit_file", "{'path':'link','old_string':'a\\nb','new_string':'a\\nx\\nb'}");
    lab_expect("751\nreal\n", "stat -c %%a real && readlink link");
    cr_assert_str_eq(lab_read("real"), "a\r\nx\r\nb\r\n");
}

Test(files, a_link_leads_nowhere_outside)
{
    lab_must("echo marker >~/secret && ln -s ~/secret link && grep marker link");
    tool_ok("read_file", "{'path':'README'}");
    assert_lacks(tool_fails("read_file", "{'path':'link'}"), "marker");
    tool("write_file", "{'path':'link','content':'changed'}");
    lab_expect("marker\n", "cat ~/secret");
}

Test(files, what_is_not_text_is_refused_and_nothing_waits)
{
    tool_ok("shell", "{'command':'mkfifo pipe'}"); /* One of the user's would be hidden. */
    lab_must("printf 'a\\0b' >binary && seq 100000 >long");
    assert_contains(tool_fails("read_file", "{'path':'pipe'}"), "not a regular file");
    assert_contains(tool_fails("write_file", "{'path':'pipe','content':''}"), "not a regular file");
    assert_contains(tool_fails("read_file", "{'path':'binary'}"), "not text");
    assert_contains(tool_fails("read_file", "{'path':'.'}"), "a folder");
    assert_contains(tool_ok("read_file", "{'path':'long'}"), "read on with offset");
}

Test(files, a_tilde_is_the_private_home)
{
    /* Some of these reads start within the clock's tick of the write, and must not be blamed for it. */
    for (int i = 0; i < 30; i++) {
        tool_ok("write_file", "{'path':'~/note','content':'kept\\n'}");
        cr_assert_str_eq(tool_ok("read_file", "{'path':'~/note'}"), "kept\n");
    }
    assert_contains(tool_ok("shell", "{'command':'cat ~/note'}"), "kept");
    lab_expect("README\n", "ls && test ! -e ~/note");
}

Test(files, reading_on_skips_no_line_of_another_encoding)
{
    lab_must("yes \"$(printf '\\351t\\351')\" | head -n 9000 >latin");

    const char *text = tool_ok("read_file", "{'path':'latin'}");

    assert_contains(text, "read on with offset");
    assert_lacks(text, "left out");
}

Test(files, a_patch_adds_moves_and_deletes)
{
    lab_must("echo old >a && chmod +x a && echo gone >b");
    tool_ok("apply_patch",
            "{'input':'*** Begin Patch\\n*** Update File: a\\n*** Move to: d/c\\n-old\\n+new\\n"
            "*** Delete File: b\\n*** Add File: e\\n+added\\n*** End Patch'}");
    lab_expect("README\nd\ne\nnew\nadded\n", "ls && test -x d/c && cat d/c e");
    cr_assert_str_eq(json_text(lab_audit_one("call.start"), "command"), "a, d/c, b, e");
}

Test(files, a_move_writes_before_it_deletes)
{
    const int changes = inotify_init1(IN_NONBLOCK);
    _Alignas(struct inotify_event) char first[4096];

    tool_ok("read_file", "{'path':'README'}");
    cr_assert_geq(inotify_add_watch(changes, lab.workspace, IN_MOVED_TO | IN_DELETE), 0);
    tool_ok("apply_patch",
            "{'input':'*** Begin Patch\\n*** Update File: README\\n*** Move to: moved\\n*** End Patch'}");
    cr_assert_gt(read(changes, first, sizeof first), 0);
    cr_assert_str_eq(((struct inotify_event *)first)->name, "moved");
    lab_expect("moved\n", "ls");
}

Test(files, a_patch_changes_all_files_or_none)
{
    const char *first = "*** Begin Patch\\n*** Delete File: README\\n*** Add File: deep/er/file\\n+x\\n";

    assert_contains(tool_fails("apply_patch",
                               text_format("{'input':'%s*** Delete File: absent\\n*** End Patch'}", first)),
                    "absent");
    assert_contains(tool_fails("apply_patch",
                               text_format("{'input':'%s*** Add File: /usr/x\\n+y\\n*** End Patch'}", first)),
                    "Read-only");
    lab_expect("README\n", "git status --short && ls");
}

Test(files, parallel_edits_of_one_file_all_land)
{
    lab_must("seq -f 'line%%g.' 8 >a");
    mcp_start("", "{}");
    for (int i = 1; i <= 8; i++)
        mcp_call(i, "edit_file", text_format("{'path':'a','old_string':'line%d.','new_string':'done'}", i));
    for (int i = 1; i <= 8; i++)
        mcp_next();
    lab_expect("8\n", "grep -c done a");
}

Test(files, bad_arguments_are_an_error_result)
{
    assert_contains(tool_fails("read_file", "{}"), "path is required");
    assert_contains(tool_fails("read_file", "{'path':7}"), "path must be a string");
    assert_contains(tool_fails("read_file", "{'file':'a'}"), "there are path");
    assert_contains(tool_fails("read_file", "{'path':'README','limit':1.5}"), "whole number");
    assert_contains(tool_fails("read_file", "{'path':'README','environment':'other'}"), "there is: main");
    assert_contains(tool_fails("read_file", "[]"), "JSON object");
    tool_ok("read_file", "{'path':'README','limit':null,'environment':'main'}");
}
