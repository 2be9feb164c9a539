/* SRV and TXT records. */
#include "tests/network/world.h"

/* Answers every question with one record, and an address in the additional section. */
static const char name_server[] =
    "import socket, struct, sys\n"
    "server = socket.socket(type=socket.SOCK_DGRAM)\n"
    "server.bind(('127.0.0.2', 53))\n"
    "print('ready', flush=True)\n"
    "while True:\n"
    "    query, sender = server.recvfrom(512)\n"
    "    question = query[12:query.index(0, 12) + 5]\n"
    "    print(repr(question[:-5]), file=open(sys.argv[1], 'a'))\n"
    "    data = b'\\0\\0\\0\\0\\x69\\x89\\3db1\\xc0\\x1a' if question[-3] == 33 else b'\\5a=one'\n"
    "    def record(kind, data):\n"
    "        return b'\\xc0\\x0c' + kind + struct.pack('>IH', 60, len(data)) + data\n"
    "    server.sendto(query[:2] + struct.pack('>5H', 0x8180, 1, 1, 0, 1) + question +\n"
    "                  record(question[-4:], data) + record(b'\\0\\1\\0\\1', b'\\xcb\\0\\x71\\x0a'), sender)\n";

static void enter(void)
{
    lab_enter();
    lab_write(lab_path("names.py"), name_server);
    lab_write(lab_path("asked"), "");
    assert_text(process_line(lab_root_start("exec python3 $LAB/names.py $LAB/asked")), "ready");
    assert_status(
        lab_root_sh("echo nameserver 127.0.0.2 >$LAB/resolv && mount --bind $LAB/resolv /etc/resolv.conf"),
        0);
    lab_write("look.js", "const dns = require('dns').promises, [kind, name] = process.argv.slice(2);\n"
                         "dns.resolve(name, kind).then(found => console.log(found[0].name || found[0][0]),\n"
                         "                             failure => console.log(failure.code));\n");
}

TestSuite(records, .init = enter, .fini = lab_leave);

Test(records, those_of_an_allowed_name_are_answered)
{
    lab_expect("db1.cluster.test\n",
               "postern run --allow cluster.test -- node look.js SRV _mongodb._tcp.cluster.test");
    expect_decisions("cluster.test:443 dns allow rule\n");
    lab_expect("a=one\n", "postern run --allow cluster.test:27017 -- node look.js TXT cluster.test");
    expect_decisions("cluster.test:27017 dns allow rule\n");
}

Test(records, no_other_query_leaves_the_sandbox)
{
    const struct outcome refused = lab_sh("postern run -- node look.js SRV _mongodb._tcp.secret.test");

    assert_text(refused.out, "EREFUSED\n");
    assert_contains(refused.err, "secret.test:27017");
    lab_expect("ENODATA\n", "postern run --allow cluster.test -- node look.js SRV _secret._tcp.cluster.test");
    lab_expect("EREFUSED\n", "postern run --allow cluster.test -- node look.js TXT secret.cluster.test");
    lab_expect("", "cat $LAB/asked");
}
