#include "policy/identity.h"

#include <errno.h>
#include <string.h>

#include "policy/request.h"

static bool is_use(const cJSON *identity, const char *use)
{
    return text_equal(json_text(identity, "use"), use);
}

static bool only_reads(const cJSON *identity)
{
    return is_use(identity, "fetch") ||
           (is_use(identity, "push") && !json_get(identity, "refs") && !json_flag(identity, "upload"));
}

/* As a refspec spells it. NULL for a change that is not known. */
static const char *mark_of(const cJSON *ref)
{
    const char *change = json_text(ref, "change");

    if (text_equal(change, "created") || text_equal(change, "updated"))
        return "";
    return text_equal(change, "forced") ? "+" : text_equal(change, "deleted") ? ":" : NULL;
}

int identity_read(const cJSON *asked, cJSON **ret, char **ret_subject, struct error *err)
{
    const char *remote = json_text(asked, "remote");
    scoped_strings words = {0};
    const cJSON *ref;

    *ret = cJSON_CreateObject();
    for (const char *const *key = (const char *const[]){"use", "remote", "subject", "refs", "upload", NULL};
         *key; key++)
        json_set(*ret, *key, json_copy(json_get(asked, *key)));
    if (!identity_key(asked) || is_use(asked, "sign") == (remote && *remote) ||
        (json_get(asked, "refs") && !(is_use(asked, "push") && cJSON_IsArray(json_get(asked, "refs")))))
        return error_say(err, EINVAL, "the request to use your identity is malformed");
    strings_add(&words, only_reads(asked) ? "fetch" : json_text(asked, "use"));
    if (remote)
        strings_add(&words, remote);
    if (is_use(asked, "login") || json_flag(asked, "upload"))
        strings_add(&words, is_use(asked, "login") ? json_text_or(asked, "subject", "") : "files");
    cJSON_ArrayForEach(ref, json_get(asked, "refs")) {
        if (!mark_of(ref) || !text_starts_with(json_text_or(ref, "name", ""), "refs/"))
            return error_say(err, EINVAL, "the push names a malformed ref");
        strings_add_owned(&words, text_format("%s%s", mark_of(ref), json_text(ref, "name")));
    }
    *ret_subject = shell_quote((const char *const *)words.items);
    return 0;
}

const char *identity_key(const cJSON *identity)
{
    static const char *const keys[][2] = {
        {"fetch", "git.fetch"}, {"push", "git.push"}, {"sign", "git.sign"}, {"login", "credentials"}};

    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        if (is_use(identity, keys[i][0]))
            return keys[i][1];
    return NULL;
}

/* A server may read ".." in a name, however it is escaped, as a way out of what the pattern names. */
static bool matches(const char *pattern, const char *name)
{
    scoped_text path = text_format("/%s", name);

    return path_pattern_matches(pattern, path) && !request_path_is_ambiguous(path);
}

/* Without a `ref`, any rule for the remote will do. */
static const char *find_push_rule(const struct policy *policy, const char *remote, const cJSON *ref)
{
    for (size_t i = 0; i < policy->git.push_count; i++) {
        const struct push_rule *rule = &policy->git.push[i];
        bool listed = !ref || rule->refs.count == 0;

        for (size_t k = 0; k < rule->refs.count && !listed; k++)
            listed = matches(rule->refs.items[k], json_text(ref, "name"));
        if (listed && (!ref || rule->force || !*mark_of(ref)) && matches(rule->remote, remote))
            return rule->remote + 1;
    }
    return NULL;
}

/* Whoever may push to a remote reads it on the way, so a push rule allows fetching too. */
static const char *find_rule(const struct policy *policy, const cJSON *identity)
{
    const char *remote = json_text(identity, "remote");
    const cJSON *ref;

    if (is_use(identity, "sign") || is_use(identity, "login"))
        return is_use(identity, "sign") && policy->git.sign == VERDICT_ALLOW ? "git.sign" : NULL;
    for (size_t i = 0; i < policy->git.fetch.count && only_reads(identity); i++)
        if (matches(policy->git.fetch.items[i], remote))
            return policy->git.fetch.items[i] + 1;
    cJSON_ArrayForEach(ref, json_get(identity, "refs"))
        if (!find_push_rule(policy, remote, ref))
            return NULL;
    return find_push_rule(policy, remote, cJSON_GetArrayItem(json_get(identity, "refs"), 0));
}

/* The same goes for a grant. */
static const struct grant *find_push_grant(const struct policy *policy, const struct grants *grants,
                                           const char *fetch_subject)
{
    scoped_text start = text_format("push%s ", fetch_subject + strlen("fetch"));

    MAP_FOREACH(entry, &grants->by_id) {
        const struct grant *grant = entry->value;

        if (grant->kind == GRANT_IDENTITY && grant->allow && text_starts_with(grant->subject, start) &&
            grant_holds(grant, policy_locks(policy, "git.fetch") || policy_locks(policy, "git.push")))
            return grant;
    }
    return NULL;
}

struct decision decide_identity(const struct policy *policy, const struct grants *grants,
                                const cJSON *identity, const char *subject)
{
    const char *key = only_reads(identity) ? "git.fetch" : identity_key(identity);
    const struct grant *grant =
        grants_find_subject(grants, GRANT_IDENTITY, subject, policy_locks(policy, key));
    const char *rule = find_rule(policy, identity);

    if (is_use(identity, "sign") && policy->git.sign == VERDICT_DENY)
        return (struct decision){VERDICT_DENY, BY_RULE, .rule = key,
                                 .reason = "the policy's git.sign is deny"};
    if (!grant && only_reads(identity))
        grant = find_push_grant(policy, grants, subject);
    if (rule && (!grant || grant->allow))
        return (struct decision){VERDICT_ALLOW, BY_RULE, .rule = rule, .reason = "allowed by a git rule"};
    return grant ? decision_by_grant(grant)
                 : (struct decision){VERDICT_ASK, BY_DEFAULT, .reason = "no rule allows it"};
}
