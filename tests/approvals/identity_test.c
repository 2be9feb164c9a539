/* Who can answer an ask to use an identity, and for how long. Signing stands for every use. */
#include "tests/approvals/scene.h"

#define COMMIT "git commit -q --allow-empty -m "

static void enter(void)
{
    lab_enter();
    lab_must("mkdir ~/.ssh && ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key && printf '"
             "[user]\\nname = a\\nemail = a@example.com\\nsigningKey = ~/.ssh/key\\n"
             "[gpg]\\nformat = ssh\\n[commit]\\ngpgSign = true\\n' >~/.gitconfig");
}

TestSuite(identity, .init = enter, .fini = lab_leave);

Test(identity, once_is_for_one_signature_and_session_for_the_rest)
{
    struct process *run =
        lab_start("postern run --ask queue -- sh -c '" COMMIT "one && " COMMIT "two && " COMMIT "three'");

    for (int i = 0; i < 2; i++) {
        const cJSON *ask = wait_for_asks(1);

        assert_field(ask, "kind", "identity");
        assert_contains(json_text(ask, "subject"), i ? "two" : "one");
        lab_must("postern approvals allow %s --scope %s", json_text(ask, "ask"), i ? "session" : "once");
    }
    assert_ends_well(run);
    cr_assert_eq(audit_count("ask.open"), 2);
    assert_field(cJSON_GetArrayItem(lab_audit("identity.decision"), 1), "by", "user");
    assert_field(cJSON_GetArrayItem(lab_audit("identity.decision"), 2), "by", "grant");
    assert_asks_closed();
}

Test(identity, a_hook_answers_and_reads_no_secret)
{
    set_hook("cat >$LAB/heard; " SAYS("allow"));
    lab_must("postern run -- sh -c 'API_TOKEN=marker " COMMIT "one'");
    assert_field(json_lines(lab_read(lab_path("heard")))->child, "use", "sign");
    assert_lacks(lab_read(lab_path("heard")), "marker");
    assert_field(lab_audit_one("identity.decision"), "by", "hook");
}

Test(identity, the_guardian_is_not_asked_and_nobody_to_ask_is_a_refusal_with_its_cure)
{
    set_policy(
        "{'approvals': {'guardian': {'provider': 'chat', 'model': 'm', 'base_url': 'http://127.0.0.1:9/v1'}}}");

    const struct outcome outcome = lab_sh("postern run -- " COMMIT "one");

    cr_assert_neq(outcome.status, 0);
    assert_contains(outcome.err, "no person to ask");
    assert_contains(outcome.err, "git.sign");
    cr_assert_eq(audit_count("ask.open") + audit_count("review"), 0);
    assert_field(lab_audit_one("identity.decision"), "decision", "deny");
}

Test(identity, the_prompt_shows_what_is_signed)
{
    terminal_start("postern run -- " COMMIT "a-title; echo status $?");
    terminal_wait_for("Type a letter");
    assert_contains(terminal_screen(), "Use your identity to sign a git object?");
    terminal_keys("y Enter");
    terminal_wait_for("status 0");
    assert_field(lab_audit_one("ask.close"), "through", "terminal");
}
