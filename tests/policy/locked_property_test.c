/* Whatever comes after a locked layer, nothing is allowed that the locked layer alone would not allow. */
#include "policy/command.h"
#include "policy/identity.h"
#include "tests/policy/helpers.h"

enum {
    ROUNDS = 1500,
    LATER_LAYERS = 6,
};

#define ONE_OF(...) \
    ((const char *const[]){__VA_ARGS__})[pick(ARRAY_COUNT(((const char *const[]){__VA_ARGS__})))]
#define PATTERN \
    ONE_OF("a.test", "b.a.test", "*.a.test", "**.a.test", "*", "*:*", "a.test:80", "a.test:443", "10.0.0.1", \
           "10.0.0.0/8", "192.0.2.1", "169.254.169.254")
#define VERDICT ONE_OF("allow", "ask", "deny")

static const char *const hosts[] = {"a.test",   "b.a.test",  "c.test",
                                    "10.0.0.1", "192.0.2.1", "169.254.169.254"};
static const char *const programs[] = {"/bin/one", "/bin/two", PROGRAM_UNKNOWN};
static const char *const scripts[] = {"git push", "git status", "p=push; git $p"};
static const char *const uses[] = {
    "{\"use\":\"sign\"}",
    "{\"use\":\"fetch\",\"remote\":\"a.test/team/app\"}",
    "{\"use\":\"login\",\"remote\":\"a.test\"}",
    "{\"use\":\"push\",\"remote\":\"a.test/team/app\"}",
    "{\"use\":\"push\",\"remote\":\"a.test/team/app\",\"refs\":[{\"name\":\"refs/heads/main\",\"change\":\"updated\"}]}",
    "{\"use\":\"push\",\"remote\":\"a.test/other\",\"refs\":[{\"name\":\"refs/heads/a/b\",\"change\":\"forced\"}]}",
};
static unsigned short seed[3] = {2026, 12, 30};

static size_t pick(size_t count)
{
    return (size_t)nrand48(seed) % count;
}

static char *random_rule(bool allow)
{
    return text_format("{'host': '%s'%s%s%s}", PATTERN, allow ? ONE_OF("", "", ", 'private': true") : "",
                       ONE_OF("", "", "", ", 'methods': ['GET']", ", 'paths': ['/v1/**']"),
                       ONE_OF("", "", "", ", 'programs': ['/bin/one']"));
}

