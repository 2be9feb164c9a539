#include "common/file.h"
#include "policy/describe.h"
#include "tests/policy/helpers.h"

static const char *faults_of(const char *text)
{
    return diagnostics_text(draft_of(text, NULL), DIAGNOSTIC_FAULT);
}

static const char *warnings_of(const char *text)
{
    return diagnostics_text(draft_of(text, NULL), DIAGNOSTIC_WARNING);
}

static const char *sample(void)
{
    scoped_text path = text_format("%s/tests/samples/policy-1.json", getenv("POSTERN_TEST_SOURCE"));
    struct buffer text = {0};
    struct error err;

    cr_assert_eq(file_read(AT_FDCWD, path, POLICY_BYTES_MAX, &text, &err), 0, "%s", err.text);
    return keep(buffer_take(&text));
}

Test(file, every_key_of_the_sample_arrives)
{
    const struct draft *draft = draft_of(sample(), NULL);
    const struct policy *policy = draft->policy;

    cr_assert_eq(draft->diagnostics.count, 0);
    cr_assert(policy->network.unlisted == DEFAULT_DENY && policy->network.allow.count == 5);
    cr_assert_str_eq(keep(network_rule_origin(policy->network.allow.items[3])), "user:8");
    cr_assert_str_eq(policy->network.deny.items[0]->reason, "no telemetry");
    cr_assert(policy->network.host_ports.items[0] == 5432 && policy->network.publish.items[0] == 3000);
    cr_assert_str_eq(policy->network.upstream_proxy, "http://proxy.corp.example:3128");
    cr_assert_str_eq(policy->files.read.items[0], "/home/me/datasets");
    cr_assert_str_eq(policy->files.write.items[0], "/src/output");
    cr_assert_str_eq(policy->files.hide.items[0], "secrets/**");
    cr_assert_str_eq(policy->files.protect.items[0], "Makefile");
    cr_assert_str_eq(policy->files.unhide.items[0], ".env.test");
    cr_assert_str_eq(policy->files.unprotect.items[0], ".git/config");
    cr_assert(text_equal(policy->env.pass.items[0], "CI") && text_equal(policy->env.set.items[0], "TZ=UTC"));
    cr_assert(policy->commands[0].verdict == VERDICT_ASK && text_equal(policy->commands[0].text, "git push"));
    cr_assert_arr_eq(&policy->limits, (&(struct policy_limits){600, 2048, 8192, 4096}),
                     sizeof policy->limits);
    cr_assert(policy->approvals.timeout_seconds == 90 && policy->approvals.hooks[0].timeout_seconds == 5);
    cr_assert_str_eq(policy->approvals.guardian.model, "judge");
    cr_assert_str_eq(policy->credentials[0].env, "API_TOKEN");
    cr_assert(text_equal(policy->agent.model, "large") && text_equal(policy->agent.fallback_model, "small"));
    cr_assert_eq(policy->agent.context_tokens, 200000);
    cr_assert_str_eq(policy->agent.mcp_servers[0].command.items[1], "--stdio");
}

Test(file, reads_as_people_save_it)
{
    static const char *const texts[] = {
        "\xef\xbb\xbf{\r\n\"network\": {\r\n\"allow\": [\"a.com\"]}}\r\n",
        "// \"one\r{\"network\": { // two\r\"allow\": [\"a.com\"]}} // caf\xe9",
        "/* one\n*/ {\"network\": {\n\"allow\": [/**/\"A.com.\", /* ] */ ],},}",
        "\n\n{\"$schema\":\"https://example.com/*,]\\\"\",\"network\":{\"default\":\" Ask \",\"allow\":[\" a.com\"]}}",
    };

    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        const struct policy *policy = policy_of(texts[i]);

        cr_assert_eq(policy->network.allow.count, 1);
        cr_assert_str_eq(policy->network.allow.items[0]->text, "a.com");
        cr_assert_eq(policy->network.allow.items[0]->line, 3);
    }
}

