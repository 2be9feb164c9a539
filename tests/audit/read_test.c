#include "tests/audit/forge.h"

#define HOSTILE \
    "=1+1;@SUM(A1) <img src=x onerror=document.title=7></script><script>document.title=7</script> \\u001b[2J\\u202e"

static void enter_with_logs(void)
{
    lab_enter();
    forge_log(
        "20260101-old",
        "{'time':'2026-01-01T10:00:00.000Z','event':'session.start','user':'lab','workspace':'/w'}\n"
        "{'time':'2026-01-01T10:00:01.000Z','event':'call.start','call':'c','command':'npm install'}\n"
        "{'time':'2026-01-01T10:00:02.000Z','event':'net.decision','call':'c','host':'a.example.com','port':443,"
        "'decision':'allow','by':'rule','reason':'our mirror'}\n"
        "{'time':'2026-01-01T10:00:03.000Z','event':'net.close','host':'a.example.com','port':443,"
        "'bytes_up':100,'bytes_down':2048}\n"
        "{'time':'2026-01-01T10:00:04.000Z','event':'net.decision','host':'192.0.2.7','port':22,"
        "'decision':'deny','by':'default'}\n"
        "{'time':'2026-01-01T10:00:05.000Z','event':'session.end','status':0}");
    forge_log(
        "20260202-new",
        "{'time':'2026-02-02T10:00:00.000Z','event':'session.start','user':'lab','workspace':'/w'}\n"
        "{'time':'2026-02-02T10:00:01.000Z','event':'call.start','call':'c','command':'" HOSTILE "'}\n"
        "{'time':'2026-02-02T10:00:02.000Z','event':'ask.open','call':'c','ask':'k1','kind':'network',"
        "'host':'b.example.com','port':443}\n"
        "{'time':'2026-02-02T10:00:03.000Z','event':'review','ask':'k1','host':'b.example.com','port':443,"
        "'by':'guardian','verdict':'pass','reason':'<b>unsure</b>'}\n"
        "{'time':'2026-02-02T10:00:06.500Z','event':'ask.close','ask':'k1','kind':'network',"
        "'host':'b.example.com','port':443,'outcome':'allowed','by':'user','scope':'once'}\n"
        "{'time':'2026-02-02T10:00:07.000Z','event':'net.decision','call':'c','host':'b.example.com','port':443,"
        "'decision':'allow','by':'user','ask':'k1'}\n"
        "{'time':'2026-02-02T10:00:08.000Z','event':'ask.open','ask':'k2','kind':'command','command':'git push'}\n"
        "{'time':'2026-02-02T10:00:09.000Z','event':'ask.close','ask':'k2','kind':'command',"
        "'outcome':'expired','by':'system'}\n"
        "{'time':'2026-02-02T10:00:10.000Z','event':'session.end','status':0}");
}

TestSuite(read, .init = enter_with_logs, .fini = lab_leave);

