#include "policy/transfer.h"

static void carry_rule(struct carrier *carrier, struct network_rule *rule)
{
    carry_text(carrier, (char **)&rule->text);
    carry_text(carrier, (char **)&rule->file);
    carry_text(carrier, &rule->reason);
    CARRY(carrier, rule->line);
    CARRY(carrier, rule->private);
    CARRY(carrier, rule->max_upload_mb);
    carry_strings(carrier, &rule->programs);
    carry_strings(carrier, &rule->methods);
    carry_strings(carrier, &rule->paths);
}

/* The reader builds the index anew. */
static void carry_rules(struct carrier *carrier, struct network_rules *rules, enum pattern_ports unstated)
{
    size_t count = rules->count;

    CARRY(carrier, count);
    for (size_t i = 0; i < count && !carrier->broken; i++) {
        struct network_rule rule = {0};
        struct pattern pattern;

        carry_rule(carrier, carrier->reading ? &rule : rules->items[i]);

        scoped_text text = (char *)rule.text;
        scoped_text file = (char *)rule.file;

        if (carrier->reading && text && file &&
            pattern_parse(text, unstated, &pattern, &(struct error){0}) == 0)
            network_rules_add(rules, &pattern, &rule);
        else
            carrier->broken |= carrier->reading;
    }
}

static void carry_lists(struct carrier *carrier, struct policy *policy)
{
    CARRY_EACH(carrier, port, policy->network.host_ports.items, policy->network.host_ports.count)
        CARRY(carrier, *port);
    CARRY_EACH(carrier, port, policy->network.publish.items, policy->network.publish.count)
        CARRY(carrier, *port);
    CARRY(carrier, policy->upstream.by_use);
    CARRY_EACH(carrier, pattern, policy->upstream.exempt, policy->upstream.exempt_count)
        CARRY(carrier, *pattern);
    CARRY_EACH(carrier, rule, policy->commands, policy->command_count) {
        carry_strings(carrier, &rule->prefix);
        carry_text(carrier, &rule->text);
        CARRY(carrier, rule->verdict);
        carry_text(carrier, &rule->origin);
        carry_text(carrier, &rule->reason);
    }
    CARRY_EACH(carrier, hook, policy->approvals.hooks, policy->approvals.hook_count) {
        carry_strings(carrier, &hook->command);
        CARRY(carrier, hook->timeout_seconds);
        CARRY(carrier, hook->is_system);
    }
    CARRY_EACH(carrier, credential, policy->credentials, policy->credential_count) {
        carry_text(carrier, &credential->env);
        CARRY_EACH(carrier, host, credential->hosts, credential->host_count)
            CARRY(carrier, *host);
        carry_strings(carrier, &credential->programs);
    }
    CARRY_EACH(carrier, rule, policy->git.push, policy->git.push_count) {
        carry_text(carrier, &rule->remote);
        carry_strings(carrier, &rule->refs);
        CARRY(carrier, rule->force);
    }
    CARRY_EACH(carrier, server, policy->agent.mcp_servers, policy->agent.mcp_server_count) {
        carry_text(carrier, &server->name);
        carry_strings(carrier, &server->command);
        carry_strings(carrier, &server->env);
        carry_strings(carrier, &server->headers);
        carry_text(carrier, &server->url);
    }
    CARRY_EACH(carrier, setting, policy->settings, policy->setting_count) {
        carry_text(carrier, &setting->key);
        carry_text(carrier, &setting->value);
        carry_text(carrier, &setting->origin);
    }
}

void policy_carry(struct carrier *carrier, struct policy *policy)
{
    struct strings *const lists[] = {POLICY_STRINGS(policy)};
    char **const texts[] = {POLICY_TEXTS(policy)};

    CARRY(carrier, policy->network.unlisted);
    CARRY(carrier, policy->limits);
    CARRY(carrier, policy->approvals.timeout_seconds);
    CARRY(carrier, policy->agent.context_tokens);
    CARRY(carrier, policy->git.sign);
    CARRY(carrier, policy->audit.syslog);
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        carry_strings(carrier, lists[i]);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        carry_text(carrier, texts[i]);
    carry_rules(carrier, &policy->network.allow, PORTS_WEB);
    carry_rules(carrier, &policy->network.deny, PORTS_ALL);
    carry_lists(carrier, policy);
}
