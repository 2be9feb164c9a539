#include "policy/command.h"

cJSON *command_rules_to_json(const struct policy *policy)
{
    cJSON *rules = cJSON_CreateArray();

    for (size_t i = 0; i < policy->command_count; i++) {
        cJSON *rule = cJSON_CreateObject();

        json_set_strings(rule, "prefix", &policy->commands[i].prefix);
        json_set_integer(rule, "verdict", policy->commands[i].verdict);
        cJSON_AddItemToArray(rules, rule);
    }
    return rules;
}

static struct decision by_rule(const struct command_rule *rule, bool is_unclear)
{
    static const char *const verbs[] = {"allows", "asks about", "denies"};
    struct decision decision = {is_unclear ? VERDICT_ASK : rule->verdict, BY_RULE, .rule = rule->text,
                                .origin = rule->origin};

    decision_explain(&decision, "%sa rule %s `%s`%s%s",
                     is_unclear ? "it is unclear what this runs, and " : "", verbs[rule->verdict], rule->text,
                     rule->reason ? ": " : "", rule->reason ? rule->reason : "");
    return decision;
}

struct decision decide_command(const struct policy *policy, const struct grants *grants, const char *text,
                               struct script_match match)
{
    const struct grant *grant =
        grants_find_subject(grants, GRANT_COMMAND, text, policy_locks(policy, "commands"));
    struct decision decision = {VERDICT_ALLOW, BY_DEFAULT, .reason = "no command rule matches"};

    if (match.rule >= 0 && (size_t)match.rule < policy->command_count)
        decision = by_rule(&policy->commands[match.rule], match.is_unclear);
    return grant && decision.verdict != VERDICT_DENY ? decision_by_grant(grant) : decision;
}
