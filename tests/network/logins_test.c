/* Tokens that were found in the user's settings, and an agent's OAuth login. */
#include "tests/network/world.h"

#define API "https://api.test:8444"
#define RUN "postern run --allow '*.test:*' "
#define WITH_LOGIN RUN "--preset $LAB/preset.json -- "
#define REFRESH(field) \
    "\"refresh\": {\"host\": \"other.test:8444\", \"path\": \"/token\", \"field\": \"" field "\""

static void enter(void)
{
    world_enter();
    world_start_servers();
    lab_setenv("SSL_CERT_FILE", lab_path("ca.pem"));
    lab_write(lab_path("keys"), "");
    lab_write(
        "send",
        "#!/bin/sh\ncurl -sS -H \"Authorization: Bearer $(sed -n 's/.*_authToken=//p' ~/.npmrc)\" \"$@\"\n");
    lab_must("echo //api.test:8444/:_authToken=real-secret >~/.npmrc");
}

TestSuite(found, .init = enter, .fini = lab_leave);

static struct outcome with_one_yes(const char *command)
{
    struct process *run = lab_start("exec " RUN "--ask queue -- %s", command);

    assert_eventually(strstr(lab_sh("postern approvals list --json").out, "login"));
    lab_expect("", "cat $LAB/keys");
    lab_must("postern approvals allow $(postern approvals list --json | jq -r .ask)");
    return process_finish(run);
}

Test(found, the_first_use_is_asked_about_and_the_token_goes_only_to_its_host)
{
    const struct outcome outcome =
        with_one_yes("./send " API "/reflect " API "/key https://other.test:8444/key");

    assert_contains(outcome.out, "<Bearer postern-placeholder-");
    lab_expect("Bearer real-secret\nBearer real-secret\nBearer postern-pla\n", "cut -c-18 $LAB/keys");
    assert_text(json_text(lab_audit_one("ask.open"), "kind"), "identity");
}

Test(found, a_password_in_an_address_goes_as_basic_authentication)
{
    lab_must(
        "mkdir -p ~/.config/pip; printf '[global]\\nindex-url = https://me:real%%%%2Fsecret@api.test:8444/key\\n' "
        ">~/.config/pip/pip.conf; rm ~/.npmrc");
    assert_status(with_one_yes("sh -c 'curl -sS $(grep -o https.* ~/.config/pip/pip.conf)'"), 0);
    lab_expect("me:real/secret", "cut -c7- $LAB/keys | base64 -d");
}

Test(found, it_is_only_for_reading)
{
    assert_contains(lab_must(RUN "-- ./send -X PUT " API "/key"), "is only for reading");
    assert_contains(lab_must(RUN "-- ./send -H 'X-HTTP-Method-Override: PUT' " API "/key"),
                    "is only for reading");
    assert_contains(lab_must(RUN "-- ./send -d x '" API "/git-upload-pack?_method=DELETE'"),
                    "is only for reading");
    lab_expect("", "cat $LAB/hits");
}

Test(found, it_does_not_come_back_in_a_later_response_to_a_request_without_it)
{
    const struct outcome outcome = with_one_yes("sh -c './send " API "/key; curl -sS " API "/reflect'");

    assert_contains(outcome.out, "<Bearer postern-placeholder-");
    lab_expect("Bearer real-secret\n", "cat $LAB/keys");
}

Test(found, it_goes_only_into_a_header_that_is_for_logins)
{
    lab_write(
        "try",
        "#!/bin/sh\nfor name in Origin User-Agent X-Amz-Meta-Key X-Key; do curl -sS -w '%{http_code}\\n' "
        "-H \"$name: $(sed -n 's/.*_authToken=//p' ~/.npmrc)\" " API "/key; done\n");

    const char *out = with_one_yes("./try").out;

    cr_assert_eq(count_in(out, "is no header for a login"), 3, "%s", out);
    lab_expect("api.test:8444 GET /key\nreal-secret\n", "cat $LAB/hits $LAB/keys");
}

