#include "policy/describe.h"

const char *const verdict_names[] = {"allow", "ask", "deny", NULL};
const char *const network_default_names[] = {"report", "ask", "deny", NULL};

const char *verdict_name(enum verdict verdict)
{
    return verdict_names[verdict];
}

char *network_rule_origin(const struct network_rule *rule)
{
    return rule->line ? text_format("%s:%u", rule->file, rule->line) : text_copy(rule->file);
}

static void visit_rules(const char *key, const struct network_rules *rules, policy_row_visitor *visit,
                        void *context)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct network_rule *rule = rules->items[i];
        scoped_text origin = network_rule_origin(rule);

        visit(context, &(struct policy_row){key, rule->text, origin, rule->reason, .rule = rule});
    }
}

void policy_visit_default(const struct policy *policy, policy_row_visitor *visit, void *context)
{
    visit(context, &(struct policy_row){"network.default", network_default_names[policy->network.unlisted],
                                        policy->network.unlisted_origin});
}

void policy_visit_rules(const struct policy *policy, policy_row_visitor *visit, void *context)
{
    visit_rules("network.allow", &policy->network.allow, visit, context);
    visit_rules("network.deny", &policy->network.deny, visit, context);
}

void policy_visit_network(const struct policy *policy, policy_row_visitor *visit, void *context)
{
    policy_visit_default(policy, visit, context);
    policy_visit_rules(policy, visit, context);
}

void policy_visit_rest(const struct policy *policy, policy_row_visitor *visit, void *context)
{
    for (size_t i = 0; i < policy->command_count; i++) {
        const struct command_rule *rule = &policy->commands[i];

        visit(context,
              &(struct policy_row){"commands", rule->text, rule->origin, rule->reason, .command = rule});
    }
    for (size_t i = 0; i < policy->setting_count; i++) {
        const struct policy_setting *setting = &policy->settings[i];

        visit(context, &(struct policy_row){setting->key, setting->value, setting->origin});
    }
}

char *policy_row_text(const struct policy_row *row)
{
    if (row->command)
        return text_format("%s: %s", verdict_name(row->command->verdict), row->value);
    if (!row->rule)
        return text_copy(row->value);

    scoped_text limits = network_rule_limits(row->rule);
    scoped_text upload = text_format(" (at most %u MB up)", row->rule->max_upload_mb);

    return text_format("%s%s%s%s%s%s", row->value, row->rule->private ? " (private)" : "",
                       *limits ? " (" : "", limits, *limits ? ")" : "",
                       row->rule->max_upload_mb ? upload : "");
}
