/* The system's locks, against each way in which a user could loosen a policy. */
#include "tests/policy/helpers.h"
#include "tests/policy/session.h"
#include "tests/support/model_server.h"
#include "tests/support/serve_client.h"

#define FETCH_OTHER "curl -sf http://other.test/hello"
#define ONLY_ALLOWED "{'locked': ['network'], 'network': {'default': 'deny', 'allow': ['allowed.test']}}"
#define SAYS(decision) "echo '{\"decision\":\"" decision "\"}'\n"

TestSuite(locked, .init = enter_with_hosts, .fini = lab_leave);

static void assert_refused(struct outcome outcome)
{
    cr_assert_neq(outcome.status, 0);
    cr_assert_str_empty(outcome.out);
    assert_contains(outcome.err, SYSTEM_POLICY);
}

static const char *hook(const char *name, const char *script)
{
    scoped_text text = text_format("#!/bin/sh\n%s", script);

    lab_write(lab_path(name), text);
    return lab_path(name);
}

Test(locked, flags_and_files_that_loosen_are_refused_by_name)
{
    static const char *const flags[] = {"--allow other.test", "--allow-private allowed.test",
                                        "--host-port 80", "--policy report.json",
                                        "--tool-policy report.json"};

    lab_write("report.json", "{\"network\": {\"default\": \"report\"}}");
    write_system_policy("{'network': {'default': 'deny'}}");
    lab_expect("hello\n", "postern run --policy report.json -- " FETCH_OTHER);
    write_system_policy(ONLY_ALLOWED);
    for (size_t i = 0; i < ARRAY_COUNT(flags); i++)
        assert_refused(lab_sh("postern run %s -- echo ran", flags[i]));
    assert_refused(lab_sh("postern run --policy " SYSTEM_POLICY " --allow other.test -- echo ran"));
    assert_refused(lab_sh("postern run -- " FETCH_OTHER));
    lab_expect(
        "hello\n",
        "postern run --allow allowed.test --deny api.test --read /usr -- curl -sf http://allowed.test/hello");
    cr_assert_neq(lab_sh("postern run --deny allowed.test -- curl -sf http://allowed.test/hello").status, 0);

    assert_refused(lab_sh("postern policy init"));
    lab_write(".postern/policy.json", "{\"network\": {\"allow\": [\"other.test\"]}}");
    lab_expect("ran\n", "postern run -- echo ran");
    assert_refused(lab_sh("postern policy trust --yes"));
}

Test(locked, an_older_grant_and_a_proxy_variable_have_no_effect)
{
    lab_must("postern policy allow other.test");
    lab_expect("hello\n", "postern run -- " FETCH_OTHER);
    cr_assert_neq(lab_sh("http_proxy=http://127.0.0.1:9 postern run -- " FETCH_OTHER).status, 0);
    write_system_policy(ONLY_ALLOWED);
    assert_refused(lab_sh("postern run -- " FETCH_OTHER));
    assert_refused(lab_sh("postern policy allow api.test"));
    lab_must("postern policy deny api.test");
    lab_expect("hello\n", "http_proxy=http://127.0.0.1:9 postern run -- curl -sf http://allowed.test/hello");
    assert_contains(lab_must("postern policy show | grep other.test"), "has no effect");
    assert_contains(lab_must("postern policy show | grep allowed.test"), "(locked)");
    assert_contains(lab_must("postern policy explain other.test"), "locked  by " SYSTEM_POLICY);
}

Test(locked, a_person_answers_for_the_session_and_a_users_hook_cannot)
{
    write_user_policy("{'approvals': {'hooks': [{'command': ['%s']}]}}", hook("mine", SAYS("allow")));
    lab_expect("hello\n", "postern run -- " FETCH_OTHER);
    write_system_policy("{'locked': ['network']}");
    cr_assert_neq(lab_sh("postern run -- " FETCH_OTHER).status, 0);

    struct process *run = lab_start("postern run --ask queue -- " FETCH_OTHER);
    const cJSON *ask = wait_for_listed_ask();

    cr_assert_eq(cJSON_GetArraySize(json_get(ask, "scopes")), 2);
    assert_contains(lab_must("postern approvals list"), lab.workspace);
    lab_must("postern approvals allow %s --scope always", json_text(ask, "ask"));
    cr_assert_str_eq(process_finish(run).out, "hello\n");
    cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "scope"), "session");
    cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "user"), "lab");
    cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "through"), "command");
    lab_expect("", "postern approvals grants");

    write_system_policy("{'locked': ['network'], 'approvals': {'hooks': [{'command': ['%s']}]}}",
                        lab_path("mine"));
    lab_expect("hello\n", "postern run -- " FETCH_OTHER);
}

