/* Signatures, and the copy in the system log. */
#include <signal.h>

#include "tests/audit/forge.h"

#define VERIFY "postern audit verify --signers ~/signers"

static void set_policy(const char *audit)
{
    lab_write(text_format("%s/.config/postern/policy.json", lab.home),
              text_format("{\"audit\":{%s}}", audit));
}

static void enter_with_key(void)
{
    lab_enter();
    lab_must("cd && for key in key other; do ssh-keygen -q -t ed25519 -N '' -f $key; done &&"
             "printf '\\357\\273\\277lab@example.com %%s\\r\\n' \"$(cat key.pub)\" >signers");
    set_policy("\"signing_key\":\"~/key\"");
}

static void assert_fails(const char *script, const char *words)
{
    const struct outcome outcome = lab_sh("%s", script);

    assert_status(outcome, 1);
    assert_contains(outcome.out, words);
}

static void assert_nothing_runs(const char *words)
{
    const struct outcome outcome = lab_sh("postern run -- echo ran");

    cr_assert(outcome.status == 125 && !*outcome.out, "%d %s", outcome.status, outcome.out);
    assert_contains(outcome.err, words);
}

TestSuite(signing, .init = enter_with_key, .fini = lab_leave);

Test(signing, every_kind_of_log_is_signed_and_signed_again_when_it_grows)
{
    struct process *run = lab_start("exec postern run -- sh -c 'echo up; read never'");

    cr_assert_str_eq(process_line(run), "up");
    assert_contains(lab_must(VERIFY), "ok  live");
    kill(run->pid, SIGKILL);
    process_finish(run);
    lab_expect("3\n",
               "postern run -- touch a && postern undo >&2 && postern policy allow a.test >&2 && " VERIFY
               " >~/out && grep -c 'signed by lab@example.com' ~/out");
    lab_must(
        "postern audit prune --older-than 0 && " VERIFY " && cd ~/.local/state/postern/sessions/* && "
        "tail -n +2 audit.sig >~/sig && head -1 audit.sig | ssh-keygen -Y check-novalidate -n postern-audit -s ~/sig");
}

Test(signing, a_log_that_was_made_anew_shows)
{
    lab_must("postern run -- true && cp -r ~/.local/state/postern/sessions/* ~/kept");
    assert_contains(lab_must("postern audit report --dir ~/kept --signers ~/signers -o -"),
                    "lab@example.com");
    forge_log(lab_last_session(), "{'event':'session.start'}\n{'event':'session.end'}");
    lab_must("cd ~/.local/state/postern && rm audit.last sessions/*/audit.head");
    assert_fails("postern audit verify", "cut short");
    lab_must("cd ~/.local/state/postern/sessions/* && rm audit.sig && postern audit verify");
    assert_fails(VERIFY, "it is not signed");
    lab_must(
        "cd ~/.local/state/postern/sessions/* && (postern audit verify --json | jq -c '{v: 1, records, head}' &&"
        " tail -n +2 ~/kept/audit.sig) >~/sig && mv ~/sig audit.sig");
    assert_fails(VERIFY, "does not fit");
    assert_fails("echo lab $(cat ~/other.pub) >~/signers; " VERIFY " --dir ~/kept", "no allowed signer");
    assert_status(lab_sh("postern audit verify --signers absent"), 2);
}

Test(signing, records_after_the_signature_show)
{
    lab_must("postern run -- touch a && mv ~/key ~/away");
    assert_contains(lab_sh("postern undo").err, "logged, but not signed");
    assert_fails(VERIFY, "was added after the log was signed");
}

Test(signing, a_key_that_cannot_sign_stops_sessions_and_grants)
{
    lab_must("ssh-keygen -q -p -N passphrase -f ~/key");
    assert_nothing_runs("audit.signing_key");
    lab_must("rm ~/key");
    assert_nothing_runs(text_format("%s/key", lab.home));
    assert_status(lab_sh("postern policy allow a.test"), 1);
    lab_expect("", "postern approvals grants --json && postern audit verify");
}

Test(signing, an_agent_may_hold_the_key)
{
    set_policy("\"signing_key\":\"~/key.pub\"");
    lab_must("ssh-agent sh -c 'ssh-add -q ~/key && rm ~/key && postern run -- true' && " VERIFY);
}