Test(found, a_credential_of_the_policy_takes_its_place)
{
    lab_write(lab_path("policy.json"),
              "{\"credentials\": [{\"env\": \"TOKEN\", \"hosts\": [\"api.test:*\"]}]}");
    assert_lacks(lab_must("TOKEN=real-token " RUN
                          "--ask never --policy $LAB/policy.json -- ./send -X PUT " API "/reflect"),
                 "real-");
    lab_expect("Bearer real-token\n", "cat $LAB/keys");
}

Test(found, with_nobody_to_ask_the_request_goes_without_it)
{
    const struct outcome outcome = lab_sh(RUN "--ask never -- ./send -w %%{http_code} " API "/key");

    assert_text(outcome.out, "200");
    assert_contains(outcome.err, "your token");
    lab_expect("", "cat $LAB/keys");
}

Test(found, a_credential_is_only_for_its_programs)
{
    lab_write(
        lab_path("policy.json"),
        "{\"credentials\": [{\"env\": \"TOKEN\", \"hosts\": [\"other.test:*\"], \"programs\": [\"/usr/bin/curl\"]}]}");
    lab_write("try", "#!/bin/sh\ncp /usr/bin/curl /tmp/another\nfor program in /tmp/another curl; do\n"
                     "$program -sS -H \"X-Key: $TOKEN\" https://other.test:8444/key; done\n");
    assert_contains(lab_must("TOKEN=real-token " RUN "--policy $LAB/policy.json -- ./try"),
                    "TOKEN is not for /tmp/another");
    lab_expect("real-token\n", "cat $LAB/keys");
}

static void enter_logged_in(void)
{
    enter();
    lab_write(
        lab_path("preset.json"),
        "{\"version\": 1, \"description\": \"An agent\", \"command\": [\"curl\"], \"executables\": [\"curl\"],"
        "\"files\": [{\"path\": \".agent/login.json\", \"format\": \"json\"}], \"logins\": ["
        "{\"file\": \".agent/login.json\", \"pointer\": \"/oauth/access\", \"hosts\": [\"api.test:8444\"]," REFRESH(
            "access_token") ", \"expires\": \"/oauth/expires\"}},"
                            "{\"file\": \".agent/login.json\", \"pointer\": \"/oauth/refresh\"," REFRESH(
                                "refresh_token") "}}]}");
    lab_must(
        "mkdir ~/.agent; umask 077; echo '{\"theme\": \"dark\", \"oauth\": {\"access\": \"real-access-1\","
        "\"refresh\": \"real-refresh-1\", \"expires\": 1}}' >~/.agent/login.json");
    lab_write("agent", "#!/bin/sh\naccess=$(jq -r .oauth.access ~/.agent/login.json)\n"
                       "refresh=$(jq -r .oauth.refresh ~/.agent/login.json)\n"
                       "renew() { curl -sS --compressed \"$@\" https://other.test:8444/token; }\n"
                       "use() { curl -sS -H \"Authorization: Bearer $1\" " API "/reflect; }\neval \"$1\"\n");
}

TestSuite(oauth, .init = enter_logged_in, .fini = lab_leave);

Test(oauth, a_refresh_inside_keeps_the_user_logged_in_outside)
{
    lab_write(
        "steps",
        "use $access\n"
        "renew -d grant_type=refresh_token -d refresh_token=$refresh | tee answer\n"
        "use $(jq -r .access_token answer)\n"
        "jq '{grant_type: \"refresh_token\", refresh_token}' answer | renew -H 'Expect: 100-continue' -T - -X POST\n"
        "use $access\n");

    const char *seen = lab_must(WITH_LOGIN "./agent '. ./steps'");

    assert_contains(seen, "\"id_token\":\"eyJh.eyJc.postern-placeholder-");
    assert_lacks(seen, "real-");
    lab_expect("Bearer real-access-1\nBearer real-access-2\nBearer real-access-3\n", "cat $LAB/keys");
    lab_expect(
        "dark real-access-3 real-refresh-3 true 600\n",
        "echo $(jq -r '.theme, (.oauth | .access, .refresh, .expires / 1000 > now)' ~/.agent/login.json;"
        "stat -c %%a ~/.agent/login.json)");
    cr_assert_eq(lab_sh("grep -rE 'real-(access|refresh)' %s", lab.state).status, 1);
}

