/* Extended attributes, through undo and staged writes. */
#include "tests/workspace/inside.h"

/* `attr PATH NAME=VALUE` sets one, `attr PATH NAME` removes it, and `attr` lists those of the whole tree. */
static const char ATTR[] =
    "#!/usr/bin/python3\n"
    "import glob, os, sys\n"
    "for word in sys.argv[2:]:\n"
    "    name, is_set, value = ('user.' + word).partition('=')\n"
    "    os.setxattr(sys.argv[1], name, value.encode()) if is_set else os.removexattr(sys.argv[1], name)\n"
    "for path in sorted(glob.glob('**', recursive=True)) if len(sys.argv) == 1 else []:\n"
    "    for name in sorted(os.listxattr(path)):\n"
    "        if not name.startswith('security.'):\n"
    "            print(path, name, os.getxattr(path, name))\n";

/* A default ACL that names no user: rwx for the owner and the group, and nothing for others. */
#define DEFAULT_ACL(path) \
    "python3 -c 'import os; os.setxattr(\"" path "\", \"system.posix_acl_default\", " \
    "bytes.fromhex(\"02000000 01000700ffffffff 04000700ffffffff 20000000ffffffff\"))'"

#define EDITS \
    "rm -r gone anew && mkdir anew made && ./attr made 'a b=c d' && ./attr edited changed=2 added= removed && " \
    "./attr file a=2"

static void prepare(void)
{
    lab_write("attr", ATTR);
    lab_must("mkdir -p gone/deep moved/deep anew edited && touch file edited/file && " DEFAULT_ACL(
        "gone") " && "
                "for f in gone/deep moved moved/deep anew file; do ./attr $f a=1; done && "
                "./attr edited changed=1 removed=1 same=1 && chmod 555 moved/deep");
}

static void enter(void)
{
    lab_enter();
    prepare();
}

static void enter_as_root(void)
{
    lab_enter_as_root();
    prepare();
}

TestSuite(attributes, .init = enter, .fini = lab_leave);

static void assert_undo_and_redo(const char *before, const char *after)
{
    cr_assert_str_neq(before, after);
    lab_expect(after, "./attr");
    for (int round = 0; round < 2; round++) {
        lab_expect(before, "postern undo >&2 && ./attr");
        lab_expect(after, "postern redo >&2 && ./attr");
    }
}

static void check_undo(void)
{
    const char *before = lab_must("./attr");

    assert_undo_and_redo(before, inside_must(EDITS " && mv moved there && ./attr"));
}

Test(attributes, undo_gives_folders_theirs_back)
{
    check_undo();
}

Test(attributes, undo_as_root, .init = enter_as_root)
{
    check_undo();
}

Test(attributes, undo_leaves_those_that_you_set_since)
{
    inside_must("./attr edited changed=2 added=2 same=2");
    assert_contains(lab_must("postern changes list --last"), "edited");
    lab_expect(
        "edited user.changed b'1'\nedited user.mine b'3'\nedited user.removed b'1'\nedited user.same b'3'\n",
        "./attr edited mine=3 same=3 && postern undo >&2 && ./attr | grep ^edited");
}

static void check_apply(void)
{
    const char *before = lab_must("./attr");
    const char *seen = inside_with("--staged", EDITS " && ./attr").out;

    lab_must("postern changes apply --last");
    assert_undo_and_redo(before, seen);
}

Test(attributes, apply_brings_those_of_files_and_folders)
{
    check_apply();
}

Test(attributes, apply_as_root, .init = enter_as_root)
{
    check_apply();
}

Test(attributes, apply_leaves_those_that_you_set_meanwhile)
{
    assert_status(inside_with("--staged", "touch anew/file && ./attr edited added=2"), 0);
    lab_expect("anew user.a b'3'\nedited user.added b'2'\nedited user.changed b'3'\n",
               "./attr anew a=3 && ./attr edited changed=3 && postern changes apply --last >&2 && "
               "./attr | grep -E '^anew|added|changed'");
}

/* The ACL gives user 12345 what the file's own group lacks. No sandbox can see that number, or the group's.
 */
Test(attributes, undo_keeps_who_else_may_use_a_file_that_was_written_in_place)
{
    static const char state[] = "./attr | grep ^file; stat -c '%a %g' file; cat file";

    lab_must(
        "python3 -c 'import os; os.setxattr(\"file\", \"system.posix_acl_access\", bytes.fromhex(\"02000000 "
        "01000600ffffffff 0200060039300000 04000000ffffffff 10000600ffffffff 20000000ffffffff\"))'");
    assert_status(lab_root_sh("chgrp 23456 %s/file", lab.workspace), 0);

    const char *before = lab_must("%s", state);

    inside_must("echo more >>file && chmod 600 file && ./attr file a=2 b=2");

    const char *after = lab_must("%s", state);

    for (int round = 0; round < 2; round++) {
        lab_expect(before, "postern undo >&2 && %s", state);
        lab_expect(after, "postern redo >&2 && %s", state);
    }
}
