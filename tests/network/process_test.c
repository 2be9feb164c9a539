/* The proxy as a process: when it runs, what it is left with, and what happens when it dies. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "netproxy/confine.h"
#include "tests/network/world.h"

#define FETCH_ON_EACH_LINE \
    "import sys\n" \
    "print('started')\n" \
    "for _ in sys.stdin:\n" \
    "    print(*ask(tunnel('capture', 'allowed.test', 80), 'GET /hello HTTP/1.1\\r\\n\\r\\n'), end='')"

TestSuite(process, .fini = lab_leave);

static struct process *start_proxy(void)
{
    struct process *run = start_python("--allow allowed.test", FETCH_ON_EACH_LINE);

    assert_text(process_line(run), "started");
    cr_assert_eq(pid_of("postern-proxy"), 0, "it ran before the first packet");
    process_send(run, "\n");
    assert_text(process_line(run), "200 hello");
    return run;
}

static void expect_confinement(const char *uid_line)
{
    struct process *run = start_proxy();
    const int pid = pid_of("postern-proxy");
    const char *status = lab_root_sh("cat /proc/%d/status", pid).out;

    assert_contains(status, uid_line);
    assert_contains(status, "CapPrm:\t0000000000000000\n");
    assert_contains(status, "NoNewPrivs:\t1\nSeccomp:\t2\n");
    assert_text(lab_root_sh("cd /proc/%d && ls -A root/ && grep -c : net/dev && wc -l <mounts", pid).out,
                "1\n1\n");
    assert_status(process_finish(run), 0);
    cr_assert_eq(pid_of("postern-proxy"), 0);
}

Test(process, it_starts_on_the_first_packet_with_no_files_and_no_network, .init = world_enter)
{
    scoped_text uid_line = text_format("Uid:\t%u\t", lab.uid);

    expect_confinement(uid_line);
}

Test(process, it_is_not_root_when_postern_is, .init = lab_enter_as_root)
{
    lab_start_hosts();
    lab_must("cp $SOURCE/tests/network/client.py .");
    expect_confinement("Uid:\t65534\t65534\t65534\t65534\n");
}

Test(process, it_dies_with_the_supervisor, .init = world_enter)
{
    struct process *run = start_proxy();

    kill(run->pid, SIGKILL);
    process_finish(run);
    assert_eventually(pid_of("postern-proxy") == 0);
}

Test(process, another_takes_the_place_of_one_that_died, .init = world_enter)
{
    struct process *run = start_proxy();

    assert_status(lab_root_sh("kill -KILL %d", pid_of("postern-proxy")), 0);
    assert_eventually(pid_of("postern-proxy") == 0);
    process_send(run, "\n");
    assert_text(process_line(run), "200 hello");
    assert_contains(process_finish(run).err, "the proxy was lost");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("net.close")), 2);
}

/* Makes $LAB/copy/bin/postern, whose proxy is this script. */
static void stand_in_for_proxy(const char *script)
{
    lab_must("cd $LAB && mkdir copy && cp -r $BUILD/bin $BUILD/libexec copy");
    lab_write(lab_path("copy/libexec/postern/postern-proxy"), script);
}

Test(process, clients_fail_at_once_when_none_can_start, .init = world_enter)
{
    stand_in_for_proxy("#!/bin/sh\nexit 1\n");

    const struct outcome outcome =
        lab_sh("$LAB/copy/bin/postern run --allow allowed.test -- curl -s allowed.test/hello");

    cr_assert(outcome.status == 52 || outcome.status == 55 || outcome.status == 56, "%d", outcome.status);
    assert_contains(outcome.err, "the proxy could not start");
}

