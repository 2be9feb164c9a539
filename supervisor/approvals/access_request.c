#include "supervisor/approvals/access_request.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "policy/identity.h"
#include "supervisor/base/recorder.h"

enum {
    HOOK_OBJECT_VERSION = 1
};

struct access_request access_request_for_network(struct live_policy *policy,
                                                 const struct network_request *request)
{
    return (struct access_request){
        .policy = policy,
        .kind = GRANT_NETWORK,
        .environment = request->environment,
        .call = request->call,
        .host = *request->host,
        .port = request->port,
        .has_address = request->address != NULL,
        .address_is_own = request->address_is_own,
        .address = request->address ? *request->address : request->host->address,
        .program = (char *)request->program,
    };
}

static void set_permissions(const struct access_request *access_request, cJSON *fields)
{
    json_set_strings(fields, "hosts", &access_request->hosts);
    json_set_strings(fields, "read", &access_request->read);
    json_set_strings(fields, "write", &access_request->write);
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

int access_request_for_permission(struct live_policy *policy, const struct permission_request *request,
                                  struct access_request *ret, struct error *err)
{
    scoped_json asked = cJSON_CreateObject();

    *ret = (struct access_request){.policy = policy,
                                   .kind = GRANT_PERMISSION,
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

void access_request_free(struct access_request *access_request)
{
    free(access_request->text);
    free(access_request->reason);
    free(access_request->diff);
    free(access_request->program);
    cJSON_Delete(access_request->identity);
    strings_free(&access_request->hosts);
    strings_free(&access_request->read);
    strings_free(&access_request->write);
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

    if (deny && deny->programs.count == 0) {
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

static bool asks_for_files(const struct access_request *access_request)
{
    return access_request->read.count + access_request->write.count > 0;
}

bool access_request_is_locked(const struct access_request *access_request)
{
    const char *key = access_request->kind == GRANT_COMMAND    ? "commands"
                      : access_request->kind == GRANT_IDENTITY ? identity_key(access_request->identity)
                      : access_request->kind == GRANT_NETWORK || access_request->hosts.count ? "network.allow"
                                                                                             : "";

    return policy_locks(live_policy_current(access_request->policy), key);
}

void access_request_limit_scope(const struct access_request *access_request, struct answer *answer)
{
    if (access_request->kind == GRANT_QUARANTINE)
        answer->scope = SCOPE_ONCE;
    if (answer->outcome == OUTCOME_ALLOWED && answer->scope == SCOPE_ALWAYS &&
        access_request_is_locked(access_request))
        answer->scope = SCOPE_SESSION;
}

/* All or nothing: the strictest of its parts. */
static struct decision decide_permission(const struct access_request *access_request)
{
    const struct policy *policy = live_policy_current(access_request->policy);
    const struct grant *grant =
        grants_find_subject(live_policy_grants(access_request->policy), GRANT_PERMISSION,
                            access_request->text, access_request_is_locked(access_request));
    struct decision strictest = plain_decision(VERDICT_ASK, BY_DEFAULT, "no rule allows it");
    bool needs_person = asks_for_files(access_request);

    /* What can be written can be read. */
    if ((needs_person && policy_locks(policy, "files.read")) ||
        (access_request->write.count && policy_locks(policy, "files.write")))
        return plain_decision(VERDICT_DENY, BY_SYSTEM, SYSTEM_POLICY " locks which files a sandbox is given");
    for (size_t i = 0; i < access_request->hosts.count; i++) {
        const struct decision one = decide_pattern(access_request->policy, access_request->hosts.items[i]);

        needs_person |= one.needs_person;
        if (one.verdict > strictest.verdict || (i == 0 && !asks_for_files(access_request)))
            strictest = one;
    }
    if (grant && strictest.verdict != VERDICT_DENY)
        strictest = decision_by_grant(grant);
    strictest.needs_person = needs_person;
    return strictest;
}

struct decision access_request_decide(const struct access_request *access_request)
{
    const struct policy *policy = live_policy_current(access_request->policy);
    const struct grants *grants = live_policy_grants(access_request->policy);

    if (access_request->kind == GRANT_COMMAND)
        return decide_command(policy, grants, access_request->text, access_request->match);
    if (access_request->kind == GRANT_PERMISSION)
        return decide_permission(access_request);
    if (access_request->kind == GRANT_IDENTITY)
        return decide_identity(policy, grants, access_request->identity, access_request->text);
    if (access_request->kind == GRANT_QUARANTINE)
        return plain_decision(VERDICT_ASK, BY_DEFAULT, "your machine would run it");

    const struct decision host =
        decide_host_for(policy, grants, &access_request->host, access_request->port, access_request->program);

    if (!access_request->has_address || host.verdict == VERDICT_DENY)
        return host;
    return decide_address(policy, grants, &access_request->host, access_request->port,
                          access_request->program, &access_request->address, access_request->address_is_own);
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

static int add_grant(const struct access_request *access_request, const struct grant_spec *spec,
                     char ret_first[GRANT_ID_SIZE], struct error *err)
{
    const struct grant *grant;

    if (live_policy_grant(access_request->policy, spec, &grant, err) < 0)
        return error_result(err);
    if (!ret_first[0])
        memcpy(ret_first, grant->id, GRANT_ID_SIZE);
    return 0;
}

/* The hosts are for later calls, so even a `once` makes them grants of the session. */
static int grant_hosts(const struct access_request *access_request, struct grant_spec spec,
                       char ret_first[GRANT_ID_SIZE], struct error *err)
{
    spec.kind = GRANT_NETWORK;
    for (size_t i = 0; i < access_request->hosts.count; i++) {
        const struct decision decision =
            decide_pattern(access_request->policy, access_request->hosts.items[i]);

        spec.subject = access_request->hosts.items[i];
        spec.private = decision.needs_person;
        if (decision.verdict == VERDICT_ASK && add_grant(access_request, &spec, ret_first, err) < 0)
            return error_result(err);
    }
    return 0;
}

int access_request_make_grants(const struct access_request *access_request, const struct answer *answer,
                               char ret_grant[GRANT_ID_SIZE], struct error *err)
{
    char endpoint[ENDPOINT_SIZE];
    struct grant_spec spec = {
        .kind = access_request->kind,
        .scope = answer->scope == SCOPE_ALWAYS ? GRANT_WORKSPACE : GRANT_SESSION,
        .allow = answer->outcome == OUTCOME_ALLOWED,
        .subject = access_request->text,
        .by = decider_name(answer->by),
        .reason = answer->reason,
        .expires_ms = answer->seconds ? clock_wall_ms() + (int64_t)answer->seconds * 1000 : 0,
    };

    if (access_request->kind == GRANT_PERMISSION && spec.allow) {
        if (grant_hosts(access_request, spec, ret_grant, err) < 0)
            return error_result(err);
        if (!asks_for_files(access_request)) /* A second grant would bring a revoked host back. */
            return 0;
    }
    if (answer->scope == SCOPE_ONCE)
        return 0;
    if (access_request->kind == GRANT_NETWORK) {
        endpoint_format(&access_request->host, access_request->port, endpoint);
        spec.subject = endpoint;
        spec.private = spec.allow && access_request->has_address;
    }
    return add_grant(access_request, &spec, ret_grant, err);
}

/* ---- Writing it down */

struct ask_key access_request_key(const struct access_request *access_request)
{
    struct ask_key key = {
        .owner = {access_request->environment->serial,
                  access_request->call ? access_request->call->serial : 0},
        .kind = access_request->kind,
    };

    if (access_request->kind != GRANT_NETWORK) {
        digest_hex(access_request->text, strlen(access_request->text), key.subject);
        return key;
    }
    endpoint_format(&access_request->host, access_request->port, key.subject);
    if (access_request->has_address) {
        char *end = key.subject + strlen(key.subject);

        *end = ' ';
        address_format(&access_request->address, end + 1);
    }
    return key;
}

void access_request_to_fields(const struct access_request *access_request, cJSON *fields)
{
    char address[ADDRESS_SIZE];

    json_set_text(fields, "kind", grant_kind_name(access_request->kind));
    switch (access_request->kind) {
    case GRANT_NETWORK:
        json_set_text(fields, "host", access_request->host.text);
        json_set_integer(fields, "port", access_request->port);
        if (access_request->has_address) {
            address_format(&access_request->address, address);
            json_set_text(fields, "address", address);
            json_set_flag(fields, "private", true);
        }
        break;
    case GRANT_COMMAND:
        json_set_text(fields, "command", access_request->text);
        break;
    case GRANT_PERMISSION:
        set_permissions(access_request, fields);
        break;
    case GRANT_IDENTITY:
        json_set_all(fields, access_request->identity);
        break;
    case GRANT_QUARANTINE:
        json_set_text(fields, "digest", access_request->text);
        break;
    }
    json_set_text(fields, "reason", access_request->reason);
    json_set_text(fields, "program", access_request->program);
}

cJSON *access_request_binding(const struct access_request *access_request)
{
    cJSON *binding = cJSON_CreateObject();

    json_set_text(binding, "agent", access_request->call->agent);
    json_set_text(binding, "call", access_request->call->id);
    json_set_text(binding, "tool", access_request->call->tool);
    json_set_text(binding, "arguments", access_request->call->arguments_digest);
    return binding;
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

cJSON *access_request_for_reviewers(const struct access_request *access_request, const char *ask)
{
    cJSON *object = cJSON_CreateObject();

    json_set_integer(object, "version", HOOK_OBJECT_VERSION);
    json_set_flag(object, "final", !ask);
    json_set_text(object, "session", recorder_session());
    json_set(object, "ask", ask ? cJSON_CreateString(ask) : cJSON_CreateNull());
    json_set_text(object, "environment", access_request->environment->name);
    json_set_text(object, "workspace", access_request->environment->workspace);
    json_set(object, "call", describe_call(access_request->call));
    access_request_to_fields(access_request, object);
    return object;
}