Test(read, each_filter_picks_its_records)
{
    static const char *const cases[][2] = {
        {"--host A.Example.COM.", "old2 old3 "},
        {"--host '*.example.com' --event net.decision", "old2 new5 "},
        {"--host 192.0.2.0/24", "old4 "},
        {"--host 192.0.2.7:443", ""},
        {"--host b.example.com:443 --by user", "new4 new5 "},
        {"--decision deny", "old4 new7 "},
        {"--decision EXPIRED", "new7 "},
        {"--by rule --by guardian", "old2 new3 "},
        {"--event ask --last", "new2 new4 new6 new7 "},
        {"20260101 --event session", "old0 old5 "},
        {"--since 2026-02-02T11:00:09+01:00", "new7 new8 "},
        {"--since 2026-01-02 --event call", "new1 "},
        {"--since 2h", ""},
        {"--since 9000w --event call", "old1 new1 "},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        lab_expect(cases[i][1],
                   "postern audit show --json %s >out && jq -j '\"\\(.session[9:])\\(.seq) \"' out",
                   cases[i][0]);
}

Test(read, a_filter_that_cannot_match_is_refused)
{
    static const char *const cases[] = {"--by nobody",
                                        "--decision maybe",
                                        "--event net.open",
                                        "--since yesterday",
                                        "--since 2026-02-30",
                                        "--since 01/02/2026",
                                        "--host http://a/",
                                        "2026",
                                        "absent"};

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        cr_assert_eq(lab_sh("postern audit show %s", cases[i]).status, 2, "%s", cases[i]);
}

Test(read, one_command_says_who_allowed_a_host_when_and_why)
{
    const char *table = lab_must("postern audit show --host a.example.com");

    assert_contains(table, "lab on");
    assert_contains(table, "2026-01-01 10:00:02  net.decision      allow        rule      a.example.com:443");
    assert_contains(table, "our mirror; for: npm install");
}

Test(read, the_table_is_coloured_only_on_a_terminal)
{
    assert_contains(lab_must("script -qec 'postern audit show' /dev/null"), "\033[31mdeny");
    assert_lacks(lab_must("NO_COLOR=1 script -qec 'postern audit show; postern audit summary' /dev/null"),
                 "\033");
    assert_contains(lab_must("postern audit show"), "\\x1b[2J\\u202e");
}

Test(read, a_damaged_line_is_reported_and_the_rest_is_shown)
{
    const struct outcome outcome =
        lab_sh("sed -i '2s/.*/junk/' %s; postern audit show --by default", log_path("20260101-old"));

    assert_status(outcome, 1);
    assert_contains(outcome.err, "line 2");
    assert_contains(outcome.out, "192.0.2.7:22");
}

Test(read, the_summary_adds_up)
{
    lab_expect(
        "[2,2,1,100,2048,1000,4500,{\"allowed\":1,\"expired\":1}]\n",
        "postern audit summary --json | jq -c 'select(.type == \"totals\") | [.sessions, .allowed, .denied,"
        ".bytes_up, .bytes_down, .wait_median_ms, .wait_longest_ms, .asks]'");
    assert_contains(lab_must("postern audit summary"), "2.0 KiB  allowed by rule 1");
    assert_contains(lab_must("postern audit summary --by user"), "Asks: allowed 1. Median wait 4.5 s");
    assert_contains(lab_must("postern audit summary --event ask.open"), "Asks without a close: 0");
}

Test(read, the_export_has_no_formula_and_no_escape)
{
    lab_write("check.py",
              "import csv, sys\n"
              "rows = list(csv.DictReader(open('out.csv', newline='')))\n"
              "cells = [part for row in rows for cell in row.values() for part in cell.split(';')]\n"
              "assert not [cell for cell in cells if cell.lstrip()[:1] in list('=+-@') or '\\x1b' in cell]\n"
              "print(len(rows), rows[2]['command'], rows[2]['user'], rows[7]['command'][:10])\n");
    lab_expect("15 npm install lab '=1+1;'@SU\n",
               "postern audit export --format csv >out.csv && python3 check.py");
    cr_assert_eq(lab_sh("postern audit export --format xlsx").status, 2);
}

Test(read, the_report_works_in_a_browser_and_stays_text)
{
    if (lab_sh("command -v chromium").status != 0)
        cr_skip_test("chromium is not installed");
    lab_must("postern audit report -o report.html");
    for (int i = 0; i < 150; i++)
        forge_log(
            text_format("20260404-%03d", i),
            text_format("{'time':'2026-04-04T10:00:00.000Z','event':'session.start','model':'m'}\n"
                        "{'time':'2026-04-04T10:00:01.000Z','event':'turn.start','task':'--><task-%03d>'}\n"
                        "{'time':'2026-04-04T10:00:02.000Z','event':'file.changes','modified':['src/a.c']}\n"
                        "{'time':'2026-04-04T10:00:03.000Z','event':'session.end','status':0}",
                        i));
    assert_status(
        lab_sh("sed -i s/mirror/own/ %s && postern audit report -o many.html", log_path("20260101-old")), 1);
    lab_must("node $SOURCE/tests/audit/report_check.js $PWD/report.html $PWD/many.html");
    assert_status(lab_sh("ln -s README link.html && postern audit report -o link.html"), 1);
}

Test(read, a_host_filter_finds_the_grants_and_rules_that_cover_the_host)
{
    forge_log("20260303-changes",
              "{'time':'2026-03-03T10:00:00.000Z','event':'policy.change','change':'grant','kind':'network',"
              "'decision':'allow','subject':'*.wide.test','workspace':'/w','by':'user'}\n"
              "{'time':'2026-03-03T10:00:01.000Z','event':'policy.change','change':'grant','kind':'network',"
              "'decision':'deny','subject':'one.test','host':'one.test','by':'user'}\n"
              "{'time':'2026-03-03T10:00:02.000Z','event':'policy.change','change':'rules','file':'/p.json',"
              "'added':['network.allow a.wide.test (private)'],'removed':['network.deny other.test']}");

    const char *wide = lab_must("postern audit show --host a.wide.test");
    const char *one = lab_must("postern audit show --host one.test:22");

    assert_contains(wide, "*.wide.test");
    assert_contains(wide, "added network.allow a.wide.test (private); removed network.deny other.test");
    assert_lacks(wide, "one.test");
    assert_contains(one, " one.test ");
    assert_lacks(one, "wide.test");
}

Test(read, every_reader_marks_an_edited_log)
{
    static const char *const cases[][2] = {
        {"show", "BROKEN: the log of 20260101-old"},
        {"show --host b.example.com", "BROKEN: the log of 20260101-old"},
        {"show --json --last --follow --since 9000w", NULL},
        {"show --json", "192.0.2.7"},
        {"summary", "BROKEN logs: 1"},
        {"summary --json", "\"broken\":1"},
        {"export", "\"broken\"\r\n"},
        {"report -o - --host b.example.com", "This log is broken: record 4"}};

    lab_must("sed -i 's/\"deny\"/\"allow\"/' %s", log_path("20260101-old"));
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome outcome = lab_sh("postern audit %s", cases[i][0]);

        assert_status(outcome, cases[i][1] ? 1 : 0); /* One of them reads only the other session. */
        if (cases[i][1]) {
            assert_contains(outcome.out, cases[i][1]);
            assert_contains(outcome.err, "20260101-old is broken: record 4 (line 5) was changed");
        }
    }

    const struct outcome suggested = lab_sh("postern policy suggest 20260101-old");

    assert_status(suggested, 1);
    cr_assert_str_empty(suggested.out);
    assert_contains(suggested.err, "20260101-old is broken: record 4");
    lab_expect("6\n", "postern audit export | grep -c '\"broken\"'");
}

