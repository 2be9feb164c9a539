#include "policy/decide.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "policy/request.h"

static const struct grants no_grants;

/* A rule, a grant, or neither. */
struct match {
    const struct network_rule *rule;
    const struct grant *grant;
};

/* Which allows will do. */
enum need {
    NEED_ANY,
    NEED_PRIVATE,
    NEED_ONE_ADDRESS,
};

/* What the rules are searched for. */
struct query {
    const struct policy *policy;
    const struct grants *grants;
    uint16_t port;
    const char *program;
    enum need need;
};

struct request {
    const char *program, *method, *path, *loose_path;
    bool ambiguous;
};

const char *decided_by_name(enum decided_by by)
{
    static const char *const names[] = {"rule", "grant", "default", "system"};

    return names[by];
}

void decision_explain(struct decision *decision, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const int length = vsnprintf(decision->reason, sizeof decision->reason, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof decision->reason) /* Never cut inside a character. */
        decision->reason[utf8_valid_length(decision->reason, sizeof decision->reason)] = '\0';
}

struct decision decision_by_grant(const struct grant *grant)
{
    struct decision decision = {
        .verdict = grant->allow ? VERDICT_ALLOW : VERDICT_DENY,
        .by = BY_GRANT,
        .rule = grant->subject,
        .origin = grant->id,
        .grant = grant,
    };
    char when[TIMESTAMP_SIZE];

    /* A grant that was saved between sessions is in no log, so each use says whose it is. */
    timestamp_format(grant->wall_ms, when);
    decision_explain(&decision, "%s by the %s grant %s (%s, %.19sZ)%s%s", grant->allow ? "allowed" : "denied",
                     grant->scope == GRANT_SESSION ? "session's" : "saved", grant->id,
                     grant->by ? grant->by : "user", when, grant->reason ? ": " : "",
                     grant->reason ? grant->reason : "");
    return decision;
}

static struct decision by_match(struct match match, enum verdict verdict)
{
    if (!match.rule)
        return decision_by_grant(match.grant);

    struct decision decision = {.verdict = verdict,
                                .by = BY_RULE,
                                .rule = match.rule->text,
                                .origin = match.rule->file,
                                .line = match.rule->line};

    if (match.rule->reason || verdict != VERDICT_ALLOW) /* A sandbox reads a refusal, so it names no file. */
        decision_explain(&decision, "%s", match.rule->reason ? match.rule->reason : "denied by a rule");
    else
        decision_explain(&decision, "allowed by a rule from %s", match.rule->file);
    return decision;
}

static bool found(struct match match)
{
    return match.rule || match.grant;
}

static bool denies_program(const struct network_rule *rule, const char *program)
{
    return program == PROGRAM_UNKNOWN || programs_match(&rule->programs, program);
}

static bool rule_denies(void *query, const void *rule)
{
    return denies_program(rule, ((struct query *)query)->program);
}

static bool grant_denies(UNUSED void *query, const void *grant)
{
    return grant_holds(grant, false);
}

static struct match find_deny_as_spelt(struct query query, const struct host *host)
{
    struct match match = {
        .rule = pattern_index_find(&query.policy->network.deny.whole, host, query.port, rule_denies, &query)};

    if (!match.rule)
        match.grant = pattern_index_find(&query.grants->deny, host, query.port, grant_denies, NULL);
    return match;
}

/* A deny also covers IPv4 inside IPv6. An allow does not: the rest of such an address can lead elsewhere. */
static struct match find_deny(struct query query, const struct host *host)
{
    const struct match match = find_deny_as_spelt(query, host);

    if (found(match) || !host->is_address)
        return match;

    const struct address unwrapped = address_unwrap(&host->address);
    struct host inner;

    if (address_equal(&unwrapped, &host->address))
        return match;
    host_from_address(&unwrapped, &inner);
    return find_deny_as_spelt(query, &inner);
}

