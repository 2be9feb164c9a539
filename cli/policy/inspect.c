/* `policy check`, `show` and `explain`, which change nothing. */
#include <errno.h>
#include <string.h>

#include "cli/output.h"
#include "cli/policy/cli.h"
#include "cli/settings_rows.h"
#include "common/clock.h"
#include "common/status.h"
#include "policy/decide.h"
#include "state/warnings.h"

static const char check_help[] =
    "Usage: postern policy check [FILE] [--system] [--json] [OPTIONS]\n"
    "\n"
    "Reports every fault and warning in the policy's layers, with FILE as one more.\n"
    "It also runs their `tests`, without the saved grants. Exits with 2 on a fault, and with 1 if a test fails.\n"
    "\n"
    "  --system  check FILE as /etc/postern/policy.json, which may lock, and without the other layers\n"
    "\n"
    "Examples\n"
    "  postern policy check\n"
    "  postern policy check ci-policy.json --json\n"
    "  postern policy check company.json --system\n";

static const char show_help[] =
    "Usage: postern policy show [--json] [OPTIONS]\n"
    "\n"
    "Prints the merged policy and the saved grants, with the origin of each line,\n"
    "and then which of your own settings come along into a sandbox.\n"
    "\n"
    "Examples\n"
    "  postern policy show\n"
    "  postern policy show --policy ci-policy.json --json\n";

static const char explain_help[] =
    "Usage: postern policy explain HOST[:PORT] [--program PATH] [--json] [OPTIONS]\n"
    "\n"
    "Prints allow, deny or ask, then the rule that says so and its file. The port is 443 unless given.\n"
    "It looks no name up, so a name that is allowed can still be refused for its address.\n"
    "\n"
    "  --program PATH  the executable that connects, for rules with `programs`\n"
    "\n"
    "Examples\n"
    "  postern policy explain docs.example.com\n"
    "  postern policy explain git.example.com:22 --allow '*.example.com'\n";

static int parse(const char *help, struct flag own, size_t most_words, int argc, char **argv,
                 struct options *ret, bool *ret_json, struct error *err)
{
    const struct flag flags[] = {{"--json", .on = ret_json}, own, {0}};

    return options_parse(&(struct flag_syntax){help, flags, .most_words = most_words}, true, argc, argv, ret,
                         err);
}

/* What a connection would come to, short of looking a name up. */
static struct decision decide_unresolved(const struct policy *policy, const struct grants *grants,
                                         const struct host *host, uint16_t port, const char *typed_program)
{
    scoped_text real = typed_program ? realpath(typed_program, NULL) : NULL;
    const char *program = real ? real : typed_program ? typed_program : PROGRAM_OTHER;
    const struct decision decision = decide_host_for(policy, grants, host, port, program);

    if (decision.verdict != VERDICT_ALLOW || !host->is_address)
        return decision;

    const struct decision judged = decide_address(policy, grants, host, port, program, &host->address, false);

    return judged.verdict == VERDICT_ALLOW ? decision : judged;
}

/* ---- check */

static void report(const char *level, const char *place, const char *text, bool json)
{
    if (!json) {
        tell_user("%s%s: %s", text_equal(level, "warning") ? "warning: " : "", place, text);
        return;
    }

    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "level", level);
    json_set_text(object, "place", place);
    json_set_text(object, "message", text);
    print_json_line(object);
}

/* Returns how many failed. */
static size_t run_tests(const struct draft *draft, bool json)
{
    size_t failed = 0;

    for (size_t i = 0; i < draft->test_count; i++) {
        const struct policy_test *test = &draft->tests[i];
        const struct decision decision =
            decide_unresolved(draft->policy, NULL, &test->host, test->port, test->program);
        char endpoint[ENDPOINT_SIZE];

        if (decision.verdict == test->expect)
            continue;
        endpoint_format(&test->host, test->port, endpoint);

        scoped_text text =
            text_format("the test expects %s for %s, but gets %s: %s", verdict_name(test->expect), endpoint,
                        verdict_name(decision.verdict), decision.reason);

        report("test", test->origin, text, json);
        failed++;
    }
    return failed;
}

