/* `locked`: the keys that no layer after the system's may loosen. */
#include <string.h>

#include "policy/file/reader.h"

/* Locking the first of each pair would mean nothing while the second could be loosened. */
static const char *const implied[][2] = {
    {"network.allow", "network.default"},
    {"files.read", "files.write"},
    {"files.hide", "files.unhide"},
    {"files.protect", "files.unprotect"},
};

static bool is_lockable(const struct key *key)
{
    return !text_is_one_of(key->name, (const char *const[]){"version", "locked", "tests", "$schema", NULL});
}

static bool is_section(const struct key *key)
{
    return key->members && !(key->traits & KEY_LIST);
}

/* Adds the keys at or below `wanted`, and returns their number. */
static size_t collect(const struct key *keys, const char *prefix, const char *wanted, struct strings *into)
{
    scoped_text wanted_section = text_format("%s.", wanted);
    size_t count = 0;

    for (const struct key *key = keys; key->name; key++) {
        scoped_text path = text_format("%s%s%s", prefix, key->name, is_section(key) ? "." : "");

        if (is_section(key)) {
            count += collect(key->members, path, wanted, into);
        } else if (is_lockable(key) && (text_equal(path, wanted) || text_starts_with(path, wanted_section))) {
            if (!strings_contain(into, path))
                strings_add(into, path);
            count++;
        }
    }
    return count;
}

void read_lock(struct reader *reader, UNUSED const struct key *key, const cJSON *value, UNUSED void *field)
{
    scoped_strings unused = {0};
    const struct layer *layer = reader->layer;

    if (!expect_text(reader, value))
        return;
    if (!collect(policy_keys, "", value->valuestring, layer->is_system ? &reader->draft->locking : &unused))
        reader_refuse(reader, value, "name a section or a key, as in \"network\" or \"files.unprotect\"");
    else if (!layer->is_system)
        reader_refuse(reader, value, "only " SYSTEM_POLICY " can lock");
    else
        reader_record(reader, reader->policy, value, NULL, value->valuestring);
}

void locks_close(struct draft *draft)
{
    struct policy *policy = draft->policy;

    for (size_t i = 0; i < ARRAY_COUNT(implied); i++)
        if (strings_contain(&draft->locking, implied[i][0]))
            collect(policy_keys, "", implied[i][1], &draft->locking);
    strings_add_all(&policy->locked, &draft->locking);
    draft->system_default = policy->network.unlisted;
    draft->system_narrows = policy->network.allow.narrow.buckets.count > 0;
    /* The user's proxy variables would choose who looks names up, and so where they lead. */
    if (policy_locks(policy, "network.upstream_proxy") && !policy->network.upstream_proxy)
        policy->network.upstream_proxy = text_copy("");
}

bool reader_is_locked(const struct reader *reader)
{
    return policy_locks(reader->draft->policy, buffer_text(&reader->path));
}

void refuse_locked(struct reader *reader, const cJSON *value, const char *shown)
{
    const struct policy *policy = reader->draft->policy;
    const char *key = buffer_text(&reader->path);
    /* What follows an equals sign may be a secret. */
    const int length = (int)strnlen(shown, strcspn(shown, "="));

    for (size_t i = 0; i < policy->setting_count; i++)
        if (text_equal(policy->settings[i].key, key) && text_equal(policy->settings[i].value, shown))
            return;
    reader_fault(reader, value, "\"%.*s\" is refused: %s locks %s, so it can only be tightened", length,
                 shown, reader->draft->system_name, key);
}

bool is_within_locked_rules(const struct draft *draft, const struct pattern *pattern,
                            const struct network_rule *rule)
{
    if (pattern->ports == PORTS_WEB) { /* A different rule may cover each of the two ports. */
        struct pattern plain = *pattern, secure = *pattern;

        plain.ports = secure.ports = PORTS_ONE;
        plain.port = 80;
        secure.port = 443;
        return is_within_locked_rules(draft, &plain, rule) && is_within_locked_rules(draft, &secure, rule);
    }

    /* Every allow so far is within the system's, so whichever covers this one will do. */
    const struct network_rule *cover = pattern_index_find_cover(&draft->policy->network.allow.whole, pattern);
    const bool opens_address =
        pattern_is_one_address(pattern) && address_classify(&pattern->host.address) != ADDRESS_PUBLIC;

    if (network_rule_is_narrow(rule) && draft->system_narrows) /* A request needs only one narrow allow. */
        return false;
    if (cover && !cover->programs.count && cover->private >= rule->private &&
        cover->is_one_address >= opens_address)
        return true;
    return draft->system_default == DEFAULT_REPORT && !rule->private && !opens_address;
}
