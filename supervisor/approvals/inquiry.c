#include "supervisor/approvals/inquiry.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/digest.h"
#include "policy/command.h"
#include "supervisor/policy/live.h"

enum {
    HOOK_OBJECT_VERSION = 1
};

static struct live_policy *policy_of(const struct inquiry *inquiry)
{
    return inquiry->environment->session->policy;
}

struct inquiry inquiry_for_network(const struct network_request *request)
{
    return (struct inquiry){
        .kind = GRANT_NETWORK,
        .environment = request->environment,
        .call = request->call,
        .host = *request->host,
        .port = request->port,
        .has_address = request->address != NULL,
        .address_is_own = request->address_is_own,
        .address = request->address ? *request->address : request->host->address,
    };
}

struct inquiry inquiry_for_command(struct call *call, const char *script)
{
    return (struct inquiry){
        .kind = GRANT_COMMAND, .environment = call->environment, .call = call, .text = text_copy(script)};
}

static void set_permissions(const struct inquiry *inquiry, cJSON *fields)
{
    json_set_strings(fields, "hosts", &inquiry->hosts);
    json_set_strings(fields, "read", &inquiry->read);
    json_set_strings(fields, "write", &inquiry->write);
}

static int add_hosts(struct strings *into, const struct strings *hosts, struct error *err)
{
    for (size_t i = 0; hosts && i < hosts->count; i++) {
        struct pattern pattern;
        char canonical[PATTERN_SIZE];

        if (pattern_parse(hosts->items[i], PORTS_WEB, &pattern, err) < 0)
            return error_wrap(err, "hosts");
        pattern_format(&pattern, canonical);
        strings_add(into, canonical);
    }
    return 0;
}

int inquiry_for_permission(const struct permission_request *request, struct inquiry *ret, struct error *err)
{
    scoped_json asked = cJSON_CreateObject();

    *ret = (struct inquiry){.kind = GRANT_PERMISSION,
                            .environment = request->call->environment,
                            .call = request->call,
                            .reason = text_copy(request->reason)};
    if (request->read)
        strings_add_all(&ret->read, request->read);
    if (request->write)
        strings_add_all(&ret->write, request->write);

    const size_t count = ret->read.count + ret->write.count + (request->hosts ? request->hosts->count : 0);

    if (count == 0)
        return error_say(err, EINVAL, "it asks for no host and no path");
    if (count > PERMISSION_ITEMS_MAX)
        return error_say(err, EINVAL, "it asks for more than the limit of %d hosts and paths",
                         PERMISSION_ITEMS_MAX);
    if (add_hosts(&ret->hosts, request->hosts, err) < 0)
        return error_result(err);
    set_permissions(ret, asked);
    ret->text = json_print(asked);
    return 0;
}

void inquiry_free(struct inquiry *inquiry)
{
    free(inquiry->text);
    free(inquiry->reason);
    free(inquiry->diff);
    strings_free(&inquiry->hosts);
    strings_free(&inquiry->read);
    strings_free(&inquiry->write);
}

/* ---- Rules and grants */

static struct decision plain_decision(enum verdict verdict, enum decided_by by, const char *reason)
{
    struct decision decision = {.verdict = verdict, .by = by};

    answer_copy_text(decision.reason, sizeof decision.reason, reason);
    return decision;
}

/* A pattern for many hosts. A deny that covers only some of them still holds for each connection. */
static struct decision decide_wide_pattern(const struct policy *policy, const struct pattern *pattern)
{
    const struct network_rule *deny = pattern_index_find_cover(&policy->network.deny.whole, pattern);

    if (deny) {
        struct decision decision =
            plain_decision(VERDICT_DENY, BY_RULE, deny->reason ? deny->reason : "a rule denies it");

        decision.rule = deny->text;
        return decision;
    }
    if (policy->network.unlisted == DEFAULT_DENY)
        return plain_decision(VERDICT_DENY, BY_DEFAULT, "the policy denies hosts that it does not list");
    return plain_decision(VERDICT_ASK, BY_DEFAULT, "no rule allows it");
}

static struct decision decide_pattern(struct live_policy *live, const char *text)
{
    const struct policy *policy = live_policy_current(live);
    struct pattern pattern;
    struct error err;