static void print_summary(const struct loaded_policy *loaded, size_t failed)
{
    const size_t *totals = loaded->draft.diagnostics.totals;
    const size_t faults = totals[DIAGNOSTIC_FAULT],
                 warnings = totals[DIAGNOSTIC_WARNING] + totals[DIAGNOSTIC_ADVICE];
    size_t files = 0;

    for (size_t i = 0; i < SOURCE_COUNT; i++)
        files += loaded->sources.files[i].text.present;
    if (loaded->draft.test_count && !faults)
        print_line("%s: %zu of %zu tests passed", failed ? "failed" : "ok", loaded->draft.test_count - failed,
                   loaded->draft.test_count);
    if (failed)
        return;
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

    if (parse(check_help, (struct flag){"--system", .on = &loaded.option_is_system}, 1, argc, argv, &options,
              &json, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (options.words.count && options.policy_file) {
        tell_user("give either FILE or --policy, not both");
        return EXIT_USAGE;
    }
    if (options.words.count)
        options.policy_file = options.words.items[0];
    if (loaded.option_is_system && !options.policy_file) {
        tell_user("--system needs a FILE");
        return EXIT_USAGE;
    }
    if (loaded_policy_read(&loaded, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    for (size_t i = 0; i < diagnostics->count; i++)
        report(diagnostics->items[i].level == DIAGNOSTIC_FAULT ? "fault" : "warning",
               diagnostics->items[i].place, diagnostics->items[i].text, json);

    const size_t failed = diagnostics->totals[DIAGNOSTIC_FAULT] ? 0 : run_tests(&loaded.draft, json);

    if (!json)
        print_summary(&loaded, failed);
    return diagnostics->totals[DIAGNOSTIC_FAULT] ? EXIT_USAGE : failed ? EXIT_NO : 0;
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
    if (row->rule && row->rule->programs.count)
        json_set_strings(object, "programs", &row->rule->programs);
    if (row->rule && row->rule->max_upload_mb)
        json_set_integer(object, "max_upload_mb", row->rule->max_upload_mb);
    if (row->is_locked)
        json_set_flag(object, "locked", true);
    json_set_text(object, "reason", row->reason);
    json_set_text(object, "origin", row->origin ? row->origin : "default");
    return object;
}

static void print_row_as_json(UNUSED void *unused, const struct policy_row *row)
{
    print_json_line(policy_row_to_json(row));
}

struct showing {
    const struct policy *policy;
    policy_row_visitor *visit;
    void *context;
};

static void show_row(void *context, const struct policy_row *row)
{
    const struct showing *showing = context;
    struct policy_row marked = *row;

    marked.is_locked = policy_locks(showing->policy, row->key) &&
                       (!row->origin || text_starts_with(row->origin, SYSTEM_POLICY ":"));
    showing->visit(showing->context, &marked);
}

static bool is_locked_out(const struct policy *policy, const struct grant *grant)
{
    const char *key = grant->kind == GRANT_COMMAND    ? "commands"
                      : grant->kind != GRANT_IDENTITY ? "network.allow"
                                                      : "credentials";
    scoped_text git_key = text_format("git.%.*s", (int)strcspn(grant->subject, " "), grant->subject);

    return !grant_holds(
        grant,
        policy_locks(policy,
                     grant->kind == GRANT_IDENTITY && !text_equal(git_key, "git.login") ? git_key : key));
}

static void show_grant(struct showing *showing, const struct grant *grant)
{
    char until[TIMESTAMP_SIZE];

    timestamp_format(grant->expires_ms, until);

    scoped_text key = text_format("%s.%s", grant_kind_name(grant->kind), grant->allow ? "allow" : "deny");
    scoped_text origin = text_format(
        "grant %s (%s%s%s%s)", grant->id, grant_scope_name(grant->scope), grant->expires_ms ? ", until " : "",
        grant->expires_ms ? until : "",
        is_locked_out(showing->policy, grant) ? "; has no effect, as " SYSTEM_POLICY " locks this" : "");
    const struct network_rule rule = {.private = grant->private};

    show_row(showing, &(struct policy_row){key, grant->subject, origin, grant->reason, .rule = &rule});
}

static void visit_all(const struct loaded_policy *loaded, policy_row_visitor *visit, void *context)
{
    struct showing showing = {loaded->draft.policy, visit, context};

    policy_visit_network(showing.policy, show_row, &showing);
    MAP_FOREACH(entry, &loaded->grants.by_id)
        show_grant(&showing, entry->value);
    policy_visit_rest(showing.policy, show_row, &showing);
}

int policy_command_show(int argc, char **argv)
{
    scoped_options options = {0};
    scoped_loaded_policy loaded = {0};
    bool json = false;
    struct error err;

    if (parse(show_help, (struct flag){0}, 0, argc, argv, &options, &json, &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    scoped_json settings = settings_rows_fetch(&options);

    if (loaded_policy_open(&loaded, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    struct columns columns = {0};

    diagnostics_warn(&loaded.draft.diagnostics);
    if (!json)
        visit_all(&loaded, measure_row, &columns);
    visit_all(&loaded, json ? print_row_as_json : print_row, &columns);
    columns = (struct columns){0};
    settings_rows_visit(settings, loaded.draft.policy, measure_row, &columns);
    settings_rows_visit(settings, loaded.draft.policy, json ? print_row_as_json : print_row, &columns);
    return 0;
}

/* ---- explain */

struct explanation {
    struct host host;
    uint16_t port;
    const char *program;
    struct decision decision;
    bool is_locked;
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

    explanation->decision = decide_unresolved(policy, &loaded->grants, host, port, explanation->program);
    explanation->is_locked =
        policy_locks(policy, "network.allow") ||
        (explanation->decision.by == BY_DEFAULT && policy_locks(policy, "network.default"));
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
    if (explanation->is_locked)
        print_line("  locked  by " SYSTEM_POLICY);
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
    json_set_flag(object, "locked", explanation->is_locked);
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

    if (parse(explain_help, (struct flag){"--program", .value = &explanation.program}, 1, argc, argv,
              &options, &json, &err) < 0 ||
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