static bool meets(enum need need, bool is_one_address, bool private)
{
    return need == NEED_ANY || (need == NEED_PRIVATE ? private : is_one_address);
}

static bool rule_allows(void *context, const void *value)
{
    const struct query *query = context;
    const struct network_rule *rule = value;

    return meets(query->need, rule->is_one_address, rule->private) &&
           programs_match(&rule->programs, query->program);
}

/* Under a lock, a session's grant is an answer to an ask, and so counts only for what may be asked. */
static bool grant_allows(void *context, const void *value)
{
    const struct query *query = context;
    const struct grant *grant = value;
    const bool is_locked = policy_locks(query->policy, "network.allow");

    return meets(query->need, pattern_is_one_address(&grant->pattern), grant->private) &&
           grant_holds(grant, is_locked) &&
           !(is_locked &&
             (query->policy->network.unlisted == DEFAULT_DENY || query->need == NEED_ONE_ADDRESS));
}

static struct match find_allow(struct query query, const struct host *host, enum need need)
{
    const struct network_rules *rules = &query.policy->network.allow;

    query.need = need;

    struct match match = {.rule = pattern_index_find(&rules->narrow, host, query.port, rule_allows, &query)};

    if (!match.rule)
        match.rule = pattern_index_find(&rules->whole, host, query.port, rule_allows, &query);
    if (!match.rule)
        match.grant = pattern_index_find(&query.grants->allow, host, query.port, grant_allows, &query);
    return match;
}

static struct decision by_default(const struct policy *policy)
{
    static const struct decision decisions[] = {
        [DEFAULT_REPORT] = {VERDICT_ALLOW, BY_DEFAULT, .marked = true,
                            .reason = "no rule allows it, and the default is report"},
        [DEFAULT_ASK] = {VERDICT_ASK, BY_DEFAULT, .reason = "no rule allows it"},
        [DEFAULT_DENY] = {VERDICT_DENY, BY_DEFAULT, .reason = "no rule allows it, and the default is deny"},
    };
    struct decision decision = decisions[policy->network.unlisted];

    decision.origin = policy->network.unlisted_origin;
    return decision;
}

struct decision decide_host_for(const struct policy *policy, const struct grants *grants,
                                const struct host *host, uint16_t port, const char *program)
{
    const struct query query = {policy, grants ? grants : &no_grants, port, program};
    const struct match deny = find_deny(query, host);

    if (found(deny))
        return by_match(deny, VERDICT_DENY);

    const struct match allow = find_allow(query, host, NEED_ANY);

    if (!found(allow) && policy->network.unlisted == DEFAULT_DENY)
        return by_default(policy);
    if (host->is_address) {
        const struct decision judged =
            decide_address(policy, grants, host, port, program, &host->address, false);

        if (judged.verdict == VERDICT_DENY || (judged.verdict == VERDICT_ASK && !found(allow)))
            return judged;
    }
    return found(allow) ? by_match(allow, VERDICT_ALLOW) : by_default(policy);
}

static struct decision judge_private(struct query query, const struct host *host, const struct host *literal,
                                     const char *what)
{
    struct match allow = find_allow(query, host, NEED_PRIVATE);

    if (!found(allow))
        allow = find_allow(query, literal, NEED_PRIVATE);
    if (found(allow))
        return by_match(allow, VERDICT_ALLOW);

    const bool may_ask = query.policy->network.unlisted != DEFAULT_DENY;
    struct decision decision = {may_ask ? VERDICT_ASK : VERDICT_DENY, BY_SYSTEM, .needs_person = may_ask};

    decision_explain(&decision, "%s is %s address, which needs a rule marked private", literal->text, what);
    return decision;
}