    if (pattern_parse(text, PORTS_WEB, &pattern, &err) < 0)
        return plain_decision(VERDICT_DENY, BY_SYSTEM, err.text);

    const uint16_t port = pattern.ports == PORTS_ONE ? pattern.port : pattern.ports == PORTS_WEB ? 443 : 0;

    if (pattern.kind != PATTERN_NAME && !pattern_is_one_address(&pattern))
        return decide_wide_pattern(policy, &pattern);

    const struct decision one = decide_host(policy, live_policy_grants(live), &pattern.host, port);

    if (one.verdict != VERDICT_ALLOW || pattern.ports != PORTS_WEB)
        return one;

    const struct decision plain = decide_host(policy, live_policy_grants(live), &pattern.host, 80);

    return plain.verdict == VERDICT_ASK ? plain : one;
}

static bool asks_for_files(const struct inquiry *inquiry)
{
    return inquiry->read.count + inquiry->write.count > 0;
}

/* All or nothing: the strictest of its parts. */
static struct decision decide_permission(const struct inquiry *inquiry)
{
    const struct grant *grant =
        grants_find_subject(live_policy_grants(policy_of(inquiry)), GRANT_PERMISSION, inquiry->text);
    struct decision strictest = plain_decision(VERDICT_ASK, BY_DEFAULT, "no rule allows it");
    bool needs_person = asks_for_files(inquiry);

    for (size_t i = 0; i < inquiry->hosts.count; i++) {
        const struct decision one = decide_pattern(policy_of(inquiry), inquiry->hosts.items[i]);

        needs_person |= one.needs_person;
        if (one.verdict > strictest.verdict || (i == 0 && !asks_for_files(inquiry)))
            strictest = one;
    }
    if (grant && strictest.verdict != VERDICT_DENY)
        strictest = decision_by_grant(grant);
    strictest.needs_person = needs_person;
    return strictest;
}

struct decision inquiry_decide(const struct inquiry *inquiry)
{
    const struct policy *policy = live_policy_current(policy_of(inquiry));
    const struct grants *grants = live_policy_grants(policy_of(inquiry));

    if (inquiry->kind == GRANT_COMMAND)
        return decide_command(policy, grants, inquiry->text);
    if (inquiry->kind == GRANT_PERMISSION)
        return decide_permission(inquiry);
    if (inquiry->kind == GRANT_QUARANTINE)
        return plain_decision(VERDICT_ASK, BY_DEFAULT, "your machine would run it");

    const struct decision host = decide_host(policy, grants, &inquiry->host, inquiry->port);

    if (!inquiry->has_address || host.verdict == VERDICT_DENY)
        return host;
    return decide_address(policy, grants, &inquiry->host, inquiry->port, &inquiry->address,
                          inquiry->address_is_own);
}

struct answer answer_from_decision(const struct decision *decision)
{
    static const enum decider deciders[] = {
        [BY_RULE] = DECIDER_RULE,
        [BY_GRANT] = DECIDER_GRANT,
        [BY_DEFAULT] = DECIDER_DEFAULT,
        [BY_SYSTEM] = DECIDER_SYSTEM,
    };
    struct answer answer = answer_make(decision->verdict == VERDICT_ALLOW ? OUTCOME_ALLOWED : OUTCOME_DENIED,
                                       deciders[decision->by], decision->reason);

    answer_copy_text(answer.rule, sizeof answer.rule, decision->rule);
    answer_copy_text(answer.grant, sizeof answer.grant, decision->grant ? decision->grant->id : NULL);
    return answer;
}

static int add_grant(const struct inquiry *inquiry, const struct grant_spec *spec,
                     char ret_first[GRANT_ID_SIZE], struct error *err)
{
    const struct grant *grant;

    if (live_policy_grant(policy_of(inquiry), spec, &grant, err) < 0)
        return error_result(err);
    if (!ret_first[0])
        memcpy(ret_first, grant->id, GRANT_ID_SIZE);
    return 0;
}

/* The hosts are for later calls, so even a `once` makes them grants of the session. */
static int grant_hosts(const struct inquiry *inquiry, struct grant_spec spec, char ret_first[GRANT_ID_SIZE],
                       struct error *err)
{
    spec.kind = GRANT_NETWORK;
    for (size_t i = 0; i < inquiry->hosts.count; i++) {
        const struct decision decision = decide_pattern(policy_of(inquiry), inquiry->hosts.items[i]);

        spec.subject = inquiry->hosts.items[i];
        spec.private = decision.needs_person;
        if (decision.verdict == VERDICT_ASK && add_grant(inquiry, &spec, ret_first, err) < 0)
            return error_result(err);
    }
    return 0;
}

