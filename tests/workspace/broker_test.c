/* The broker makes a system call as the kernel would have, and lends a command no right of its own. */
#include "common/landlock.h"
#include "tests/workspace/inside.h"

TestSuite(broker, .init = lab_enter, .fini = lab_leave);

static void assert_as_outside(const char *name)
{
    lab_must("cp \"$SOURCE/tests/workspace/broker_cases.py\" . && mkdir ~/plain && cd ~/plain && "
             "python3 \"$OLDPWD/broker_cases.py\" %s",
             name);
    assert_passes(text_format("python3 broker_cases.py %s", name));
    lab_expect(".git\nREADME\nbroker_cases.py\n", "postern undo >&2; ls -A");
}

#define AS_OUTSIDE(title, name) \
    Test(broker, title) \
    { \
        assert_as_outside(name); \
    }

AS_OUTSIDE(a_missing_parent_is_missing_even_while_it_is_being_made, "missing_parent")
AS_OUTSIDE(a_program_can_be_run_as_soon_as_it_is_written, "write_then_run")
AS_OUTSIDE(a_signal_does_not_repeat_a_finished_call, "signals")
AS_OUTSIDE(the_callers_umask_holds, "umasks")
AS_OUTSIDE(the_caller_keeps_its_processors, "processors")
AS_OUTSIDE(a_time_goes_to_the_callers_own_descriptor, "times_by_descriptor")
AS_OUTSIDE(an_unnamed_file_can_be_linked, "unnamed_file")
AS_OUTSIDE(a_fifos_writer_waits_alone, "fifo")
AS_OUTSIDE(a_unix_socket_keeps_its_name, "unix_socket")
AS_OUTSIDE(a_file_and_a_folder_can_be_exchanged, "exchange")
AS_OUTSIDE(a_folder_can_be_setgid, "setgid_folder")

Test(broker, openat2_keeps_its_limits)
{
    if (!landlock_guards_truncation(landlock_probe()))
        cr_skip_test("commands get no openat2 before Linux 6.2");
    assert_as_outside("openat2");
}

/* Each changes the file "$f". */
static const char *const CHANGES[] = {
    "echo more >>\"$f\"",
    "chmod 700 \"$f\"",
    "touch -c -d 2001-01-01 \"$f\"",
    "python3 -c 'import os, sys; os.truncate(sys.argv[1], 1)' \"$f\"",
    "python3 -c 'import os, sys; os.setxattr(sys.argv[1], \"user.a\", b\"b\")' \"$f\"",
    "python3 -c 'import os; os.fchmod(0, 0o750)' <\"$f\"",
    "chmod 740 /proc/self/fd/0 <\"$f\"",
    "python3 -c 'import os, sys; os.open(sys.argv[1], os.O_RDONLY | os.O_TRUNC)' \"$f\"",
};

static const char *describe(const char *path)
{
    return lab_must("python3 -c 'import os, sys; s = os.stat(sys.argv[1]); "
                    "print(s.st_mode, s.st_size, s.st_mtime_ns, os.listxattr(sys.argv[1]))' %s",
                    path);
}

/* No change through the path `f` reaches `file` from a sandbox, and each does without one. */
static void assert_out_of_reach(const char *options, const char *f, const char *file)
{
    for (size_t i = 0; i < ARRAY_COUNT(CHANGES); i++) {
        const char *script = text_format("f=%s; %s", f, CHANGES[i]), *before = describe(file);

        inside_with(options, script);
        cr_assert_str_eq(describe(file), before, "after: %s", script);
        lab_must("%s", script);
        cr_assert_str_neq(describe(file), before, "outside, after: %s", script);
    }
}

Test(broker, a_file_outside_the_writable_folders_keeps_its_mode_times_and_attributes)
{
    const char *file = lab_path("shown/file"), *options = "--read \"$LAB/shown\"";

    lab_write(file, "text\n");
    assert_text(inside_with(options, text_format("ln -s %s link && cat link", file)).out, "text\n");
    assert_out_of_reach(options, "link", file);
}