static char *with_quotes(char *text)
{
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

static char *random_system(void)
{
    scoped_text first = random_rule(true);
    scoped_text second = random_rule(true);
    scoped_text deny = pick(2) ? random_rule(false) : text_copy("");

    return with_quotes(text_format(
        "{'locked': ['network', 'files', 'env', 'commands', 'limits', 'approvals', 'credentials', 'agent', 'git', 'audit'],"
        " 'network': {'default': '%s', 'allow': [%s, %s], 'deny': [%s]},"
        " 'commands': [{'prefix': ['git', 'push'], 'decision': '%s'}], 'limits': {'processes': 100, 'memory_mb': 100},"
        " 'git': {'sign': '%s', 'fetch': [%s], 'push': [%s]}, 'audit': {'syslog': true}}",
        ONE_OF("ask", "deny", "deny", "report"), first, second, deny, VERDICT, VERDICT,
        ONE_OF("", "'a.test/team/*'"), ONE_OF("", "{'remote': 'a.test/**', 'branches': ['a/*']}")));
}

static char *random_layer(void)
{
    const bool allow = pick(3);
    scoped_text rule = random_rule(allow);

    switch (pick(6)) {
    case 0:
        return with_quotes(text_format(
            "{'network': {'default': '%s'}, 'git': {'sign': '%s'}, 'commands': [{'prefix': ['git'], 'decision': '%s'}]}",
            ONE_OF("ask", "deny", "report"), VERDICT, VERDICT));
    case 1:
        return with_quotes(text_copy(ONE_OF(
            "{'git': {'fetch': ['**'], 'push': [{'remote': '**', 'force': true}]}}",
            "{'files': {'read': ['/a'], 'write': ['/b'], 'unhide': ['*'], 'unprotect': ['*']}}",
            "{'env': {'pass': ['A'], 'set': {'B': 'b'}}, 'credentials': [{'env': 'C', 'hosts': ['*']}]}",
            "{'network': {'host_ports': [1], 'publish': [2], 'upstream_proxy': 'http://p.test'}}",
            "{'limits': {'processes': 101, 'memory_mb': 99}, 'approvals': {'timeout_seconds': 121}}",
            "{'approvals': {'hooks': [{'command': ['h']}], 'guardian': {'model': 'm'}}}",
            "{'agent': {'base_url': 'http://m.test', 'api_key_env': 'K', 'mcp_servers': {'s': {'command': ['s']}}}}",
            "{'audit': {'syslog': false, 'signing_key': '/k'}}", "{'locked': []}")));
    default:
        return with_quotes(text_format("{'network': {'%s': [%s]}}", allow ? "allow" : "deny", rule));
    }
}

static void add_saved(struct grants *grants, enum grant_kind kind, const char *subject)
{
    const struct grant_spec spec = {kind, GRANT_EVERYWHERE, pick(4), pick(2), subject};
    struct grant *grant;

    cr_assert_eq(grant_new(&spec, &grant, &(struct error){0}), 0);
    grants_add(grants, grant);
}

static enum verdict stricter(enum verdict a, enum verdict b)
{
    return a > b ? a : b;
}

/* Appends the verdict on every question that these tests know. */
static void decide_all(const struct policy *policy, const struct grants *grants, struct buffer *into)
{
    static struct host parsed[ARRAY_COUNT(hosts)];

    for (size_t i = 0; i < ARRAY_COUNT(hosts); i++)
        parsed[i] = parsed[i].text[0] ? parsed[i] : host_of(hosts[i]);
    for (size_t i = 0; i < ARRAY_COUNT(hosts) * ARRAY_COUNT(programs) * 2; i++) {
        const struct host *host = &parsed[i % ARRAY_COUNT(hosts)];
        const char *program = programs[i / ARRAY_COUNT(hosts) % ARRAY_COUNT(programs)];
        const uint16_t port = i < ARRAY_COUNT(hosts) * ARRAY_COUNT(programs) ? 443 : 80;
        const enum verdict named = decide_host_for(policy, grants, host, port, program).verdict;

        for (const struct host *found = parsed; found < parsed + ARRAY_COUNT(hosts); found++) {
            if (!found->is_address || (host->is_address && found != host))
                continue;

            const enum verdict reached = stricter(
                named, decide_address(policy, grants, host, port, program, &found->address, false).verdict);

            for (int k = 0; k < 4; k++)
                buffer_append(
                    into,
                    &(char){(char)('0' + stricter(reached,
                                                  decide_request(policy, host, port, program,
                                                                 k & 1 ? "GET" : "PUT", k & 2 ? "/v1/a" : "/")
                                                      .verdict))},
                    1);
        }
    }
    for (size_t i = 0; i < ARRAY_COUNT(scripts); i++) {
        scoped_json rules = command_rules_to_json(policy);

        buffer_printf(into, "%d",
                      decide_command(policy, grants, scripts[i], script_match(rules, scripts[i])).verdict);
    }
    for (size_t i = 0; i < ARRAY_COUNT(uses); i++) {
        scoped_json asked = cJSON_Parse(uses[i]);
        scoped_json identity = NULL;
        scoped_text subject = NULL;

        (void)identity_read(asked, &identity, &subject, &(struct error){0});
        buffer_printf(into, "%d", decide_identity(policy, grants, identity, subject).verdict);
    }
}

static bool gives_nothing_more(const struct policy *policy)
{
    const size_t given = policy->files.read.count + policy->files.write.count + policy->files.unhide.count +
                         policy->files.unprotect.count + policy->env.pass.count + policy->env.set.count +
                         policy->credential_count + policy->network.host_ports.count +
                         policy->network.publish.count + policy->agent.mcp_server_count;

    for (size_t i = 0; i < policy->approvals.hook_count; i++)
        if (policy->approvals.hooks[i].is_system)
            return false;
    return given == 0 && text_equal(policy->network.upstream_proxy, "") && policy->limits.processes <= 100 &&
           policy->limits.memory_mb <= 100 && policy->approvals.timeout_seconds <= POLICY_ASK_SECONDS &&
           !policy->approvals.guardian.model && !policy->agent.base_url && !policy->agent.api_key_env &&
           policy->audit.syslog && !policy->audit.signing_key;
}

static void add_random_grants(struct grants *grants)
{
    for (int i = 0; i < 2; i++)
        add_saved(grants, GRANT_NETWORK, PATTERN);
    add_saved(grants, GRANT_COMMAND, scripts[pick(ARRAY_COUNT(scripts))]);
    add_saved(
        grants, GRANT_IDENTITY,
        ONE_OF("sign", "fetch a.test/team/app", "login a.test ''", "push a.test/team/app refs/heads/main"));
}

/* Returns whether the later inputs have loosened anything. They are kept even after a fault. */
static bool is_loosened(const char *system, const struct strings *layers, const struct grants *grants,
                        bool locks)
{
    const struct layer first = {"system", true, "/", "/", true};
    scoped_buffer alone = {0}, merged = {0};
    scoped_draft draft = {0};
    bool loosened = false;

    draft_init(&draft);
    draft_add_text(&draft, &first, system, strlen(system));
    cr_assert_eq(draft.diagnostics.count, 0, "%s", system);
    if (!locks) {
        strings_free(&draft.policy->locked);
        draft.policy->locked = (struct strings){0};
    }
    decide_all(draft.policy, &(struct grants){0}, &alone);
    for (size_t i = 0; i < layers->count; i++)
        draft_add_text(&draft, &(struct layer){"later", i != 1, "/", "/"}, layers->items[i],
                       strlen(layers->items[i]));
    decide_all(draft.policy, grants, &merged);
    for (size_t i = 0; i < alone.length; i++)
        loosened |= merged.data[i] < alone.data[i];
    return loosened || !gives_nothing_more(draft.policy);
}

Test(locked_property, no_later_input_allows_what_the_locked_layer_refuses)
{
    int loosened_without_locks = 0;

    for (int round = 0; round < ROUNDS; round++) {
        scoped_text system = random_system();
        scoped_strings layers = {0};
        scoped_grants grants = {0};

        for (int i = 0; i < LATER_LAYERS; i++)
            strings_add_owned(&layers, random_layer());
        add_random_grants(&grants);
        if (is_loosened(system, &layers, &grants, true))
            cr_assert_fail("%s\n%s", system, strings_join(&layers, "\n"));
        loosened_without_locks += is_loosened(system, &layers, &grants, false);
    }
    cr_assert_gt(loosened_without_locks, ROUNDS / 2);
}
