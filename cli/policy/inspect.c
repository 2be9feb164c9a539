/* `policy check`, `show` and `explain`, which change nothing. */
#include <errno.h>
#include <string.h>

#include "cli/output.h"
#include "cli/policy/cli.h"
#include "common/status.h"
#include "policy/decide.h"
#include "state/warnings.h"

static const char check_help[] =
    "Usage: postern policy check [FILE] [--json] [OPTIONS]\n"
    "\n"
    "Reports every fault and warning in the policy's layers, with FILE as one more.\n"
    "Exits with 0 if there is no fault, and with 2 if there is.\n"
    "\n"
    "Examples\n"
    "  postern policy check\n"
    "  postern policy check ci-policy.json --json\n";

static const char show_help[] =
    "Usage: postern policy show [--json] [OPTIONS]\n"
    "\n"
    "Prints the merged policy and the saved grants, with the origin of each line.\n"
    "\n"
    "Examples\n"
    "  postern policy show\n"
    "  postern policy show --policy ci-policy.json --json\n";

static const char explain_help[] =
    "Usage: postern policy explain HOST[:PORT] [--json] [OPTIONS]\n"
    "\n"
    "Prints allow, deny or ask, then the rule that says so and its file. The port is 443 unless given.\n"
    "It looks no name up, so a name that is allowed can still be refused for its address.\n"
    "\n"
    "Examples\n"
    "  postern policy explain docs.example.com\n"
    "  postern policy explain git.example.com:22 --allow '*.example.com'\n";

static int parse(const char *help, size_t most_words, int argc, char **argv, struct options *ret,
                 bool *ret_json, struct error *err)
{
    const struct flag flags[] = {{"--json", .on = ret_json}, {0}};

    return options_parse(&(struct flag_syntax){help, flags, .most_words = most_words}, true, argc, argv, ret,
                         err);
}

/* ---- check */

static void report_diagnostic(const struct diagnostic *diagnostic, bool json)
{
    const char *level = diagnostic->level == DIAGNOSTIC_FAULT ? "fault" : "warning";

    if (!json) {
        tell_user("%s%s: %s", diagnostic->level == DIAGNOSTIC_FAULT ? "" : "warning: ", diagnostic->place,
                  diagnostic->text);
        return;
    }

    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "level", level);
    json_set_text(object, "place", diagnostic->place);
    json_set_text(object, "message", diagnostic->text);
    print_json_line(object);
}