Test(file, a_fault_names_its_place_and_cure)
{
    static const char *const rows[][2] = {
        {"{\"netwrok\": {}}", "user:1:2: unknown key \"netwrok\"; did you mean \"network\"?"},
        {"{\"network\": {\n  \"Allow\": []}}",
         "user:2:3: network: unknown key \"Allow\"; did you mean \"allow\"?"},
        {"{\"allow\": []}", "it belongs inside \"network\""},
        {"{\"env\": {\"zzzzzz\": 1}}", "the keys here are pass, set"},
        {"{\"network\": {\"deny\": [], \"deny\": []}}", "user:1:26: network: the key \"deny\" is repeated"},
        {"{\"env\": {\"set\": {\"A\": \"1\", \"A\": \"2\"}}}", "the key \"A\" is repeated"},
        {"{\"network\": {\"allow\": \"a.com\"}}", "network.allow: must be a list"},
        {"{\"network\": {\"allow\": [\"é.com\", 7]}}", "user:1:33: network.allow: must be text"},
        {"{\"network\": {\"allow\": [\"https://a.com/\"]}}", "a URL, not a host; write \"a.com\""},
        {"{\"network\": {\"allow\": [{\"private\": true}]}}", "the key \"host\" is missing"},
        {"{\"network\": {\"allow\": [{\"host\": \"a\", \"methods\": []}]}}", "leave the key out"},
        {"{\"network\": {\"allow\": [{\"host\": \"a\", \"paths\": [\"v1\"]}]}}", "starts with a slash"},
        {"{\"network\": {\"deny\": [{\"host\": \"a\", \"private\": true}]}}", "unknown key \"private\""},
        {"{\"network\": {\"default\": \"allow\"}}", "must be \"report\", \"ask\" or \"deny\""},
        {"{\"network\": {\"host_ports\": [\"80\"]}}", "from 1 to 65535, without quotes"},
        {"{\"network\": {\"host_ports\": [80], \"publish\": [80]}}", "would lead to itself"},
        {"{\"network\": {\"upstream_proxy\": \"socks5://a\"}}", "starts with http://"},
        {"{\"limits\": {\"seconds\": 1.5}}", "must be a whole number"},
        {"{\"files\": {\"hide\": [\"/etc\"]}}", "relative to it"},
        {"{\"files\": {\"read\": [\"$HOME/a\"]}}", "only ~/ is expanded"},
        {"{\"commands\": [{\"prefix\": [\"git push\"], \"decision\": \"deny\"}]}", "[\"git\", \"push\"]"},
        {"{\"approvals\": {\"guardian\": {\"provider\": \"chat\"}}}", "\"model\" is missing"},
        {"{\"files\": {\"hide\": [\"secrets \"]}}", "ends with a space"},
        {"{\"files\": {\"hide\": [\"!keep\"]}}", "under unhide"},
        {"{\"commands\": [{\"prefix\": [\"git\", \"push \"], \"decision\": \"deny\"}]}", "ends with a space"},
        {"{\"version\": 2}", "newer Postern"},
        {"{\"network\": null}", "must be an object"},
        {"{\n\"version\": 1\n\"env\": {}}", "user:3:1: not valid JSON; look for a missing comma"},
        {"{\"network\": {", "closing bracket"},
        {"{\"network\": {\"allow\": [,]}}", "not valid JSON"},
        {"{\"version\" 1}", "user:1:12: not valid JSON"},
        {"{\"version\": 1x}", "user:1:13: not valid JSON"},
        {"{\"env\": {\"pass\": [\"A\"}}", "user:1:22: not valid JSON"},
        {"{version: 1}", "straight double quotes"},
        {"{\"version", "closing bracket or quote"},
        {"{\n# note\n}", "user:2:1: not valid JSON; a comment starts with //"},
        {"[]", "must be an object"},
        {"{} {}", "after the end"},
        {"{}\n/* x", "user:2:1: this comment is never closed"},
        {"\xff\xfe{", "save the file as UTF-8"},
        {"{\"network\": {\"allow\": [\"a.com\\u0000.b.com\"]}}", "NUL"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++)
        assert_contains(faults_of(rows[i][0]), rows[i][1]);
}

Test(file, every_fault_is_reported)
{
    const struct draft *draft =
        draft_of("{\"a\": 1, \"network\": {\"allow\": [1, \"\"]}}", "{\"env\": {\"pass\": 1}}");

    cr_assert_eq(draft->diagnostics.totals[DIAGNOSTIC_FAULT], 4);
}

Test(file, warns_of_rules_that_can_never_match)
{
    const char *wide = "{\"network\": {\"allow\": [\"*\", \"**.com\", \"0.0.0.0/0\", \"*.example.com\"]}}";

    assert_contains(warnings_of("{\"network\": {\"allow\": [\"a.example.com\"], \"deny\": [\"*\"]}}"),
                    "allow \"a.example.com\" can never match, as deny \"*\" (user:1)");
    assert_contains(warnings_of("{\"network\": {\"allow\": [\"localhost:5432\"]}}"), "--host-port 5432");
    assert_contains(warnings_of("{\"network\": {\"allow\": [\"10.0.0.1\"]}}"), "marked private");
    assert_contains(warnings_of("{\"commands\": [{\"prefix\": [\"git\", \"log\"], \"decision\": \"allow\"},"
                                "{\"prefix\": [\"git\"], \"decision\": \"deny\"}]}"),
                    "allow \"git log\" can never match");
    cr_assert_str_empty(
        warnings_of("{\"network\": {\"allow\": [\"**.a.com\"], \"deny\": [\"*.a.com\", \"*:80\"]}}"));
    cr_assert_str_empty(warnings_of(wide));
    cr_assert_eq(draft_of(wide, NULL)->diagnostics.totals[DIAGNOSTIC_ADVICE], 3);
}

Test(file, an_untrusted_layer_only_tightens)
{
    const struct draft *draft = draft_of("{\"limits\": {\"seconds\": 60}}", sample());
    const struct policy *policy = draft->policy;

    cr_assert(policy->network.unlisted == DEFAULT_DENY && policy->network.deny.count == 2);
    cr_assert(policy->files.hide.count == 1 && policy->files.protect.count == 1 &&
              policy->command_count == 1);
    cr_assert_arr_eq(&policy->limits, (&(struct policy_limits){60, 2048, 8192, 4096}), sizeof policy->limits);
    cr_assert_eq(policy->network.allow.count + policy->network.host_ports.count +
                     policy->network.publish.count + policy->files.read.count + policy->files.write.count +
                     policy->files.unhide.count + policy->files.unprotect.count + policy->env.pass.count +
                     policy->env.set.count + policy->approvals.hook_count + policy->credential_count +
                     policy->agent.mcp_server_count + policy->agent.context_tokens,
                 0);
    cr_assert(!policy->network.upstream_proxy && !policy->approvals.guardian.model &&
              !policy->approvals.guardian.provider && !policy->approvals.guardian.base_url &&
              !policy->agent.base_url && !policy->agent.provider && !policy->agent.model &&
              !policy->agent.fallback_model);
    cr_assert_eq(policy->approvals.timeout_seconds, POLICY_ASK_SECONDS);
    assert_contains(diagnostics_text(draft, DIAGNOSTIC_WARNING),
                    "ignored: network.allow, network.host_ports");
    cr_assert_eq(draft->ignored->network.allow.count, 5);

    policy =
        draft_of(NULL, "{\"network\": {\"default\": \"report\"}, \"limits\": {\"processes\": 4097}}")->policy;
    cr_assert(policy->network.unlisted == DEFAULT_ASK && policy->limits.processes == 0);
    cr_assert_eq(draft_of(NULL, "{\"network\": {\"allow\": [], \"default\": \"ask\"}}")->diagnostics.count,
                 0);
}

Test(file, many_rules_are_all_found)
{
    scoped_buffer text = {0};

    buffer_add(&text, "{\"network\": {\"allow\": [\n");
    for (int i = 0; i < 100000; i++)
        buffer_printf(&text, "\"h%d.example.com\",\n", i);
    buffer_add(&text, "]}}");

    const struct policy *policy = policy_of(text.data);
    const struct host last = host_of("h99999.example.com");

    cr_assert_eq(decide_host(policy, NULL, &last, 443).line, 100001);
    cr_assert_str_eq(decide(policy, NULL, "h100000.example.com"), "ask default");
}

Test(file, only_a_rule_that_could_decide_nothing_is_dropped)
{
    const struct draft *draft = draft_of(
        "{\"network\": {\"deny\": [\"a.test\", \"A.test.\", \"a.test:80\"], \"allow\": [\"10.0.0.1\", \"10.0.0.1\","
        "{\"host\": \"10.0.0.1\", \"private\": true}, {\"host\": \"b.test\", \"methods\": [\"GET\"]},"
        "{\"host\": \"b.test\", \"methods\": [\"PUT\"]}]}}",
        "{\"network\": {\"deny\": [\"a.test\"]}}");
    const struct host host = host_of("b.test");

    cr_assert(draft->policy->network.deny.count == 3 && draft->policy->network.allow.count == 4);
    cr_assert_str_eq(summary_of(decide_request(draft->policy, &host, 443, PROGRAM_OTHER, "PUT", "/")),
                     "allow rule");
    cr_assert_str_eq(decide(draft->policy, NULL, "10.0.0.1"), "allow rule");
    cr_assert_str_eq(decide_host(draft->policy, NULL, &host, 443).reason, "allowed by a rule from user");
}

Test(file, other_lists_have_a_limit)
{
    for (int count = POLICY_ENTRIES_MAX; count <= POLICY_ENTRIES_MAX + 1; count++) {
        scoped_buffer text = {0};

        buffer_add(&text, "{\"env\": {\"set\": {\"A\": \"\"}}, \"files\": {\"hide\": [");
        for (int i = 1; i < count; i++)
            buffer_add(&text, "\"a\",");
        buffer_add(&text, "]}}");
        if (count == POLICY_ENTRIES_MAX)
            cr_assert_str_empty(faults_of(text.data));
        else
            assert_contains(faults_of(text.data), "files.hide: past the limit of 100,000");
    }
}

Test(file, a_key_does_not_follow_a_later_layer_to_another_endpoint)
{
    static const char first[] = "{\"agent\": {\"base_url\": \"https://a.test/\", \"api_key_env\": \"A\"}}";
    static const char *const cases[][2] = {
        {"{\"agent\": {\"model\": \"m\"}}", "A"},
        {"{\"agent\": {\"base_url\": \"https://a.test/v1\"}}", "A"},
        {"{\"agent\": {\"base_url\": \"https://b.test/v1\"}}", NULL},
        {"{\"agent\": {\"api_key_env\": \"B\", \"base_url\": \"https://b.test/v1\"}}", "B"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        cr_expect(text_equal(draft_under(first, cases[i][0], NULL)->policy->agent.api_key_env, cases[i][1]),
                  "%s", cases[i][0]);
}
