/* Landlock, the broker or an overlay keeps commands from the host's sockets, as the kernel allows. */
#include "tests/sandbox/inside.h"

#define CASES "python3 -IS socket_cases.py "

TestSuite(sockets, .init = lab_enter, .fini = lab_leave);

static struct process *serve(const char *folders)
{
    struct process *host = lab_start("cp $SOURCE/tests/sandbox/socket_cases.py . && mkdir -p %s &&"
                                     " umask 0 && exec " CASES "serve %s",
                                     folders, folders);

    cr_assert_str_eq(process_line(host), "up");
    return host;
}

static void check_the_wall(const char *wrapper)
{
    struct process *host = serve("here ../read ../written");

    lab_expect("0\n21\nfine\n", "%s %s", wrapper,
               sandboxed("--read ../read --write ../written",
                         CASES "reach here ../read ../written && " CASES "own . /tmp ~ && " CASES
                               "swapped $PWD/here && " CASES "ordinary"));
    lab_expect("7\n", CASES "reach here");
    cr_assert_str_eq(process_finish(host).out, "up\n7\n");
}

Test(sockets, the_hosts_are_closed_and_those_made_inside_work)
{
    check_the_wall("");
}

Test(sockets, also_as_root, .init = lab_enter_as_root)
{
    check_the_wall("");
}

Test(sockets, also_without_landlock)
{
    check_the_wall(WITHOUT "landlock");
}

Test(sockets, also_without_landlock_or_a_listener)
{
    check_the_wall(WITHOUT "landlock " WITHOUT "killable_wait");
}

Test(sockets, also_where_another_program_has_the_listener)
{
    check_the_wall("$BUILD/tests/probes/listening");
}

static void check_giving(const char *wrapper)
{
    lab_root_sh("mkdir -m 777 /run/service");

    struct process *host = serve("here /run/service");

    lab_must("ln -s /run/service ../link");
    lab_expect("1\n", "%s %s", wrapper, sandboxed("--write here/stream", CASES "reach here"));
    assert_contains(json_print(json_get(lab_audit_one("session.start"), "given")), "here/stream");
    lab_expect("7\n", "%s %s", wrapper,
               sandboxed("--write ~/link/stream --write ~/link/packets --write ~/link/datagrams",
                         CASES "reach ~/link"));
    cr_assert_str_eq(process_finish(host).out, "up\n8\n");
    expect_inside("--write /run/service/stream", "ls /var/run/service", "stream\n");
    expect_inside("--write /var/run/service/stream", "test -S /var/run/service/stream && echo yes", "yes\n");
    expect_refusal("postern run --write /run/service", "/run");
}

Test(sockets, write_gives_one_on_purpose)
{
    check_giving("");
}

Test(sockets, write_gives_one_as_root_too, .init = lab_enter_as_root)
{
    check_giving("");
}

Test(sockets, write_gives_one_without_landlock_too)
{
    check_giving(WITHOUT "landlock");
}

Test(sockets, read_gives_none)
{
    static const char connect[] =
        "python3 -ISc 'import socket; socket.socket(socket.AF_UNIX).connect(\"../read/stream\")'";
    struct process *host = serve("../read");

    expect_wall("--read ../read/stream", connect);
    assert_contains(lab_sh(WITHOUT "landlock postern run --read ../read/stream -- %s", connect).err,
                    "Permission denied");
    expect_refusal(WITHOUT "landlock " WITHOUT "killable_wait postern run --read ../read/stream", "--write");
    cr_assert_str_eq(process_finish(host).out, "up\n1\n");
}