struct decision decide_address(const struct policy *policy, const struct grants *grants,
                               const struct host *host, uint16_t port, const char *program,
                               const struct address *address, bool is_own)
{
    const struct query query = {policy, grants ? grants : &no_grants, port, program};
    const enum address_class class = address_classify(address);
    struct decision refusal = {VERDICT_DENY, BY_SYSTEM};
    struct host literal;

    host_from_address(address, &literal);

    struct match match = find_deny(query, &literal);

    if (found(match))
        return by_match(match, VERDICT_DENY);
    switch (class) {
    case ADDRESS_PUBLIC:
        if (!is_own)
            return (struct decision){VERDICT_ALLOW, BY_SYSTEM, .reason = "a public address"};
        return judge_private(query, host, &literal, "this machine's own");
    case ADDRESS_PRIVATE:
        return judge_private(query, host, &literal, "a private");
    case ADDRESS_LOOPBACK:
        return judge_private(query, host, &literal, "a private loopback");
    case ADDRESS_LINK_LOCAL:
    case ADDRESS_METADATA:
        match = find_allow(query, &literal, NEED_ONE_ADDRESS);
        if (found(match))
            return by_match(match, VERDICT_ALLOW);
        decision_explain(&refusal, "%s is a %s address, which needs a rule that names that very address",
                         literal.text, address_class_name(class));
        return refusal;
    case ADDRESS_UNUSABLE:
        break;
    }
    decision_explain(&refusal, "%s is a %s address", literal.text, address_class_name(class));
    return refusal;
}

static bool lists_method(const struct network_rule *rule, const char *method)
{
    for (size_t i = 0; i < rule->methods.count; i++)
        if (strcasecmp(rule->methods.items[i], method) == 0)
            return true;
    return rule->methods.count == 0;
}

static bool matches_loosely(const char *pattern, const struct request *request)
{
    scoped_text loose = request_path_loosen(pattern);

    return path_pattern_matches(loose, request->loose_path);
}

/* Servers read paths differently: an allow must hold on every reading, and a deny holds on any. */
static bool allows_request(void *context, const void *value)
{
    const struct request *request = context;
    const struct network_rule *rule = value;
    bool listed = rule->paths.count == 0;

    for (size_t i = 0; i < rule->paths.count && !listed && !request->ambiguous; i++)
        listed = path_pattern_matches(rule->paths.items[i], request->path) &&
                 matches_loosely(rule->paths.items[i], request);
    return listed && lists_method(rule, request->method) && programs_match(&rule->programs, request->program);
}

static bool denies_request(void *context, const void *value)
{
    const struct request *request = context;
    const struct network_rule *rule = value;
    bool listed = rule->paths.count == 0 || request->ambiguous;

    for (size_t i = 0; i < rule->paths.count && !listed; i++)
        listed = path_pattern_matches(rule->paths.items[i], request->path) ||
                 matches_loosely(rule->paths.items[i], request);
    return listed && lists_method(rule, request->method) && denies_program(rule, request->program);
}

static struct decision refuse_request(const struct network_rule *rule)
{
    struct decision decision = by_match((struct match){.rule = rule}, VERDICT_DENY);
    scoped_text limits = network_rule_limits(rule);

    decision_explain(&decision, "the rule for this host allows only %s", limits);
    return decision;
}

struct decision decide_request(const struct policy *policy, const struct host *host, uint16_t port,
                               const char *program, const char *method, const char *path)
{
    scoped_text loose_path = request_path_loosen(path);
    struct request request = {program, method, path, loose_path, request_path_is_ambiguous(path)};
    const struct network_rule *rule =
        pattern_index_find(&policy->network.deny.narrow, host, port, denies_request, &request);

    if (rule)
        return by_match((struct match){.rule = rule}, VERDICT_DENY);
    rule = pattern_index_find(&policy->network.allow.narrow, host, port, allows_request, &request);
    if (rule)
        return by_match((struct match){.rule = rule}, VERDICT_ALLOW);
    rule = pattern_index_find(&policy->network.allow.narrow, host, port, NULL, NULL);
    if (rule)
        return refuse_request(rule);
    return (struct decision){VERDICT_ALLOW, BY_DEFAULT, .reason = "no rule limits this request"};
}