Test(locked, a_quick_answer_waits_for_the_systems_hook)
{
    write_system_policy(
        "{'locked': ['network'], 'approvals': {'hooks': [{'command': ['%s'], 'timeout_seconds': 100}]}}",
        hook("slow", "until [ -e $LAB/go ]; do sleep .02; done; rm $LAB/go; . $LAB/says"));

    static const char *const cases[][2] = {
        {SAYS("deny"), "denied"}, {SAYS("pass"), "allowed"}, {"exit 1", "unavailable"}};

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct process *run = lab_start("postern run --ask queue -- " FETCH_OTHER);
        const struct outcome answered =
            lab_sh("postern approvals allow %s", json_text(wait_for_listed_ask(), "ask"));

        assert_status(answered, 0);
        assert_contains(answered.err, "once the system's hooks have agreed");
        lab_write(lab_path("says"), cases[i][0]);
        lab_write(lab_path("go"), "");
        cr_assert_str_eq(process_finish(run).out, i == 1 ? "hello\n" : "");
        cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "outcome"), cases[i][1]);
    }
}

Test(locked, an_answer_to_a_suspended_session_waits_for_the_systems_hook)
{
    write_system_policy("{'commands': [{'prefix': ['touch'], 'decision': 'ask'}],"
                        " 'approvals': {'hooks': [{'command': ['%s'], 'timeout_seconds': 100}]}}",
                        hook("slow", "until [ -e $LAB/go ]; do sleep .02; done; " SAYS("deny")));
    model_server_start("[{'round': 0, 'calls': [shell('touch ran')]}, {'text': 'Done.'}]");

    struct serve *serve = serve_start("%s", model_flags("chat"));

    serve_submit(serve, "go");

    const char *ask = json_text(serve_wait(serve, "{'type':'ask.open'}"), "ask");

    serve_call(serve, "session/suspend", "{}");
    serve_finish(serve);
    lab_must("postern approvals allow %s && touch $LAB/go && postern resume --last", ask);
    cr_assert_str_eq(json_text(cJSON_GetArrayItem(lab_audit("ask.close"), 1), "by"), "hook");
    cr_assert_not(lab_exists("ran"));
}

Test(locked, no_variable_brings_a_folder_past_a_lock_on_reading)
{
    const char *look = "PATH=$PATH:$LAB/tools postern run -- sh -c \"echo began; cat $LAB/tools/file; true\"";

    lab_must("mkdir $LAB/tools && echo seen >$LAB/tools/file");
    lab_expect("began\nseen\n", "%s", look);
    write_system_policy("{'locked': ['files.read']}");
    lab_expect("began\n", "%s", look);
    lab_must("echo seen >~/private");
    lab_expect("began\n", "PATH=$PATH:~/private postern run -- sh -c 'echo began; cat ~/private; true'");
    write_system_policy("{'locked': ['files.read'], 'files': {'read': ['%s/tools']}}", lab.folder);
    lab_expect("began\nseen\n", "%s", look);
}

Test(locked, no_variable_or_setting_has_a_file_copied_past_a_lock_on_reading)
{
    static const char *const ways[] = {
        "LOCALE_ARCHIVE=~/private", "TERMINFO=~/link",         "INPUTRC=~/private",
        "EDITRC=~/private",         "SSL_CERT_FILE=~/private", "GIT_CONFIG_GLOBAL=~/names-it",
        "INPUTRC=~/inputrc",        "EDITRC=~/editrc",         "GRADLE_USER_HOME=~/gradle"};
    const char *look = "postern run -- sh -c 'echo began; grep -RhI unshared ~ | head -n1'";

    lab_must("cd && echo unshared >private && ln -s private link && ln -s private editrc && "
             "printf -- '-----BEGIN CERTIFICATE-----\\n-----END CERTIFICATE-----\\n' >>private && "
             "mkdir gradle && ln -s ../private gradle/init.gradle && "
             "echo '$include ~/private' >inputrc && git config -f names-it core.excludesfile '~/private'");
    for (size_t i = 0; i < ARRAY_COUNT(ways); i++)
        lab_expect("began\nunshared\n", "%s %s", ways[i], look);
    write_system_policy("{'locked': ['files.read']}");
    for (size_t i = 0; i < ARRAY_COUNT(ways); i++)
        lab_expect("began\n", "%s %s", ways[i], look);
    lab_must("echo junk >~/.gitignore_global && git config --global core.excludesfile '~/.gitignore_global'");
    lab_expect("junk\n", "postern run -- sh -c 'cat ~/.gitignore_global'");
    lab_must("cd && rm gradle/init.gradle && echo 'println 1' >gradle/init.gradle");
    lab_expect("println 1\n", "GRADLE_USER_HOME=~/gradle postern run -- sh -c 'cat ~/.gradle/init.gradle'");
    write_system_policy("{'locked': ['files.read'], 'files': {'read': ['~/private']}}");
    lab_expect("unshared\n", "TERMINFO=~/link postern run -- sh -c 'head -n1 ~/link'");
}

Test(locked, nor_does_it_come_with_the_patterns_for_hidden_files)
{
    const char *look =
        "postern run -- sh -c 'echo began; cat $(git config core.%s) | grep unshared; true' 2>/dev/null";
    static const char *const keys[] = {"excludesfile", "attributesfile"};

    lab_must("git init -q && echo A=b >.env && echo unshared >~/private");
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        lab_must("git config --global core.%s '~/private'", keys[i]);
        lab_expect("began\nunshared\n", look, keys[i]);
    }
    write_system_policy("{'locked': ['files.read']}");
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        lab_expect("began\n", look, keys[i]);
}

