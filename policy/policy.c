#include "policy/policy.h"

#include <string.h>

struct policy *policy_new(void)
{
    struct policy *policy = NEW(struct policy);

    policy->network.unlisted = DEFAULT_ASK;
    policy->approvals.timeout_seconds = POLICY_ASK_SECONDS;
    policy->git.sign = VERDICT_ASK;
    return policy;
}

void network_rule_clear(struct network_rule *rule)
{
    free(TAKE(rule->reason));
    strings_free(&rule->methods);
    strings_free(&rule->paths);
    strings_free(&rule->programs);
}

void network_rules_add(struct network_rules *rules, const struct pattern *pattern, struct network_rule *rule)
{
    struct strings *files = &rules->files;
    const bool narrow = network_rule_is_narrow(rule);
    char text[PATTERN_SIZE];

    if (files->count == 0 || !text_equal(files->items[files->count - 1], rule->file))
        strings_add(files, rule->file);
    rule->file = files->items[files->count - 1];
    pattern_format(pattern, text);

    const size_t size = strlen(text) + 1;
    struct network_rule *kept = must_allocate(1, sizeof *kept + size);

    *kept = *rule;
    kept->is_one_address = pattern_is_one_address(pattern);
    kept->text = memcpy(kept + 1, text, size);
    *ARRAY_APPEND(rules->items, rules->count) = kept;
    pattern_index_add(narrow ? &rules->narrow : &rules->whole, pattern, kept);
}

static void free_rules(struct network_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        network_rule_clear(rules->items[i]);
        free(rules->items[i]);
    }
    free(rules->items);
    strings_free(&rules->files);
    pattern_index_free(&rules->whole);
    pattern_index_free(&rules->narrow);
}

static void free_lists(struct policy *policy)
{
    for (size_t i = 0; i < policy->command_count; i++) {
        strings_free(&policy->commands[i].prefix);
        free(policy->commands[i].text);
        free(policy->commands[i].origin);
        free(policy->commands[i].reason);
    }
    for (size_t i = 0; i < policy->approvals.hook_count; i++)
        strings_free(&policy->approvals.hooks[i].command);
    for (size_t i = 0; i < policy->credential_count; i++) {
        free(policy->credentials[i].env);
        free(policy->credentials[i].hosts);
        strings_free(&policy->credentials[i].programs);
    }
    for (size_t i = 0; i < policy->git.push_count; i++) {
        free(policy->git.push[i].remote);
        strings_free(&policy->git.push[i].refs);
    }
    for (size_t i = 0; i < policy->agent.mcp_server_count; i++) {
        free(policy->agent.mcp_servers[i].name);
        strings_free(&policy->agent.mcp_servers[i].command);
        strings_free(&policy->agent.mcp_servers[i].env);
        strings_free(&policy->agent.mcp_servers[i].headers);
        free(policy->agent.mcp_servers[i].url);
    }
    for (size_t i = 0; i < policy->setting_count; i++) {
        free(policy->settings[i].key);
        free(policy->settings[i].value);
        free(policy->settings[i].origin);
    }
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;

    struct strings *const lists[] = {POLICY_STRINGS(policy)};
    char **const texts[] = {POLICY_TEXTS(policy)};
    void *const blocks[] = {
        policy->network.host_ports.items, policy->network.publish.items, policy->commands,
        policy->approvals.hooks,          policy->credentials,           policy->git.push,
        policy->upstream.exempt,          policy->agent.mcp_servers,     policy->settings};

    free_rules(&policy->network.allow);
    free_rules(&policy->network.deny);
    free_lists(policy);
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        strings_free(lists[i]);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        free(*texts[i]);
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        free(blocks[i]);
    free(policy);
}

bool network_rule_is_narrow(const struct network_rule *rule)
{
    return rule->methods.count > 0 || rule->paths.count > 0;
}

char *network_rule_limits(const struct network_rule *rule)
{
    scoped_text methods = strings_join(&rule->methods, ", ");
    scoped_text paths = strings_join(&rule->paths, ", ");
    scoped_text programs = strings_join(&rule->programs, ", ");

    return text_format("%s%s%s%s%s", methods, *methods && *paths ? " on " : "", paths,
                       !*programs                     ? ""
                       : network_rule_is_narrow(rule) ? " from "
                                                      : "from ",
                       programs);
}

bool credential_covers(const struct policy_credential *credential, const struct host *host, uint16_t port)
{
    for (size_t i = 0; i < credential->host_count; i++)
        if (pattern_matches(&credential->hosts[i], host, port))
            return true;
    return false;
}

bool policy_inspects(const struct policy *policy, const struct host *host, uint16_t port)
{
    for (size_t i = 0; i < policy->credential_count; i++)
        if (credential_covers(&policy->credentials[i], host, port))
            return true;
    return pattern_index_find(&policy->network.allow.narrow, host, port, NULL, NULL) ||
           pattern_index_find(&policy->network.deny.narrow, host, port, NULL, NULL);
}

bool policy_inspects_any(const struct policy *policy)
{
    return policy->credential_count > 0 || policy->network.allow.narrow.buckets.count > 0 ||
           policy->network.deny.narrow.buckets.count > 0;
}
