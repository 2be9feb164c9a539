#include <signal.h>

#include "tests/audit/forge.h"

TestSuite(log, .init = lab_enter, .fini = lab_leave);

#define LOG "\"$(echo ~/.local/state/postern/sessions/*/audit.jsonl)\""

static const char *run_with_records(void)
{
    lab_sh("postern run -- curl -s a.test b.test c.test");
    cr_assert_eq(cJSON_GetArraySize(lab_audit(NULL)), 8);
    return lab_last_session();
}

static struct process *start_waiting_run(void)
{
    struct process *run = lab_start("exec postern run --ask queue -- curl -s other.test");

    assert_eventually(cJSON_GetArraySize(lab_audit("ask.open")) == 1);
    return run;
}

Test(log, is_private_and_its_chain_holds_for_sha256sum)
{
    run_with_records();
    lab_expect("600\n", "stat -c %%a " LOG);
    lab_must(
        "prev=$(printf %%064d 0) seq=0; while read -r line; do"
        " test \"$(printf %%s \"$line\" | jq -r '\"\\(.v) \\(.seq) \\(.prev)\"')\" = \"1 $seq $prev\" || exit 1;"
        " prev=$(printf %%s \"$line\" | sha256sum | cut -c-64) seq=$((seq + 1)); done <" LOG ";"
        " postern audit verify | grep \"ok  finished, 8 records, head $prev\"");
}

Test(log, verify_names_the_first_bad_record)
{
    static const char *const cases[][2] = {
        {"sed -i '3s/deny/allow/'", "record 2 (line 3) was changed"},
        {"sed -i '1s/\"lab\"/\"root\"/'", "record 0 (line 1) was changed"},
        {"sed -i '3s/\"prev\":\"./\"prev\":\"x/'", "record 2 (line 3) was changed"},
        {"sed -i '8s/\"status\":/\"status\":1/'", "record 7 (line 8) was changed"},
        {"sed -i 3d", "record 2 (line 3) was removed or moved"},
        {"sed -i 1d", "record 0 (line 1) was removed or moved"},
        {"sed -i '3{h;d};4G'", "record 2 (line 3) was removed or moved"},
        {"sed -i '4s/^/x/'", "record 3 (line 4) is damaged"},
        {"sed -i '$d'", "record 7 (line 8) is missing"},
        {"truncate -s -5", "record 7 (line 8) is missing"},
        {"truncate -s 0", "record 0 (line 1) is missing"},
        {"sed -i 's/$/\\r/'", "record 0 (line 1) has a carriage return"},
        {"rm", "record 0 (line 1) is missing"},
    };
    const char *path = log_path(run_with_records()), *original = lab_read(path);

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome outcome = lab_sh("%s %s && postern audit verify --last", cases[i][0], path);

        assert_status(outcome, 1);
        assert_contains(outcome.out, cases[i][1]);
        lab_write(path, original);
        lab_must("postern audit verify");
    }
    assert_contains(
        lab_sh("sed -i '$d' %s; rm $(dirname %s)/audit.head; postern audit verify", path, path).out,
        "cut short");
}

Test(log, a_head_that_was_kept_shows_a_whole_rewrite)
{
    const char *session = run_with_records();
    const char *head = lab_must("postern audit verify --json | jq -j .head");

    lab_must("postern audit verify %s --head %s", session, head);
    lab_must("cd ~/.local/state/postern && rm sessions/*/audit.head audit.last");
    forge_log(session, "{'event':'session.start'}\n{'event':'session.end'}");
    lab_must("postern audit verify");
    assert_status(lab_sh("postern audit verify %s --head %s", session, head), 1);
    assert_contains(lab_sh("postern audit verify %s --head %s", session, head).out, "BROKEN");
    assert_contains(lab_sh("postern audit verify %s --head %s --json", session, head).out, "\"ok\":false");
    cr_assert_eq(lab_sh("postern audit verify --head 12ab").status, 2);
}

Test(log, nothing_runs_in_a_session_that_cannot_join_the_chain)
{
    lab_must("postern run -- true && ln -sf /dev/full %s/audit.last", lab.state);

    const struct outcome outcome = lab_sh("postern run -- echo ran");

    assert_status(outcome, 125);
    assert_contains(outcome.err, "audit.last: No space left on device");
    cr_assert_str_empty(outcome.out);
}

Test(log, a_live_or_crashed_session_is_not_tampering)
{
    struct process *run = start_waiting_run();

    assert_contains(lab_must("postern audit verify"), "ok  live");
    assert_contains(lab_must("postern audit summary"), "Asks without a close: 1");
    kill(run->pid, SIGKILL);
    process_finish(run);
    lab_must("printf '{\"v\":1,\"se' >>" LOG);
    assert_contains(lab_must("postern audit verify"), "ok  crashed");
    cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "outcome"), "lost");
    cr_assert_eq(json_integer(lab_audit_one("session.recover"), "torn_bytes", 0), 10);
    assert_contains(lab_must("postern audit summary"), "Asks without a close: 0");
    lab_expect("", "ls ~/.local/state/postern/live");
}

