/* The `git` rules and identity grants, and how such an ask is put to a person. */
#include "policy/identity.h"
#include "state/ask_view.h"
#include "tests/policy/helpers.h"

#define PUSH(remote, refs) "{'use': 'push', 'remote': '" remote "', 'refs': [" refs "]}"
#define REF(name, change) "{'name': 'refs/" name "', 'change': '" change "'}"
#define FETCH(remote) "{'use': 'fetch', 'remote': '" remote "'}"

static const char *quoted(const char *text)
{
    char *copy = keep(text_copy(text));

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

/* Returns the text that its grants are for, or NULL if it is refused. */
static const char *read_use(const char *text, cJSON **ret)
{
    scoped_json asked = cJSON_Parse(quoted(text));
    char *subject = NULL;

    cr_assert(asked, "%s", text);
    (void)identity_read(asked, ret, &subject, &(struct error){0});
    keep(*ret);
    return keep(subject);
}

static const char *judge(const struct policy *policy, const struct grants *grants, const char *text)
{
    cJSON *identity;
    const char *subject = read_use(text, &identity);

    return subject ? summary_of(decide_identity(policy, grants, identity, subject)) : "malformed";
}

Test(identity, rules_allow_their_remotes_and_branches_and_the_rest_is_asked)
{
    static const char *const cases[][2] = {
        {FETCH("a.test/lib/x/y"), "allow rule"},
        {FETCH("a.test/team/app"), "allow rule"},
        {FETCH("a.test/library"), "ask default"},
        {FETCH("a.test/lib/../secret"), "ask default"},
        {FETCH("a.test/lib/%2e%2e/secret"), "ask default"},
        {"{'use': 'push', 'remote': 'a.test/lib/x'}", "allow rule"},
        {"{'use': 'push', 'remote': 'a.test/lib/x', 'upload': true}", "ask default"},
        {"{'use': 'push', 'remote': 'a.test/team/app', 'upload': true}", "allow rule"},
        {PUSH("a.test/lib/x", REF("heads/agent/a", "created")), "ask default"},
        {PUSH("a.test/team/app", REF("heads/agent/a/b", "updated") "," REF("tags/v1", "created")),
         "allow rule"},
        {PUSH("a.test/team/app", REF("heads/agent/a", "updated") "," REF("heads/main", "updated")),
         "ask default"},
        {PUSH("a.test/team/app", REF("tags/agent/a", "created")), "ask default"},
        {PUSH("a.test/team/app", REF("heads/agent/a", "forced")), "ask default"},
        {PUSH("a.test/team/app", REF("heads/agent/a", "deleted")), "ask default"},
        {PUSH("a.test/me/own", REF("heads/main", "forced") "," REF("tags/v1", "deleted")), "allow rule"},
        {"{'use': 'login', 'remote': 'a.test/lib/x'}", "ask default"},
        {"{'use': 'sign'}", "deny rule"},
        {PUSH("a.test/me/own", REF("heads/main", "moved")), "malformed"},
        {PUSH("a.test/me/own", "1"), "malformed"},
        {"{'use': 'fetch', 'remote': 'a.test/lib/x', 'refs': []}", "malformed"},
        {"{'use': 'fetch'}", "malformed"},
        {"{'use': 'shell', 'remote': 'a.test'}", "malformed"},
    };
    const struct policy *policy = policy_of(quoted(
        "{'git': {'fetch': ['A.test/lib/**'], 'sign': 'deny', 'push': [{'remote': 'a.test/me/own.git/', 'force': true},"
        "         {'remote': 'a.test/team/*', 'branches': ['agent/**', 'refs/tags/v*']}]}}"));

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        cr_expect_str_eq(judge(policy, &(struct grants){0}, cases[i][0]), cases[i][1], "%s", cases[i][0]);
}

Test(identity, a_grant_is_for_its_branches_and_never_for_more_force)
{
    const struct policy *policy = policy_of("{}");
    scoped_grants grants = {0};
    cJSON *identity;

    add_grant(&grants, GRANT_IDENTITY, true,
              read_use(PUSH("a.test/app", REF("heads/fix", "created")), &identity));
    cr_expect_str_eq(judge(policy, &grants, PUSH("a.test/app", REF("heads/fix", "updated"))), "allow grant");
    cr_expect_str_eq(judge(policy, &grants, FETCH("a.test/app")), "allow grant");
    cr_expect_str_eq(judge(policy, &grants, FETCH("a.test/ap")), "ask default");
    cr_expect_str_eq(judge(policy, &grants, PUSH("a.test/app", REF("heads/fix", "forced"))), "ask default");
    cr_expect_str_eq(judge(policy, &grants, PUSH("a.test/app", REF("heads/main", "updated"))), "ask default");
    add_grant(&grants, GRANT_IDENTITY, false, "sign");
    cr_expect_str_eq(judge(policy_of(quoted("{'git': {'sign': 'allow'}}")), &grants, "{'use': 'sign'}"),
                     "deny grant");
}

Test(identity, the_question_leads_with_force_and_deletion)
{
    cJSON *view;

    read_use(PUSH("a.test/app", REF("heads/a\\u001b[2K", "forced") "," REF("heads/b", "deleted")), &view);
    json_set_text(view, "kind", "identity");
    assert_contains(keep(view_describe(view)), "Use your identity to FORCE-push and DELETE to a.test/app?\n"
                                               "  forced    refs/heads/a\\x1b[2K\n"
                                               "  deleted   refs/heads/b\n");
}

Test(identity, an_untrusted_file_can_loosen_through_none_of_the_newer_keys)
{
    const struct draft *draft = draft_of(
        quoted(
            "{'audit': {'syslog': true}, 'credentials': [{'env': 'K', 'hosts': ['a.test'], 'programs': ['/bin/a']}]}"),
        quoted("{'git': {'fetch': ['**'], 'push': [{'remote': '**'}], 'sign': 'allow'},"
               " 'audit': {'syslog': false, 'signing_key': '/k'}, 'approvals': {'timeout_seconds': 1},"
               " 'credentials': [{'env': 'K', 'hosts': ['a.test'], 'programs': ['/**']}],"
               " 'network': {'allow': [{'host': 'a.test', 'max_upload_mb': 1}]},"
               " 'agent': {'api_key_env': 'K', 'mcp_servers': {'s': {'url': 'https://a.test/'}}}}"));
    const struct policy *policy = draft->policy;

    cr_assert_str_empty(diagnostics_text(draft, DIAGNOSTIC_FAULT));
    cr_assert(policy->git.fetch.count + policy->git.push_count == 0 && policy->git.sign == VERDICT_ASK);
    cr_assert(policy->audit.syslog && !policy->audit.signing_key && !policy->agent.api_key_env);
    cr_assert(policy->credentials[0].programs.count == 1 && policy->agent.mcp_server_count == 0);
    cr_assert(policy->network.allow.count == 0 && policy->approvals.timeout_seconds == POLICY_ASK_SECONDS);
    cr_assert_eq(draft_of(NULL, quoted("{'git': {'sign': 'deny'}}"))->policy->git.sign, VERDICT_DENY);
    assert_contains(diagnostics_text(draft_of(quoted("{'git': {'fetch': ['git@a.test:team/app']}}"), NULL),
                                     DIAGNOSTIC_FAULT),
                    "without a scheme, user or port");
}