Test(broker, so_does_one_that_is_the_commands_input)
{
    lab_write(lab_path("file"), "text\n");

    const char *before = describe("\"$LAB/file\"");

    lab_expect("text\n",
               "postern run -- sh -c 'cat; chmod 700 /dev/stdin; touch -c /dev/stdin; true' <\"$LAB/file\"");
    assert_text(describe("\"$LAB/file\""), before);
    lab_expect("700\n", "chmod 700 /dev/stdin <\"$LAB/file\" && stat -c %%a \"$LAB/file\"");
}

Test(broker, is_no_way_to_a_hidden_file)
{
    lab_write(".env", "KEY=hunter2\n");
    assert_lacks(inside("cat 0<>.env; ln .env a; ln -L /proc/self/fd/0 b <.env; cat a b").out, "hunter2");
    assert_out_of_reach("", ".env", ".env");
    lab_expect("KEY=hunter2\n", "echo KEY=hunter2 >.env && cat 0<>.env");
}

Test(broker, is_no_way_to_its_store)
{
    lab_write("file", "text\n");
    inside_must("rm file");

    const char *kept = lab_must("grep -rlx text %s | tr -d '\\n'", lab.state);

    assert_walled(text_format("grep text 0<>%s", kept));
    assert_out_of_reach("", kept, kept);
}

Test(broker, a_removed_file_that_is_still_open_is_no_way_to_what_undo_keeps)
{
    lab_write("file", "text\n");
    lab_must("chmod 644 file");
    inside_must("exec 3<file; rm file; f=/proc/self/fd/3; echo more >>$f; chmod 700 $f; ln -L $f again; "
                "echo more >>again");
    lab_expect("text\n644\n", "postern undo >&2 && cat file && stat -c %%a file");
}

/* Runs a script while a process outside reads the pipe, and returns what that one got. */
static const char *heard_outside(const char *pipe, const char *command)
{
    return lab_must("exec 3<>%s; %s 3<&-; echo end >&3; sed /end/q <&3", pipe, command);
}

Test(broker, a_pipe_of_the_users_takes_no_writes_unless_it_is_given)
{
    static const char *const ways[] = {
        "echo a >pipe",
        "echo a 1<>pipe",
        "ln pipe other; echo a >other; rm other",
        "mv pipe other; echo a >other; mv other pipe",
        "exec 4<pipe; echo a >/proc/self/fd/4",
        "exec 4<pipe; rm pipe; echo a >/proc/self/fd/4",
    };

    for (size_t i = 0; i < ARRAY_COUNT(ways); i++) {
        lab_must("rm -f pipe; mkfifo pipe");
        assert_text(heard_outside("pipe", text_format("postern run -- bash -c 'echo started; %s'", ways[i])),
                    "started\nend\n");
        lab_must("rm -f pipe; mkfifo pipe");
        assert_text(heard_outside("pipe", text_format("bash -c '%s'", ways[i])), "a\nend\n");
    }
    lab_must("rm -f pipe; mkfifo pipe ../given");
    assert_contains(inside("echo a 1<>pipe").err, "pipe is a named pipe of yours");
    assert_text(heard_outside("../given", "postern run --write ../given -- sh -c 'echo a >../given'"),
                "a\nend\n");
}

Test(broker, a_pipe_that_a_sandbox_made_works_in_later_sessions)
{
    inside_must("mkfifo made && mv made pipe && ln pipe other");
    assert_text(inside_must("echo a >pipe & cat other"), "a\n");
    assert_text(inside_must("chmod 600 pipe && exec 3<>pipe && echo b >&3 && head -1 <&3"), "b\n");
    lab_must("rm pipe other && mkfifo pipe");
    assert_walled("echo c 1<>pipe");
}