Test(log, answers_are_synced_first_and_the_rest_soon)
{
    struct process *run =
        lab_start("exec strace -f -qq -y -s 200 -e trace=write,fdatasync,connect -o $LAB/trace "
                  "-e inject=fdatasync:delay_enter=200ms "
                  "postern run --ask queue -- curl -s other.test/hello");

    lab_start_hosts();
    assert_eventually(cJSON_GetArraySize(lab_audit("ask.open")) == 1);
    assert_eventually(lab_sh("grep 'fdatasync.*audit.jsonl' $LAB/trace && grep DELAYED $LAB/trace").status ==
                      0);
    lab_must("postern approvals allow %s", json_text(lab_audit_one("ask.open"), "ask"));
    cr_assert_str_eq(process_finish(run).out, "hello\n");

    const char *closed = strstr(lab_read(lab_path("trace")), "ask.close");

    assert_contains(closed, "DELAYED"); /* It marks the end of a sync. */
    cr_assert(strstr(closed, "DELAYED") < strstr(closed, "net.decision"));
    assert_contains(strstr(closed, "session.end"), "fdatasync");
}

/* A sync opens the log anew, so it fails here while records can still be appended. */
Test(log, an_allow_that_does_not_reach_the_disk_lets_nothing_through)
{
    struct process *run = start_waiting_run();
    const char *ask = json_text(lab_audit_one("ask.open"), "ask");

    lab_must("sleep 1 && chmod 0 %s", log_path(lab_last_session())); /* The routine sync comes first. */
    assert_contains(lab_sh("postern approvals allow %s", ask).err, "the audit log could not be written");
    process_finish(run);
    cr_assert_eq(cJSON_GetArraySize(lab_audit("ask.close")), 1);
    assert_lacks(json_print(lab_audit("net.decision")), "\"allow\"");
}

/* Each sync is held up for longer than the test may take, so a start that waited for one would never come. */
Test(log, a_start_waits_for_no_disk_although_it_joins_the_chain)
{
    lab_must("postern run -- true");
    lab_must("echo ignore-scripts=true >~/.npmrc"); /* The settings are built and kept anew. */

    const char *earlier = lab_last_session();
    struct process *run = lab_start(
        "exec strace -f -qq -o /dev/null -e inject=fsync,fdatasync,sync,syncfs,sync_file_range:delay_enter=3600s "
        "postern run -- sh -c 'echo began; exec cat'");

    cr_assert_str_eq(process_line(run), "began");
    cr_assert_str_eq(json_text(json_get(lab_audit_one("session.start"), "previous"), "session"), earlier);
}

Test(log, follow_prints_records_as_they_come)
{
    struct process *run = start_waiting_run();
    struct process *one = lab_start("exec postern audit show --last --follow --json --event ask");
    struct process *all = lab_start("exec postern audit show --follow --json --event call.start");

    assert_contains(process_line(one), "ask.open");
    assert_contains(process_line(all), "curl");
    lab_must("postern approvals deny %s", json_text(lab_audit_one("ask.open"), "ask"));
    assert_contains(process_line(one), "ask.close");
    process_finish(run);
    cr_assert_eq(process_finish(one).status, 0);
    lab_must("postern run -- echo later");
    assert_contains(process_line(all), "echo later");
}

Test(log, a_command_longer_than_a_record_is_cut_and_marked)
{
    lab_must(
        "x=$(head -c 120000 /dev/zero | tr '\\0' '\\1'); postern run -- true $x $x && postern audit verify");
    cr_assert(json_flag(lab_audit_one("call.start"), "cut"));
}

Test(log, the_stored_sample_of_version_1_opens)
{
    lab_must(
        "mkdir -p ~/.local/state/postern/sessions && cp -r $SOURCE/tests/samples/audit-v1/* ~/.local/state/postern/sessions");
    assert_contains(lab_must("postern audit verify"), "ok  finished");
    assert_contains(lab_must("postern audit summary"), "allowed by user 1");
    lab_expect("3\n",
               "postern run -- true && postern run -- true && postern audit verify >out && wc -l <out");
}

Test(log, the_stored_sample_of_a_signed_and_pruned_chain_opens)
{
    lab_expect(
        "3\n",
        "cd $SOURCE/tests/samples/audit-signed-v1 && postern audit verify --dir . --signers signers >~/out &&"
        "grep -c 'signed by lab' ~/out");
}