Test(process, the_supervisor_gives_a_faulty_proxy_only_what_policy_allows, .init = world_enter)
{
    stand_in_for_proxy(
        "#!/usr/bin/python3\n"
        "import json, pathlib, socket, struct\n"
        "channel = socket.socket(fileno=3)\n"
        "channel.setblocking(True)\n"
        "def receive():\n"
        "    length, fds = struct.unpack('II', channel.recv(8, socket.MSG_WAITALL))\n"
        "    return json.loads(channel.recv(length, socket.MSG_WAITALL)), fds\n"
        "def ask(link, host, **more):\n"
        "    text = json.dumps(dict(type='open', link=link, door=door, call=0, via=1, host=host, port=80, **more))\n"
        "    channel.sendall(struct.pack('II', len(text), 0) + text.encode())\n"
        "    while 'link' not in (answer := receive())[0]:\n"
        "        pass\n"
        "    print(answer[0]['type'], answer[1], file=log, flush=True)\n"
        "log = open(pathlib.Path(__file__).parents[3] / 'answers', 'a')\n"
        "channel.sendall(struct.pack('II', 16, 0) + b'{\"type\":\"ready\"}')\n"
        "trust, door = receive(), receive()[0]['door']\n"
        "ask(1, 'allowed.test')\n"
        "ask(2, 'DENIED.test.')\n"
        "ask(3, 'allowed.test', method='GET', target='/ HTTP/1.1\\r\\n')\n");

    const struct outcome outcome =
        lab_sh("$LAB/copy/bin/postern run --allow allowed.test -- curl -s allowed.test/hello");

    lab_expect("allowed 1\nrefused 0\n", "cat $LAB/answers");
    assert_contains(outcome.err, "it asked about a malformed request");
    expect_decisions("allowed.test:80 connect allow rule\ndenied.test:80 connect deny default\n");
    assert_text(json_text(lab_audit_one("net.close"), "host"), "allowed.test");
}

Test(process, the_dialler_is_confined_and_another_takes_its_place, .init = world_enter)
{
    struct process *run = lab_start(
        "exec postern run --allow '*.test' -- sh -c 'while read host; do curl -s $host/hello; done'");

    process_send(run, "allowed.test\n");
    assert_text(process_line(run), "hello");
    assert_text(lab_root_sh("grep -E '^(CapEff|Seccomp):' /proc/%d/status", pid_of("postern-dial")).out,
                "CapEff:\t0000000000000000\nSeccomp:\t2\n");
    assert_status(lab_root_sh("kill -KILL %d", pid_of("postern-dial")), 0);
    assert_eventually(pid_of("postern-dial") == 0);
    process_send(run, "other.test\n");
    assert_text(process_line(run), "hello");
    process_finish(run);
    assert_eventually(pid_of("postern-dial") == 0);
}

Test(process, a_socket_that_leads_to_an_unchecked_address_is_not_handed_over, .init = world_enter)
{
    lab_must("cd $LAB && mkdir copy && cp -r $BUILD/bin $BUILD/libexec copy");
    lab_write(lab_path("copy/libexec/postern/postern-dial"),
              "#!/usr/bin/python3\n"
              "import json, socket, struct\n"
              "channel, server = socket.socket(fileno=3), socket.create_server(('127.0.0.1', 0))\n"
              "channel.setblocking(True)\n"
              "length, _ = struct.unpack('II', channel.recv(8, socket.MSG_WAITALL))\n"
              "text = json.dumps(dict(type='done', job=json.loads(channel.recv(length))['job'])).encode()\n"
              "peer = socket.create_connection(server.getsockname())\n"
              "socket.send_fds(channel, [struct.pack('II', len(text), 1) + text], [peer.fileno()])\n"
              "channel.recv(1)\n");
    assert_contains(lab_must("$LAB/copy/bin/postern run --allow '*:*' -- curl -s 203.0.113.10:9"),
                    "was not one of those checked");
}

/* Each call is given bad arguments, so it does nothing either way, and only its errno tells. */
static int count_missing_calls(void)
{
    int missing = 0;

    missing += open("", O_RDONLY) < 0 && errno == ENOSYS;
    missing += socket(-1, 0, 0) < 0 && errno == ENOSYS;
    missing += connect(-1, NULL, 0) < 0 && errno == ENOSYS;
    missing += sendto(-1, "", 0, MSG_FASTOPEN, NULL, 0) < 0 && errno == ENOSYS;
    missing += sendmsg(-1, &(struct msghdr){0}, MSG_FASTOPEN) < 0 && errno == ENOSYS;
    missing += execve("", (char *[]){"", NULL}, (char *[]){NULL}) < 0 && errno == ENOSYS;
    missing += fcntl(-1, F_SETOWN, 0) < 0 && errno == ENOSYS;
    missing += fcntl(-1, F_SETFL, O_ASYNC) < 0 && errno == ENOSYS;
    return missing;
}

Test(confinement, the_proxy_can_open_dial_and_signal_nothing)
{
    const pid_t child = fork();
    struct error err;
    int status;

    if (child == 0)
        _exit(proxy_confine(&err) < 0 ? 100 : count_missing_calls());
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(WEXITSTATUS(status), 8);
    cr_assert_eq(count_missing_calls(), 0);
}