Test(signing, no_sandbox_is_given_the_key)
{
    lab_must("mkdir ~/keys && cp ~/key ~/other ~/keys");
    assert_contains(lab_must("postern run --read ~/keys -- cat ~/keys/key"), "PRIVATE KEY");
    set_policy("\"signing_key\":\"~/keys/key\"");
    assert_contains(lab_must("postern run --read ~/keys/other -- cat ~/keys/other"), "PRIVATE KEY");
    assert_lacks(lab_sh("postern run --read ~/keys -- cat ~/keys/key").out, "PRIVATE KEY");
    lab_must("cp ~/key signs");
    set_policy(text_format("\"signing_key\":\"%s/signs\"", lab.workspace));
    assert_lacks(lab_sh("postern run -- cat signs").out, "PRIVATE KEY");
}

/* The lab gets a /dev of its own, so that nothing reaches the machine's log. */
static void enter_with_own_devices(void)
{
    lab_enter();
    assert_status(lab_root_sh("mkdir $LAB/dev && mount -t tmpfs -o mode=1777 lab $LAB/dev && cd /dev &&"
                              "cp -a null zero full random urandom tty fd stdin stdout stderr $LAB/dev &&"
                              "mkdir $LAB/dev/pts $LAB/dev/shm && mount --move $LAB/dev /dev"),
                  0);
    set_policy("\"syslog\":true");
    lab_write(lab_path("daemon.py"), "import socket\n"
                                     "log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)\n"
                                     "log.bind('/dev/log')\n"
                                     "print('up', flush=True)\n"
                                     "with open('../received', 'ab', 0) as file:\n"
                                     "    while True:\n"
                                     "        file.write(log.recv(8192) + b'\\n')\n");
}

static struct process *start_daemon(void)
{
    struct process *daemon = lab_start("rm -f /dev/log; exec python3 $LAB/daemon.py");

    cr_assert_str_eq(process_line(daemon), "up");
    return daemon;
}

static void stop(struct process *process)
{
    kill(process->pid, SIGKILL);
    process_finish(process);
}

static bool has_received_all(void)
{
    return lab_sh(
               "sed -E 's/^<86>postern.[0-9]+.: //' ../received |"
               "awk '{ if (sub(/^part [0-9]+: /, \"\")) printf \"%%s\", $0; else { sub(/^last part [0-9]+: /, \"\"); print } }' >~/joined;"
               "cat ~/.local/state/postern/sessions/*/audit.jsonl | cmp - ~/joined")
               .status == 0;
}

TestSuite(syslog, .init = enter_with_own_devices, .fini = lab_leave);

Test(syslog, gets_every_record_unchanged_also_after_a_crash_or_its_own_restart)
{
    struct process *daemon = start_daemon();

    lab_must("postern run -- touch a $(seq 5000) --no-create && postern policy allow a.test");
    assert_eventually(has_received_all());

    struct process *run =
        lab_start("exec postern run -- sh -c 'echo up; read go; curl -s b.test; read never'");

    cr_assert_str_eq(process_line(run), "up");
    assert_eventually(has_received_all());
    stop(daemon);
    start_daemon();
    process_send(run, "go\n");
    assert_eventually(count_in(lab_read("../received"), "net.decision") == 1);
    stop(run);
    assert_contains(lab_must("postern audit verify"), "crashed");
    assert_eventually(has_received_all());
}

Test(syslog, without_it_nothing_runs_and_nothing_more_is_allowed)
{
    assert_nothing_runs("/dev/log");
    lab_start_hosts();

    struct process *daemon = start_daemon();
    struct process *run = lab_start(
        "exec postern run --allow a.test -- sh -c 'while read go; do curl -sf a.test/hello || echo no; done'");

    process_send(run, "go\n");
    cr_assert_str_eq(process_line(run), "hello");
    stop(daemon);
    process_send(run, "go\n");
    process_line(run);
    assert_eventually(lab_sh("pgrep -r RSD -x postern-audit").status == 1);
    process_send(run, "go\n");
    cr_assert_str_eq(process_line(run), "no");
    assert_contains(process_finish(run).err, "takes no more records");
    assert_contains(lab_must("postern audit verify"), "ok  finished");
}