static void print_summary(const struct loaded_policy *loaded)
{
    const size_t *totals = loaded->draft.diagnostics.totals;
    const size_t faults = totals[DIAGNOSTIC_FAULT],
                 warnings = totals[DIAGNOSTIC_WARNING] + totals[DIAGNOSTIC_ADVICE];
    size_t files = 0;

    for (size_t i = 0; i < SOURCE_COUNT; i++)
        files += loaded->sources.files[i].text.present;
    if (faults + warnings == 0)
        print_line("ok: %zu policy file%s checked", files, files == 1 ? "" : "s");
    else
        print_line("%s: %zu fault%s, %zu warning%s", faults ? "not valid" : "ok", faults,
                   faults == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
}

int policy_command_check(int argc, char **argv)
{
    scoped_options options = {0};
    scoped_loaded_policy loaded = {0};
    const struct diagnostics *diagnostics = &loaded.draft.diagnostics;
    bool json = false;
    struct error err;

    if (parse(check_help, 1, argc, argv, &options, &json, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (options.words.count && options.policy_file) {
        tell_user("give either FILE or --policy, not both");
        return EXIT_USAGE;
    }
    if (options.words.count)
        options.policy_file = options.words.items[0];
    if (loaded_policy_read(&loaded, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    for (size_t i = 0; i < diagnostics->count; i++)
        report_diagnostic(&diagnostics->items[i], json);
    if (!json)
        print_summary(&loaded);
    return diagnostics->totals[DIAGNOSTIC_FAULT] ? EXIT_USAGE : 0;
}

/* ---- show */

static cJSON *policy_row_to_json(const struct policy_row *row)
{
    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "key", row->key);
    json_set_text(object, "value", row->value);
    if (row->command)
        json_set_text(object, "decision", verdict_name(row->command->verdict));
    if (row->rule && row->rule->private)
        json_set_flag(object, "private", true);
    if (row->rule && row->rule->methods.count)
        json_set_strings(object, "methods", &row->rule->methods);
    if (row->rule && row->rule->paths.count)
        json_set_strings(object, "paths", &row->rule->paths);
    json_set_text(object, "reason", row->reason);
    json_set_text(object, "origin", row->origin ? row->origin : "default");
    return object;
}

static void print_row_as_json(UNUSED void *unused, const struct policy_row *row)
{
    print_json_line(policy_row_to_json(row));
}

static void visit_grant(const struct grant *grant, policy_row_visitor *visit, void *context)
{
    scoped_text key = text_format("%s.%s", grant_kind_name(grant->kind), grant->allow ? "allow" : "deny");
    scoped_text origin = text_format("grant %s (%s)", grant->id, grant_scope_name(grant->scope));
    const struct network_rule rule = {.private = grant->private};

    visit(context, &(struct policy_row){key, grant->subject, origin, grant->reason, .rule = &rule});
}

static void visit_all(const struct loaded_policy *loaded, policy_row_visitor *visit, void *context)
{
    policy_visit_network(loaded->draft.policy, visit, context);
    MAP_FOREACH(entry, &loaded->grants.by_id)
        visit_grant(entry->value, visit, context);
    policy_visit_rest(loaded->draft.policy, visit, context);
}

int policy_command_show(int argc, char **argv)
{
    scoped_options options = {0};
    scoped_loaded_policy loaded = {0};
    bool json = false;
    struct error err;

    if (parse(show_help, 0, argc, argv, &options, &json, &err) < 0 ||
        loaded_policy_open(&loaded, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    struct columns columns = {0};

    diagnostics_warn(&loaded.draft.diagnostics);
    if (!json)
        visit_all(&loaded, measure_row, &columns);
    visit_all(&loaded, json ? print_row_as_json : print_row, &columns);
    return 0;
}

/* ---- explain */

struct explanation {
    struct host host;
    uint16_t port;
    struct decision decision;
    struct strings limits; /* The narrow rules that its requests meet. */
    const char *limit_verb;
    bool inspected;
};

static bool note_limit(void *context, const void *value)
{
    struct explanation *explanation = context;
    const struct network_rule *rule = value;
    scoped_text limits = network_rule_limits(rule);
    scoped_text origin = network_rule_origin(rule);

    strings_add_owned(&explanation->limits,
                      text_format("%s %s (%s)", explanation->limit_verb, limits, origin));
    return false;
}

static void explain(const struct loaded_policy *loaded, struct explanation *explanation)
{
    const struct policy *policy = loaded->draft.policy;
    const struct host *host = &explanation->host;
    const uint16_t port = explanation->port;

    explanation->decision = decide_host(policy, &loaded->grants, host, port);
    if (explanation->decision.verdict == VERDICT_ALLOW && host->is_address) {
        const struct decision judged =
            decide_address(policy, &loaded->grants, host, port, PROGRAM_OTHER, &host->address, false);

        if (judged.verdict != VERDICT_ALLOW)
            explanation->decision = judged;
    }
    if (explanation->decision.verdict == VERDICT_DENY)
        return;
    explanation->inspected = policy_inspects(policy, host, port);
    explanation->limit_verb = "allows";
    pattern_index_find(&policy->network.allow.narrow, host, port, note_limit, explanation);
    explanation->limit_verb = "denies";
    pattern_index_find(&policy->network.deny.narrow, host, port, note_limit, explanation);
}

static char *origin_of(const struct decision *decision)
{
    return decision->line ? text_format("%s:%u", decision->origin, decision->line)
                          : text_copy(decision->origin);
}

static void print_explanation(const struct explanation *explanation)
{
    const struct decision *decision = &explanation->decision;
    scoped_text origin = origin_of(decision);
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(&explanation->host, explanation->port, endpoint);
    print_line("%s", verdict_name(decision->verdict));
    print_line("  host    %s", endpoint);
    if (decision->rule)
        print_line("  %-6s  %s", decided_by_name(decision->by), decision->rule);
    if (origin)
        print_line("  from    %s", origin);
    print_line("  reason  %s", decision->reason);
    if (explanation->inspected)
        print_line("  requests are inspected");
    for (size_t i = 0; i < explanation->limits.count; i++)
        print_line("    %s", explanation->limits.items[i]);
}

static cJSON *explanation_to_json(const struct explanation *explanation)
{
    scoped_text origin = origin_of(&explanation->decision);
    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "decision", verdict_name(explanation->decision.verdict));
    json_set_text(object, "host", explanation->host.text);
    json_set_integer(object, "port", explanation->port);
    json_set_text(object, "by", decided_by_name(explanation->decision.by));
    json_set_text(object, "rule", explanation->decision.rule);
    json_set_text(object, "origin", origin);
    json_set_text(object, "reason", explanation->decision.reason);
    json_set_flag(object, "inspected", explanation->inspected);
    json_set_strings(object, "requests", &explanation->limits);
    return object;
}

static int read_endpoint(const struct strings *words, struct explanation *ret, struct error *err)
{
    if (words->count == 0)
        return error_say(err, EINVAL, "name a host, as in `postern policy explain docs.example.com:443`");

    const char *text = words->items[0];

    if (strchr(text, '/'))
        return error_say(err, EINVAL, "\"%s\": give HOST or HOST:PORT, not a URL or a network", text);
    if (endpoint_parse(text, strlen(text), 443, &ret->host, &ret->port, err) < 0)
        return error_wrap(err, "\"%s\"", text);
    return 0;
}

int policy_command_explain(int argc, char **argv)
{
    scoped_options options = {0};
    scoped_loaded_policy loaded = {0};
    struct explanation explanation = {0};
    bool json = false;
    struct error err;

    if (parse(explain_help, 1, argc, argv, &options, &json, &err) < 0 ||
        read_endpoint(&options.words, &explanation, &err) < 0 ||
        loaded_policy_open(&loaded, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    diagnostics_warn(&loaded.draft.diagnostics);
    explain(&loaded, &explanation);
    if (json)
        print_json_line(explanation_to_json(&explanation));
    else
        print_explanation(&explanation);
    strings_free(&explanation.limits);
    return 0;
}