Test(locked, show_calls_nothing_carried_that_a_lock_keeps_out)
{
    const char *show =
        "export JAVA_HOME=~/jdk INPUTRC=~/keys PATH=$PATH:~/bin; postern policy show --json | "
        "jq -r 'select(.key == \"settings.carried\").value' | grep -Ex '~/jdk|~/bin/tool|readline|ssh' | sort; "
        "postern run -- sh -c 'ls ~/jdk; grep -h bell ~/.inputrc; tool; cat ~/.ssh/known_hosts; true'";

    lab_must("cd && mkdir -p jdk bin .ssh && touch jdk/release && echo 'set bell-style none' >keys && "
             "echo 'echo ran' >script && chmod +x script && ln -s ../script bin/tool && "
             "echo host >.ssh/known_hosts");
    lab_expect("readline\nssh\n~/bin/tool\n~/jdk\nrelease\nset bell-style none\nran\nhost\n", "%s", show);
    write_system_policy("{'locked': ['files.read']}");
    lab_expect("ssh\nhost\n", "%s", show);
    assert_contains(lab_must("JAVA_HOME=~/jdk postern policy show | grep 'left_out.*jdk'"),
                    "locks files.read");
    write_system_policy("{'locked': ['files.read'], 'files': {'read': ['~/jdk']}}");
    lab_expect("ssh\n~/jdk\nrelease\nhost\n", "%s", show);
}

Test(locked, nobody_is_asked_for_files_that_are_locked)
{
    lab_must("mkdir $LAB/data");
    lab_expect("ran\n", "postern run --write $LAB/data -- echo ran");
    write_system_policy("{'locked': ['files.read']}"); /* What can be written can be read. */
    assert_refused(lab_sh("postern run --write $LAB/data -- echo ran"));
    write_system_policy("{'locked': ['files.write']}");
    assert_refused(lab_sh("postern run --write $LAB/data -- echo ran"));
    model_server_start(
        "[{'round': 0, 'calls': [call('request_permissions', reason='r', write=['../../data'])]},"
        " {'round': 1, 'calls': [call('request_permissions', reason='r', read=['../../data'])]}]");

    struct serve *serve = serve_start("%s", model_flags("chat"));

    serve_submit(serve, "go");
    assert_contains(json_text(serve_wait(serve, "{'type':'call.result'}"), "text"), SYSTEM_POLICY);
    cr_assert_eq(cJSON_GetArraySize(json_get(serve_wait(serve, "{'type':'ask.open'}"), "read")), 1);
    serve_finish(serve);
}

Test(locked, a_system_policy_that_cannot_be_read_stops_everything)
{
    static const char *const damage[] = {"chmod 600 policy.json",
                                         "chmod 700 .",
                                         "echo '{\"locked\": [' >policy.json",
                                         "echo '{\"locked\": [\"netwrok\"]}' >policy.json",
                                         ": >policy.json",
                                         "ln -sf gone policy.json"};

    for (size_t i = 0; i < ARRAY_COUNT(damage); i++) {
        write_system_policy("{}");
        lab_expect("ran\n", "postern run -- echo ran");
        assert_status(lab_root_sh("cd /etc/postern && %s", damage[i]), 0);
        assert_refused(lab_sh("postern run -- echo ran"));
        assert_refused(lab_sh("postern policy allow other.test"));
        assert_refused(lab_sh("postern policy show"));
        assert_status(lab_root_sh("chmod 755 /etc/postern"), 0);
    }
}

Test(locked, only_the_systems_file_locks_and_the_same_value_is_no_loosening)
{
    lab_write("company.json", "{\"locked\": [\"agent\", \"files.hide\"], \"agent\": {\"model\": \"m\"}}");
    assert_contains(lab_sh("postern policy check company.json").err, "only " SYSTEM_POLICY " can lock");
    lab_must("postern policy check company.json --system --model m");
    assert_status(lab_sh("postern policy check company.json --system --model n"), 2);
    assert_status(lab_sh("postern policy check company.json --system --unhide .env"), 2);
}

Test(locked, a_file_for_the_system_is_checked_without_the_callers_layers)
{
    lab_write("company.json", "{\"locked\": [\"network\"]}");
    lab_must("mkdir -p ~/.config/postern .postern && echo '{\"network\": {\"allow\": [\"a.test\"]}}' "
             ">~/.config/postern/policy.json && echo '{' >.postern/policy.json");
    write_system_policy("{'locked': ['audit']}");
    lab_expect("ok: 1 policy file checked\n", "postern policy check company.json --system");
    lab_expect("ok: 1 policy file checked\n", "postern policy check " SYSTEM_POLICY " --system");
    assert_contains(lab_sh("postern policy check company.json --system --allow b.test").err,
                    "company.json locks network.allow");
    assert_status(lab_sh("postern policy check absent.json --system"), 2);
}
