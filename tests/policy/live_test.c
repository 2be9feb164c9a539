/* Policy in real sessions: reloading, grants from elsewhere, and the learning mode. */
#include "tests/policy/session.h"

TestSuite(live, .init = enter_with_hosts, .fini = lab_leave);

static bool was_told(const char *words)
{
    return strstr(lab_read(lab_path("messages")), words);
}

Test(live, changed_rules_take_effect_and_are_logged)
{
    lab_write("p.json", "{\"network\": {\"allow\": [\"allowed.test\"]}}");

    struct process *session = start_session("--policy p.json");

    cr_assert(reaches(session, "allowed.test") && !reaches(session, "other.test"));
    lab_write("p.json", "{\"network\": {\"allow\": [\"other.test\"]}, \"limits\": {\"seconds\": 900}}");
    assert_eventually(reaches(session, "other.test"));
    cr_assert_not(reaches(session, "allowed.test"));
    cr_assert(was_told("wait for the next session"));
    process_finish(session);

    scoped_text record = json_print(lab_audit_one("policy.change"));

    assert_contains(record,
                    "\"added\":[\"network.allow other.test\"],\"removed\":[\"network.allow allowed.test\"]");
}

Test(live, a_half_written_or_emptied_file_leaves_the_last_good_policy)
{
    scoped_text path = text_format("%s/.config/postern/policy.json", lab.home);

    lab_write(path, "{\"network\": {\"deny\": [\"denied.test\"]}}");

    struct process *session = start_session("--allow '*.test'");

    lab_write(path, "{\"network\": {\"deny\": [\"den");
    assert_eventually(was_told("not valid JSON"));
    cr_assert(was_told("the last good policy stays in force"));
    cr_assert(reaches(session, "allowed.test") && !reaches(session, "denied.test"));
    lab_write(path, "");
    assert_eventually(was_told("gone or empty"));
    cr_assert_not(reaches(session, "denied.test"));
    lab_write(path, "{}");
    assert_eventually(reaches(session, "denied.test"));
    process_finish(session);
}

Test(live, a_sandbox_never_writes_its_own_rules)
{
    lab_must("for text in '{ }' {}; do echo $text >'p[1].json'; git add -A; git commit -qm p; done");
    lab_must("mkdir $LAB/out; echo {} >$LAB/out/p.json");

    struct process *session = start_session("--policy 'p[1].json'");

    static const char *const attempts[] = {"echo '{\"version\":1}' >'p[1].json'", "git checkout -q HEAD~ .",
                                           "echo >other; mv other 'p[1].json'", "rm 'p[1].json'"};

    for (size_t i = 0; i < ARRAY_COUNT(attempts); i++) {
        cr_assert(succeeds(session, attempts[i]), "%s", attempts[i]);
        cr_assert_str_eq(lab_read("p[1].json"), "{}\n", "%s", attempts[i]);
    }
    process_finish(session);

    scoped_text rewrite = text_format("echo '{\"network\":{\"allow\":[\"*\"]}}' >%s", lab_path("out/p.json"));

    session = start_session("--policy $LAB/out/p.json --write $LAB/out");
    cr_assert(succeeds(session, rewrite));
    assert_eventually(was_told("the sandbox can write it"));
    cr_assert_not(reaches(session, "other.test"));
    process_finish(session);
}

Test(live, grants_and_trust_reach_a_running_session)
{
    lab_write(".postern/policy.json", "{\"network\": {\"allow\": [\"api.test\"]}}");

    struct process *session = start_session("");

    cr_assert(!reaches(session, "other.test") && !reaches(session, "api.test"));
    lab_must("postern policy allow other.test >$LAB/grant");
    assert_eventually(reaches(session, "other.test"));
    lab_must("postern audit show --host other.test --by grant | grep -E 'grant g[0-9a-f]+ .user, [-0-9]+T'");
    lab_must("postern approvals revoke $(cut -d' ' -f1 $LAB/grant)");
    assert_eventually(!reaches(session, "other.test"));
    lab_must("postern policy trust");
    assert_eventually(reaches(session, "api.test"));
    process_finish(session);

    static const char *const changes[] = {"grant", "revoke", "rules"};
    const cJSON *records = lab_audit("policy.change");

    cr_assert_eq(cJSON_GetArraySize(records), 3);
    for (int i = 0; i < 3; i++)
        cr_assert_str_eq(json_text(cJSON_GetArrayItem(records, i), "change"), changes[i]);
}

Test(live, every_spelling_gets_one_decision_by_every_route)
{
    lab_write("try.sh", "for name in $1.test $(echo $1.test | tr a-z A-Z) $1.test.; do\n"
                        "  for route in '' -p '--noproxy *' \"-x socks5h://${http_proxy#http://}\"; do\n"
                        "    set -f; curl -fs $route http://$name/hello || echo refused\n"
                        "  done\n"
                        "done | sort | uniq -c | tr -d ' '\n");
    lab_expect(
        "12hello\n12refused\n",
        "postern run --allow '*.TEST' --deny Denied.test. -- sh -c 'sh try.sh allowed; sh try.sh denied'");

    const cJSON *record;

    cJSON_ArrayForEach(record, lab_audit("net.decision")) {
        const bool allowed = text_equal(json_text(record, "decision"), "allow");

        cr_assert_str_eq(json_text(record, "host"), allowed ? "allowed.test" : "denied.test");
        cr_assert_str_eq(json_text(record, "rule"), allowed ? "*.test" : "denied.test");
    }
}

Test(live, report_and_suggest_learn_a_policy)
{
    lab_write("learn.json",
              "{\"network\": {\"default\": \"report\", \"deny\": [\"denied.test\"], \"allow\": ["
              "{\"host\": \"db.private.test\", \"private\": true},"
              "{\"host\": \"api.test\", \"methods\": [\"GET\"]}]}}");
    lab_write("work.sh",
              "for url in http://allowed.test https://allowed.test other.test:8080 denied.test "
              "db.private.test api.test '-d x api.test'; do curl -fsk $url/hello || echo refused; done");

    const char *first = lab_must("postern run --policy learn.json -- sh work.sh");

    cr_assert_str_eq(first, "hello\nhello\nhello\nrefused\nhello\nhello\nrefused\n");
    lab_expect("{\n  \"version\": 1,\n  \"network\": {\n    \"allow\": [\n"
               "      \"allowed.test\",\n"
               "      \"other.test:8080\",\n"
               "      {\"host\":\"api.test:80\",\"methods\":[\"GET\"],\"paths\":[\"/hello\"]},\n"
               "      {\"host\":\"db.private.test:80\",\"private\":true}\n    ]\n  }\n}\n",
               "postern policy suggest | tee learnt.json");
    lab_expect(first, "postern run --policy learnt.json -- sh work.sh");
    lab_must("postern run -- true; postern policy suggest --last | postern policy check /dev/stdin");
}

Test(live, a_sandbox_never_drops_the_denies_of_the_workspace)
{
    lab_write(".postern/policy.json", "{\"network\": {\"deny\": [\"denied.test\"]}}");
    lab_write(lab_path("p.json"), "{\"files\": {\"unprotect\": [\".postern\"]}}");

    struct process *session = start_session("--policy $LAB/p.json --allow '*.test'");

    cr_assert(succeeds(session, "echo {} >.postern/policy.json"));
    assert_eventually(was_told("the sandbox can write it"));
    cr_assert(reaches(session, "allowed.test") && !reaches(session, "denied.test"));
    lab_must("postern policy trust");
    assert_eventually(reaches(session, "denied.test"));
    process_finish(session);
}