int inquiry_make_grants(const struct inquiry *inquiry, const struct answer *answer,
                        char ret_grant[GRANT_ID_SIZE], struct error *err)
{
    char endpoint[ENDPOINT_SIZE];
    struct grant_spec spec = {
        .kind = inquiry->kind,
        .scope = answer->scope == SCOPE_ALWAYS ? GRANT_WORKSPACE : GRANT_SESSION,
        .allow = answer->outcome == OUTCOME_ALLOWED,
        .subject = inquiry->text,
        .by = decider_name(answer->by),
        .reason = answer->reason,
    };

    if (inquiry->kind == GRANT_PERMISSION && spec.allow) {
        if (grant_hosts(inquiry, spec, ret_grant, err) < 0)
            return error_result(err);
        if (!asks_for_files(inquiry)) /* A second grant would bring a revoked host back. */
            return 0;
    }
    if (answer->scope == SCOPE_ONCE || inquiry->kind == GRANT_QUARANTINE)
        return 0;
    if (inquiry->kind == GRANT_NETWORK) {
        endpoint_format(&inquiry->host, inquiry->port, endpoint);
        spec.subject = endpoint;
        spec.private = spec.allow && inquiry->has_address;
    }
    return add_grant(inquiry, &spec, ret_grant, err);
}

/* ---- Writing it down */

struct ask_key inquiry_key(const struct inquiry *inquiry)
{
    struct ask_key key = {
        .owner = {inquiry->environment->serial, inquiry->call ? inquiry->call->serial : 0},
        .kind = inquiry->kind,
    };

    if (inquiry->kind != GRANT_NETWORK) {
        digest_hex(inquiry->text, strlen(inquiry->text), key.subject);
        return key;
    }
    endpoint_format(&inquiry->host, inquiry->port, key.subject);
    if (inquiry->has_address) {
        char *end = key.subject + strlen(key.subject);

        *end = ' ';
        address_format(&inquiry->address, end + 1);
    }
    return key;
}

void inquiry_to_fields(const struct inquiry *inquiry, cJSON *fields)
{
    char address[ADDRESS_SIZE];

    json_set_text(fields, "kind", grant_kind_name(inquiry->kind));
    switch (inquiry->kind) {
    case GRANT_NETWORK:
        json_set_text(fields, "host", inquiry->host.text);
        json_set_integer(fields, "port", inquiry->port);
        if (inquiry->has_address) {
            address_format(&inquiry->address, address);
            json_set_text(fields, "address", address);
            json_set_flag(fields, "private", true);
        }
        break;
    case GRANT_COMMAND:
        json_set_text(fields, "command", inquiry->text);
        break;
    case GRANT_PERMISSION:
        set_permissions(inquiry, fields);
        break;
    case GRANT_QUARANTINE:
        json_set_text(fields, "digest", inquiry->text);
        break;
    }
    json_set_text(fields, "reason", inquiry->reason);
}

static cJSON *describe_call(const struct call *call)
{
    if (!call)
        return cJSON_CreateNull();

    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "id", call->id);
    json_set_text(object, "command", call->command);
    json_set_text(object, "tool", call->tool);
    json_set_text(object, "agent", call->agent);
    json_set_text(object, "step", call->step);
    return object;
}

cJSON *inquiry_for_reviewers(const struct inquiry *inquiry, const char *ask)
{
    cJSON *object = cJSON_CreateObject();

    json_set_integer(object, "version", HOOK_OBJECT_VERSION);
    json_set_flag(object, "final", !ask);
    json_set_text(object, "session", inquiry->environment->session->id);
    json_set(object, "ask", ask ? cJSON_CreateString(ask) : cJSON_CreateNull());
    json_set_text(object, "environment", inquiry->environment->name);
    json_set_text(object, "workspace", inquiry->environment->workspace);
    json_set(object, "call", describe_call(inquiry->call));
    inquiry_to_fields(inquiry, object);
    return object;
}