/* What is suggested must be what was checked, so the log is not read a second time. */
Test(read, a_policy_is_suggested_from_one_reading_of_the_log)
{
    const char *path = log_path("20260101-old");

    assert_contains(lab_must("postern policy suggest 20260101-old"), "\"a.example.com:443\"");
    assert_lacks(lab_must("postern policy suggest 20260202-new"), "a.example.com");
    assert_status(
        lab_root_sh(
            "ASAN_OPTIONS=detect_leaks=0 strace -u lab -fy -e read -o trace postern policy suggest 20260101-old"),
        0);
    lab_expect("1\n", "grep -c 'old/audit.jsonl.* = 0$' trace");
    lab_must("sed -i s/a.example.com/evil.example.com/ %s", path);

    const struct outcome changed = lab_sh("postern policy suggest 20260101-old");

    assert_status(changed, 1);
    cr_assert_str_empty(changed.out);
}

Test(read, secrets_in_a_log_of_an_earlier_release_are_not_shown)
{
    forge_log(
        "20260303-secret",
        "{'time':'2026-03-03T10:00:00.000Z','event':'call.start','call':'c','command':'x --password=sesame'}\n"
        "{'time':'2026-03-03T10:00:01.000Z','event':'net.decision','call':'c','host':'a.test','port':1,"
        "'decision':'deny'}");
    lab_expect(
        "0 5\n",
        "for c in show 'show --host a.test' export 'report --last -o -'; do postern audit $c; done >out;"
        "echo $(grep -c sesame out) $(grep -c 'x --password=.redacted' out)");
}

Test(read, programs_identities_and_approvers_are_shown)
{
    forge_log(
        "20260303-git",
        "{'time':'2026-03-03T10:00:00.000Z','event':'call.start','call':'c','command':'git push'}\n"
        "{'time':'2026-03-03T10:00:01.000Z','event':'identity.decision','call':'c','use':'push','program':'/bin/git',"
        "'remote':'git.test/team/a','refs':[{'name':'refs/heads/b','change':'forced'}],'decision':'allow','by':'user'}\n"
        "{'time':'2026-03-03T10:00:02.000Z','event':'call.programs','call':'c','programs':{'/bin/git':3,'/bin/sh':1},'partial':true}");

    const char *page = lab_must("postern audit report --last -o - | grep '^<details'");

    assert_contains(lab_must("postern audit show --host git.test"),
                    "push; from /bin/git; forced refs/heads/b");
    assert_contains(lab_must("postern audit show --event call.programs"), "/bin/git (3 times), /bin/sh");
    assert_contains(page, "/bin/git (3 times), /bin/sh; those that it started are not on record");
    assert_contains(page, "1 request for keys or logins");
}
