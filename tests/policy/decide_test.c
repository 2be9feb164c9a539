#include "policy/request.h"
#include "tests/policy/helpers.h"

static void expect_all(const struct policy *policy, const char *const rows[][2])
{
    for (; (*rows)[0]; rows++)
        cr_assert_str_eq(decide(policy, NULL, (*rows)[0]), (*rows)[1], "%s", (*rows)[0]);
}

static const char *resolved(const struct policy *policy, const char *name, const char *address, bool is_own)
{
    const struct host host = host_of(name), literal = host_of(address);

    return summary_of(decide_address(policy, NULL, &host, 443, PROGRAM_OTHER, &literal.address, is_own));
}

static bool permits(const struct policy *policy, const char *method, const char *target)
{
    const struct host host = host_of("api.test");
    scoped_text path = NULL;
    struct error err;

    return request_path_normalise(target, strlen(target), &path, &err) == 0 &&
           decide_request(policy, &host, 443, PROGRAM_OTHER, method, path).verdict == VERDICT_ALLOW;
}

Test(decide, patterns_and_ports)
{
    static const char *const rows[][2] = {
        {"a.com", "allow rule"},
        {"a.com:80", "allow rule"},
        {"a.com:22", "ask default"},
        {"x.a.com", "ask default"},
        {"xa.com", "ask default"},
        {"b.com", "ask default"},
        {"x.y.b.com", "allow rule"},
        {"xb.com", "ask default"},
        {"c.com:9", "allow rule"},
        {"no.c.com:9", "deny rule"},
        {"192.0.2.9", "allow rule"},
        {"192.0.3.9", "ask default"},
        {"192.0.2.7", "deny rule"},
        {"64:ff9b::192.0.2.7", "deny rule"},
        {"2002:c000:209::", "ask default"},
        {0},
    };

    expect_all(
        policy_of("{\"network\": {\"allow\": [\"a.com\", \"*.b.com\", \"**.c.com:*\", \"192.0.2.0/24\"],"
                  "\"deny\": [\"no.c.com\", \"192.0.2.7\"]}}"),
        rows);
}

Test(decide, a_deny_of_one_port_leaves_the_others)
{
    static const char *const rows[][2] = {{"a.example.com:8080", "deny rule"},
                                          {"a.example.com", "allow rule"},
                                          {"b.example.com", "allow rule"},
                                          {0}};

    expect_all(policy_of("{\"network\": {\"allow\": [\"*\"], \"deny\": [\"a.example.com:8080\"]}}"), rows);
}

Test(decide, defaults)
{
    const struct host host = host_of("a.com");
    const struct decision reported =
        decide_host(policy_of("{\"network\":{\"default\":\"report\"}}"), NULL, &host, 22);

    cr_assert_str_eq(decide(policy_of("{\"network\":{\"allow\":[]}}"), NULL, "a.com"), "ask default");
    cr_assert_str_eq(decide(policy_of("{\"network\":{\"default\":\"deny\"}}"), NULL, "a.com"),
                     "deny default");
    cr_assert_str_eq(summary_of(reported), "allow default");
    cr_assert(reported.marked);
}

Test(decide, a_deny_wins_among_rules_and_grants)
{
    const struct policy *policy = policy_of("{\"network\": {\"allow\": [\"a.com\"], \"deny\": [\"b.com\"]}}");
    scoped_grants grants = {0};

    add_grant(&grants, GRANT_NETWORK, true, "*.com");
    cr_assert_str_eq(decide(policy, &grants, "b.com"), "deny rule");
    cr_assert_str_eq(decide(policy, &grants, "c.com"), "allow grant");

    const char *id = add_grant(&grants, GRANT_NETWORK, false, "A.com");

    cr_assert_str_eq(decide(policy, &grants, "a.com"), "deny grant");
    grant_free(grants_take(&grants, id));
    cr_assert_str_eq(decide(policy, &grants, "a.com"), "allow rule");
}

Test(decide, private_addresses_need_a_private_rule_or_a_person)
{
    const struct policy *policy = policy_of(
        "{\"network\": {\"default\": \"report\", \"deny\": [\"10.9.0.0/16\", \"192.0.2.7\"], \"allow\": ["
        "\"mirror.test\", {\"host\": \"mirror.test\", \"private\": true},"
        "{\"host\": \"172.16.0.0/12\", \"private\": true}, \"a.test\"]}}");
    const struct host literal = host_of("10.0.0.1");

    cr_assert_str_eq(resolved(policy, "a.test", "192.0.2.1", false), "allow system");
    cr_assert_str_eq(resolved(policy, "a.test", "192.0.2.1", true), "ask system");
    cr_assert_str_eq(resolved(policy, "a.test", "192.0.2.7", false), "deny rule");
    cr_assert_str_eq(resolved(policy, "a.test", "127.0.0.1", false), "ask system");
    cr_assert_str_eq(resolved(policy, "a.test", "172.16.0.1", false), "allow rule");
    cr_assert_str_eq(resolved(policy, "mirror.test", "10.0.0.1", false), "allow rule");
    cr_assert_str_eq(resolved(policy, "mirror.test", "10.9.0.1", false), "deny rule");
    cr_assert(decide_host(policy, NULL, &literal, 443).needs_person);
    policy = policy_of("{\"network\": {\"default\": \"deny\", \"allow\": [\"*\"]}}");
    cr_assert_str_eq(resolved(policy, "a.test", "10.0.0.1", false), "deny system");
    cr_assert_str_eq(decide(policy, NULL, "10.0.0.1"), "deny system");
}

