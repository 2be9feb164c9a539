/* What the log says of a session, and what it must not. */
#include "tests/audit/forge.h"

TestSuite(story, .init = lab_enter, .fini = lab_leave);

static const char *commit_on_record(const char *flags)
{
    lab_must("postern run %s -- true", flags);
    return json_text_or(lab_audit_one("session.start"), "commit", "");
}

Test(story, says_what_the_sandbox_was_given)
{
    lab_write("../p.json", "{\"env\":{\"set\":{\"MODE\":\"fast\"}},\"files\":{\"unprotect\":[\".vscode\"]}}");
    lab_must(
        "mkdir ~/in ~/out && postern run --policy ../p.json --read ~/in --write ~/out --env CI --unhide .env --allow a.test -- true");
    cr_assert_str_eq(
        json_print(json_get(lab_audit_one("session.start"), "given")),
        text_format(
            "{\"read\":[\"%s/in\"],\"write\":[\"%s/out\"],\"env\":[\"CI\",\"MODE\"],\"credentials\":[],"
            "\"unhide\":[\".env\"],\"unprotect\":[\".vscode\"],\"host_ports\":[],\"publish\":[],\"allow\":[\"a.test\"]}",
            lab.home, lab.home));
    assert_contains(lab_must("postern audit report -o -"), "env CI, MODE; unhide .env");
}

Test(story, has_the_commit_however_git_keeps_it)
{
    static const char *const steps[] = {"true", "git pack-refs --all", "git checkout -q --detach"};

    for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
        const char *commit =
            lab_must("git commit -q --allow-empty -m a && %s && printf $(git rev-parse HEAD)", steps[i]);

        cr_assert_str_eq(commit_on_record(""), commit);
    }

    const char *commit = lab_must("git worktree add -q ../linked HEAD~ -b b && printf $(git rev-parse b)");

    cr_assert_str_eq(commit_on_record("-C ../linked"), commit);
    lab_must("git init -q ../unborn && mkdir ../plain");
    cr_assert_str_empty(commit_on_record("-C ../unborn"));
    cr_assert_str_empty(commit_on_record("-C ../plain"));
}

Test(story, has_no_secret_although_the_command_and_the_person_do)
{
    lab_write("../p.json", "{\"env\":{\"set\":{\"DEPLOY_KEY\":\"sesame-in-policy\"}}}");

    struct process *run =
        lab_start("MY_TOKEN=sesame-in-variable postern run --policy ../p.json --ask queue -- sh -c "
                  "'echo sesame-in-variable sesame-in-policy; curl -s -u me:sesame-typed a.test'");

    assert_eventually(cJSON_GetArraySize(lab_audit("ask.open")) == 1);
    assert_contains(lab_must("postern approvals list --json"), "me:sesame-typed");
    lab_must("postern approvals deny %s", json_text(lab_audit_one("ask.open"), "ask"));
    assert_contains(process_finish(run).out, "sesame-in-variable sesame-in-policy");
    assert_contains(lab_read(log_path(lab_last_session())),
                    "echo [redacted] [redacted]; curl -s -u [redacted] a.test");
    assert_lacks(lab_read(log_path(lab_last_session())), "sesame");
    assert_contains(lab_must("postern audit report -o - | grep '<tr'"),
                    "denied</b> by lab with postern approvals");
}

Test(story, a_grant_between_sessions_is_on_record_but_is_not_the_last_session)
{
    lab_must("postern run -- true && postern policy allow a.test");
    lab_expect(
        "grant a.test lab\n",
        "postern audit show --json --host a.test >out && jq -r '[.change, .subject, .user] | join(\" \")' out");
    assert_contains(lab_must("postern audit show --last"), "call.start");
    lab_expect("1\n", "postern sessions --json | wc -l");
    assert_status(lab_sh("rm -r ~/.local/state/postern/sessions/*-admin && postern audit verify"), 1);
}