/* Markers are swept once a call has been answered. */
static void expect_pipe_markers(const char *count)
{
    assert_eventually(lab_sh("pgrep -r D,R,S '^postern'").status == 1);
    lab_expect(count, "find %s/workspaces -path '*/made/pipe-*' | wc -l", lab.state);
}

Test(broker, a_pipe_has_a_marker_for_as_long_as_it_exists)
{
    inside_must("mkdir a && mkfifo brief a/moved gone undone && rm brief");
    expect_pipe_markers("3\n");
    lab_must("rm gone && mv a b && mkdir -m 0 closed");
    inside_must("rm undone");
    expect_pipe_markers("2\n");
    lab_must("postern undo");
    inside_must("echo 1<>b/moved && echo 1<>undone && touch file");
    lab_must("rm -r b undone %s/workspaces/*/store/undo/*", lab.state);
    inside_must("rm file");
    expect_pipe_markers("0\n");
}

/* Inodes of 128 bytes have no time of birth, and ext4 gives a number out again at once. */
Test(broker, a_pipe_of_the_users_does_not_inherit_a_marker_with_its_inode)
{
    lab_must("mkdir $LAB/old");
    mount_ext4("-I 128", "old");
    assert_status(lab_root_sh("rmdir $LAB/old/lost+found && chown %d $LAB/old", lab.uid), 0);

    struct process *call =
        lab_start("cd $LAB/old && exec postern run -- sh -c 'mkfifo pipe; echo 1<>pipe && stat -c %%i pipe;"
                  "read go; (echo 1<>pipe) || echo closed'");
    const char *inode = process_line(call);

    lab_expect(inode, "cd $LAB/old && rm pipe && mkfifo pipe && stat --printf %%i pipe");
    process_send(call, "\n");
    assert_contains(process_finish(call).out, "closed");
}

Test(broker, proc_self_is_the_commands_own)
{
    assert_text(inside_must("exec 3>file; echo a >/proc/self/fd/3; echo b >>/proc/self/cwd/file; cat file"),
                "a\nb\n");
    /* The broker has folders open under these numbers, and the command has nothing. */
    assert_text(inside_must("for n in $(seq 3 20); do mkdir /proc/self/fd/$n/new && echo $n; done; true"),
                "");
    lab_must("mkdir /proc/self/fd/3/new 3<.");
}

Test(broker, a_file_with_a_link_outside_gets_an_inode_of_its_own)
{
    lab_write(lab_path("package"), "text\n");
    for (size_t i = 0; i < ARRAY_COUNT(CHANGES); i++) {
        const char *before = describe("\"$LAB/package\"");

        lab_must("rm -f file && ln \"$LAB/package\" file");
        inside_must(text_format("f=file; %s", CHANGES[i]));
        cr_assert_str_neq(describe("file"), before, "after: %s", CHANGES[i]);
        cr_assert_str_eq(describe("\"$LAB/package\""), before, "after: %s", CHANGES[i]);
    }
    lab_expect("text\nmore\n", "ln -f \"$LAB/package\" file && echo more >>file && cat \"$LAB/package\"");
}

static void check_start(void)
{
    static const char find[] = "pgrep -f '^[^ ]*postern-workspace broker'";
    struct process *call = inside_start("", "cat .git/HEAD; read a; echo a >file; echo written; read a");

    cr_assert_not_null(process_line(call));
    assert_status(lab_root_sh("%s", find), 1);
    process_send(call, "\n");
    assert_text(process_line(call), "written");
    assert_text(
        lab_root_sh("grep -E '^(Cap(Prm|Eff|Amb)|NoNewPrivs|Seccomp):' /proc/$(%s)/status | cut -f2", find)
            .out,
        "0000000000000000\n0000000000000000\n0000000000000000\n1\n2\n");
    process_finish(call);
}

Test(broker, starts_at_the_first_write_and_has_no_capabilities)
{
    check_start();
}

Test(broker, also_as_root, .init = lab_enter_as_root)
{
    check_start();
}