Test(decide, metadata_needs_a_rule_for_the_very_address)
{
    const struct policy *wide = policy_of("{\"network\": {\"allow\": [{\"host\": \"*:*\", \"private\": true},"
                                          "{\"host\": \"169.254.0.0/16\", \"private\": true}]}}");
    const struct policy *exact = policy_of("{\"network\": {\"allow\": [\"169.254.169.254\"]}}");

    cr_assert_str_eq(decide(wide, NULL, "169.254.169.254"), "deny system");
    cr_assert_str_eq(decide(wide, NULL, "fe80::1"), "deny system");
    cr_assert_str_eq(decide(wide, NULL, "224.0.0.1"), "deny system");
    cr_assert_str_eq(resolved(wide, "a.test", "64:ff9b::a9fe:a9fe", false), "deny system");
    cr_assert_str_eq(decide(exact, NULL, "169.254.169.254"), "allow rule");
    cr_assert_str_eq(decide(exact, NULL, "169.254.169.254:22"), "deny system");
}

Test(decide, paths_are_normalised)
{
    static const char *const rows[][2] = {
        {"/a/./b/../c?x=/../y", "/a/c"},
        {"//a///b/", "/a/b/"},
        {"/%7e%41%2e%2E/", "/~A../"},
        {"/a/%2e%2e/b", "/b"},
        {"/../..", "/"},
        {"/a/b/..", "/a/"},
        {"/@s%2fn", "/@s%2Fn"},
        {"/é\\", "/%C3%A9%5C"},
        {"*", "*"},
        {"/%zz", NULL},
        {"/a%2", NULL},
        {"/a b", NULL},
        {"/a#b", NULL},
        {"a", NULL},
        {"", NULL},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        scoped_text path = NULL;
        struct error err;

        request_path_normalise(rows[i][0], strlen(rows[i][0]), &path, &err);
        cr_assert(text_equal(path, rows[i][1]), "%s gave %s", rows[i][0], path ? path : "nothing");
    }
}

Test(decide, a_narrow_rule_holds_under_a_broad_one)
{
    static const char *const escapes[] = {"/v2",
                                          "/v10",
                                          "/v1/../admin",
                                          "/v1/%2e%2e/admin",
                                          "/v1/..%2fadmin",
                                          "/v1/..;/admin",
                                          "/v1/..\\admin",
                                          "/v1/%252e%252e/admin",
                                          "/v1/%2525252e%2525252e/admin",
                                          "/V1/a",
                                          "/v1/a%00",
                                          "*"};
    const struct policy *policy = policy_of(
        "{\"network\": {\"allow\": [\"*\", {\"host\": \"api.test\", \"methods\": [\"get\"], \"paths\": "
        "[\"/v1/**\"]}, {\"host\": \"api.test\", \"paths\": [\"/up/*.tgz\", \"/a/**/z\"]}]}}");
    const struct host api = host_of("api.test"), other = host_of("other.test");

    cr_assert(policy_inspects(policy, &api, 443) && !policy_inspects(policy, &other, 443));
    cr_assert(permits(policy, "GET", "/v1") && permits(policy, "GET", "/v1/a/b?c") &&
              permits(policy, "GET", "/v1/@scope%2fname"));
    cr_assert(permits(policy, "PUT", "/up/a.b.tgz") && permits(policy, "PUT", "/a/z") &&
              permits(policy, "PUT", "/a/z/y/z"));
    cr_assert(!permits(policy, "POST", "/v1/a") && !permits(policy, "PUT", "/up/a/b.tgz") &&
              !permits(policy, "PUT", "/up/a%2fb.tgz") && !permits(policy, "PUT", "/a/z/y"));
    for (size_t i = 0; i < ARRAY_COUNT(escapes); i++)
        cr_assert_not(permits(policy, "GET", escapes[i]), "%s", escapes[i]);
}

Test(decide, a_narrow_deny_holds_on_any_reading)
{
    static const char *const denied[] = {"/admin",   "/admin/",    "/ADMIN/x",     "/%61dmin",
                                         "/admin;x", "/admin%2fx", "/x/..%2fadmin"};
    const struct policy *policy = policy_of("{\"network\": {\"allow\": [\"api.test\"], \"deny\": ["
                                            "{\"host\": \"api.test\", \"paths\": [\"/admin/**\"]}]}}");

    cr_assert_str_eq(decide(policy, NULL, "api.test"), "allow rule");
    cr_assert(permits(policy, "POST", "/administer"));
    for (size_t i = 0; i < ARRAY_COUNT(denied); i++)
        cr_assert_not(permits(policy, "GET", denied[i]), "%s", denied[i]);
}

Test(decide, a_credential_makes_its_hosts_inspected_but_allows_nothing)
{
    const struct policy *policy =
        policy_of("{\"credentials\": [{\"env\": \"T\", \"hosts\": [\"git.test\"]}]}");
    const struct host host = host_of("git.test");

    cr_assert(policy_inspects_any(policy) && policy_inspects(policy, &host, 443));
    cr_assert_not(policy_inspects(policy, &host, 22));
    cr_assert_not(policy_inspects_any(policy_of("{}")));
    cr_assert_str_eq(decide(policy, NULL, "git.test"), "ask default");
}