Test(oauth, new_tokens_stay_outside_however_the_answer_is_written)
{
    lab_write(
        "steps",
        "refresh() { renew -i -d grant_type=refresh_token -d refresh_token=$refresh \"$@\"; }\n"
        "refresh -H 'Accept: application/xml'\nrefresh -H 'X-Form: sloppy'\nrefresh -H 'X-Form: xml'\n");

    const char *seen = lab_must(WITH_LOGIN "./agent '. ./steps'");

    assert_lacks(seen, "real-");
    assert_contains(seen, "its answer to a refresh is not OAuth's");
    lab_expect("real-refresh-1\nreal-refresh-2\nreal-refresh-3\n", "cat $LAB/refreshes");
}

Test(oauth, two_sessions_that_refresh_at_once_both_stay_logged_in)
{
    lab_write("steps", "renew -f -d grant_type=refresh_token -d refresh_token=$refresh -H 'X-Form: held' &&"
                       "use $access\n");

    struct process *first = lab_start("exec " WITH_LOGIN "./agent '. ./steps'");

    assert_eventually(lab_exists(lab_path("refreshes")));

    struct process *second = lab_start("exec " WITH_LOGIN "./agent '. ./steps'");

    assert_eventually(
        lab_sh("[ $(pgrep -cx postern-login) = 2 ] || [ $(wc -l <$LAB/refreshes) = 2 ]").status == 0);
    lab_write(lab_path("go"), "");
    cr_assert_eq(process_finish(first).status, 0);
    cr_assert_eq(process_finish(second).status, 0);
    lab_expect("real-refresh-1\nreal-refresh-2\n", "cat $LAB/refreshes");
    lab_expect("real-refresh-3\n", "jq -r .oauth.refresh ~/.agent/login.json");
}

Test(oauth, a_request_that_brings_no_tokens_does_not_keep_its_turn)
{
    assert_contains(lab_must(WITH_LOGIN "./agent 'renew -i -d grant_type=password'"), "Connection: close");
}

Test(oauth, a_refresh_outside_is_followed_inside)
{
    struct process *run = lab_start("exec " WITH_LOGIN "./agent 'while read go; do use $access; done'");

    process_send(run, "\n");
    process_line(run);
    lab_must("sed -i s/real-access-1/real-access-outside/ ~/.agent/login.json");
    process_send(run, "\n");
    assert_lacks(process_finish(run).out, "real-");
    lab_expect("Bearer real-access-1\nBearer real-access-outside\n", "cat $LAB/keys");
}

Test(oauth, another_account_never_replaces_the_users_and_the_refresh_token_serves_nothing_else)
{
    lab_write("steps", "renew -d \"grant_type=refresh_token&note=$refresh&refresh_token=another-account\"\n"
                       "renew -d \"grant_type=authorization_code&refresh_token=$refresh\"\n"
                       "use $refresh\n");
    assert_contains(lab_must(WITH_LOGIN "./agent '. ./steps'"), "theirs");
    lab_expect("real-access-1\n", "jq -r .oauth.access ~/.agent/login.json");
    cr_assert_eq(lab_sh("grep real- $LAB/keys $LAB/refreshes").status, 1);
}

Test(oauth, a_token_is_not_spent_if_the_next_could_not_be_saved)
{
    assert_contains(lab_must("chmod 500 ~/.agent; " WITH_LOGIN
                             "./agent 'renew -d grant_type=refresh_token -d refresh_token=$refresh'"),
                    "could not be saved");
    cr_assert_not(lab_exists(lab_path("refreshes")));
}
