/* Every key of a policy file, and the readers of those that hold objects. packaging/policy.schema.json says
 * the same for editors. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/mcp_query.h"
#include "policy/file/reader.h"
#include "policy/request.h"

enum {
    MEGABYTES_MAX = 1000000000
};

static void read_section(struct reader *reader, const struct key *key, const cJSON *value, UNUSED void *field)
{
    read_object(reader, key->members, value, reader->policy);
}

/* ---- Network rules */

static bool expect_pattern(struct reader *reader, const cJSON *value, enum pattern_ports unstated,
                           struct pattern *ret)
{
    struct error err;

    if (!expect_text(reader, value))
        return false;
    if (pattern_parse(value->valuestring, unstated, ret, &err) == 0)
        return true;
    reader_refuse(reader, value, err.text);
    return false;
}

/* The field comes with `ports` saying what no port means. */
static void read_pattern(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    struct pattern *pattern = field;

    expect_pattern(reader, value, pattern->ports, pattern);
}

static void read_method(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    scoped_text method = text_copy(expect_text(reader, value));

    if (!method)
        return;
    for (char *at = method; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")])
        reader_refuse(reader, value, "must be one HTTP method, such as \"GET\"");
    else
        strings_add(field, method);
}

/* Gives the canonical form, which the caller owns. */
static int path_pattern_parse(const char *text, char **ret, struct error *err)
{
    if (text[0] != '/')
        return error_say(err, EINVAL, "a path starts with a slash, as in \"/v1/**\"");
    if (strchr(text, '?'))
        return error_say(err, EINVAL, "queries are not matched; leave out the ? and what follows it");
    for (const char *at = strstr(text, "**"); at; at = strstr(at + 2, "**"))
        if (at[-1] != '/' || (at[2] != '/' && at[2] != '\0'))
            return error_say(err, EINVAL, "** stands between slashes or at the end, as in \"/v1/**\"");
    return request_path_normalise(text, strlen(text), ret, err);
}

static void read_path(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    struct error err;
    char *pattern;

    if (!expect_text(reader, value))
        return;
    if (path_pattern_parse(value->valuestring, &pattern, &err) < 0)
        reader_refuse(reader, value, err.text);
    else
        strings_add_owned(field, pattern);
}

struct written_rule {
    struct pattern pattern;
    struct network_rule rule;
};

static void read_megabytes(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                           void *field)
{
    uint64_t megabytes;

    if (expect_number(reader, value, MEGABYTES_MAX, &megabytes))
        *(uint32_t *)field = (uint32_t)megabytes;
}

/* A deny takes all but the first two. */
static const struct key allow_keys[] = {
    {"private", read_flag, offsetof(struct written_rule, rule.private)},
    {"max_upload_mb", read_megabytes, offsetof(struct written_rule, rule.max_upload_mb)},
    {"host", read_pattern, offsetof(struct written_rule, pattern), KEY_REQUIRED},
    {"methods", read_method, offsetof(struct written_rule, rule.methods), KEY_LIST | KEY_FILLED},
    {"paths", read_path, offsetof(struct written_rule, rule.paths), KEY_LIST | KEY_FILLED},
    {"programs", read_program, offsetof(struct written_rule, rule.programs), KEY_LIST | KEY_FILLED},
    {"reason", read_text, offsetof(struct written_rule, rule.reason)},
    {0},
};

static bool is_repeated_by(void *later_rule, const void *earlier_rule)
{
    const struct network_rule *later = later_rule, *earlier = earlier_rule;

    return text_equal(earlier->file, later->file) && earlier->private == later->private &&
           !earlier->programs.count && !later->max_upload_mb;
}

/* A rule that only repeats an earlier one of its file could decide nothing. */
static void add_unless_repeated(struct network_rules *rules, struct written_rule *written)
{
    if (!network_rule_is_narrow(&written->rule) &&
        pattern_index_find_same(&rules->whole, &written->pattern, is_repeated_by, &written->rule))
        network_rule_clear(&written->rule);
    else
        network_rules_add(rules, &written->pattern, &written->rule);
}

static void read_rule(struct reader *reader, const struct key *key, const cJSON *value, void *field)
{
    const enum pattern_ports unstated = key->members == allow_keys ? PORTS_WEB : PORTS_ALL;
    struct written_rule written = {.pattern.ports = unstated};

    written.rule.file = reader->layer->name;
    written.rule.line = reader->document ? document_place(value).line : 0;
    if (cJSON_IsObject(value) ? !read_object(reader, key->members, value, &written)
                              : !expect_pattern(reader, value, unstated, &written.pattern)) {
        network_rule_clear(&written.rule);
    } else if (key->members == allow_keys && reader->layer->trusted && reader_is_locked(reader) &&
               !is_within_locked_rules(reader->draft, &written.pattern, &written.rule)) {
        char shown[PATTERN_SIZE];

        pattern_format(&written.pattern, shown);
        refuse_locked(reader, value, shown);
        network_rule_clear(&written.rule);
    } else {
        add_unless_repeated(field, &written);
    }
}

static void read_default(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                         UNUSED void *field)
{
    const int choice = expect_choice(reader, value, network_default_names);

    if (choice < 0)
        return;

    struct policy *policy =
        choice < (int)reader->policy->network.unlisted ? reader_loosen(reader) : reader->policy;

    if (policy == reader->draft->refused)
        refuse_locked(reader, value, network_default_names[choice]);
    policy->network.unlisted = (enum network_default)choice;
    free(policy->network.unlisted_origin);
    policy->network.unlisted_origin = reader_origin(reader, value);
}

/* ---- Command rules */

static void read_verdict(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    const int choice = expect_choice(reader, value, verdict_names);

    *(enum verdict *)field = choice < 0 ? VERDICT_DENY : (enum verdict)choice;
}

static void read_prefix_word(struct reader *reader, const struct key *key, const cJSON *value, void *field)
{
    if (expect_trimmed(reader, value))
        read_word(reader, key, value, field);
}

static const struct key command_keys[] = {
    {"prefix", read_prefix_word, offsetof(struct command_rule, prefix), KEY_LIST | KEY_REQUIRED},
    {"decision", read_verdict, offsetof(struct command_rule, verdict), KEY_REQUIRED},
    {"reason", read_text, offsetof(struct command_rule, reason)},
    {0},
};

static char *command_line(const struct strings *words)
{
    return words->count ? shell_quote((const char *const *)words->items) : text_copy("");
}

static void read_command_rule(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                              UNUSED void *field)
{
    struct command_rule rule = {.verdict = VERDICT_DENY};

    if (read_object(reader, command_keys, value, &rule) && rule.prefix.count &&
        strchr(rule.prefix.items[0], ' '))
        reader_fault(reader, value, "give each word of a prefix by itself, as in [\"git\", \"push\"]");

    /* The strictest rule wins, so an allow is harmless under a lock. */
    struct policy *policy =
        rule.verdict == VERDICT_ALLOW && !reader->layer->trusted ? reader_loosen(reader) : reader->policy;

    rule.text = command_line(&rule.prefix);
    rule.origin = reader_origin(reader, value);
    *ARRAY_APPEND(policy->commands, policy->command_count) = rule;
}

/* ---- Hooks, credentials and MCP servers. After a fault the policy is thrown away, half-read items and all.
 */

static const struct key hook_keys[] = {
    {"command", read_word, offsetof(struct policy_hook, command), KEY_LIST | KEY_REQUIRED},
    {"timeout_seconds", read_number, offsetof(struct policy_hook, timeout_seconds)},
    {0},
};

static void read_hook(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                      UNUSED void *field)
{
    struct policy *policy = reader->policy;
    struct policy_hook *hook = ARRAY_APPEND(policy->approvals.hooks, policy->approvals.hook_count);

    hook->timeout_seconds = POLICY_HOOK_SECONDS;
    hook->is_system = reader->layer->is_system;
    if (!read_object(reader, hook_keys, value, hook) || !hook->command.count)
        return;
    if (text_starts_with(hook->command.items[0], "~/")) {
        scoped_text typed = hook->command.items[0];

        hook->command.items[0] = text_format("%s%s", reader->layer->home, typed + 1);
    }

    scoped_text shown = command_line(&hook->command);

    reader_record(reader, policy, value, NULL, shown);
}

static void read_credential_host(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                                 void *field)
{
    struct policy_credential *credential = field;
    struct pattern pattern;

    if (expect_pattern(reader, value, PORTS_WEB, &pattern))
        *ARRAY_APPEND(credential->hosts, credential->host_count) = pattern;
}

static const struct key credential_keys[] = {
    {"env", read_variable, offsetof(struct policy_credential, env), KEY_REQUIRED},
    {"hosts", read_credential_host, 0, KEY_LIST | KEY_REQUIRED},
    {"programs", read_program, offsetof(struct policy_credential, programs), KEY_LIST | KEY_FILLED},
    {0},
};

static char *credential_variable(const struct reader *reader, const cJSON *value)
{
    const cJSON *member;

    if (!cJSON_IsObject(value))
        return text_copy("");

    scoped_walk walk = walk_start(reader->document, value);

    while ((member = walk_next(&walk)))
        if (text_equal(member->string, "env") && cJSON_IsString(member))
            return text_copy(member->valuestring);
    return text_copy("");
}

/* Entries for one variable become one credential, as the variable holds one placeholder. */
static void read_credential(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                            UNUSED void *field)
{
    struct policy *policy = reader->policy;
    const size_t next = policy->credential_count;
    scoped_text variable = credential_variable(reader, value);
    const size_t position = reader_position(reader, policy, variable, next);
    struct policy_credential *credential = position == next
                                               ? ARRAY_APPEND(policy->credentials, policy->credential_count)
                                               : &policy->credentials[position];
    const size_t earlier_hosts = credential->host_count;

    if (!read_object(reader, credential_keys, value, credential))
        return;
    for (size_t i = earlier_hosts; i < credential->host_count; i++) {
        char host[PATTERN_SIZE];

        pattern_format(&credential->hosts[i], host);

        scoped_text programs = strings_join(&credential->programs, ", ");
        scoped_text shown =
            text_format("%.100s for %s%s%.300s", credential->env, host, *programs ? ", from " : "", programs);

        reader_record(reader, policy, value, NULL, shown);
    }
}

static void add_assignment(UNUSED struct reader *reader, const cJSON *member, struct strings *list)
{
    strings_add_owned(list, text_format("%s=%s", member->string, member->valuestring));
}

static void read_server_variables(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                                  void *field)
{
    expect_variables(reader, value, add_assignment, field);
}

static void add_header(struct reader *reader, const cJSON *member, struct strings *list)
{
    if (strpbrk(member->valuestring, "\r\n"))
        reader_fault(reader, member, "the value of %.100s can't hold a line break", member->string);
    else
        add_assignment(reader, member, list);
}

static void read_server_headers(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                                void *field)
{
    expect_variables(reader, value, add_header, field);
}

static void read_server_url(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                            void *field)
{
    struct policy_mcp_server *server = field;
    scoped_text shown = expect_url(reader, value, true);
    const char *query = shown ? strchr(shown, '?') : NULL;

    if (shown && !text_equal(shown, value->valuestring)) {
        reader_fault(reader, value, "can't hold a password");
        return;
    }
    if (query)
        strings_add_owned(&server->headers, text_format(MCP_QUERY_NAME "=%s", query));
    server->url = query ? text_copy_part(shown, (size_t)(query - shown)) : TAKE(shown);
}

static const struct key mcp_server_keys[] = {
    {"command", read_word, offsetof(struct policy_mcp_server, command), KEY_LIST},
    {"env", read_server_variables, offsetof(struct policy_mcp_server, env)},
    {"url", read_server_url},
    {"headers", read_server_headers, offsetof(struct policy_mcp_server, headers)},
    {0},
};

static void read_mcp_server(struct reader *reader, const cJSON *member)
{
    struct policy *policy = reader->policy;
    const size_t position = reader_position(reader, policy, member->string, policy->agent.mcp_server_count);

    if (position == policy->agent.mcp_server_count)
        ARRAY_APPEND(policy->agent.mcp_servers, policy->agent.mcp_server_count)->name =
            text_copy(member->string);

    struct policy_mcp_server *server = &policy->agent.mcp_servers[position];

    strings_free(&server->command);
    strings_free(&server->env);
    strings_free(&server->headers);
    free(TAKE(server->url));
    if (read_object(reader, mcp_server_keys, member, server) &&
        (server->url ? server->command.count || server->env.count
                     : !server->command.count || server->headers.count))
        reader_fault(reader, member,
                     "give either \"command\", which takes \"env\", or \"url\", which takes \"headers\"");

    scoped_text command = command_line(&server->command);
    scoped_text shown = text_format("%s: %s", server->name, server->url ? server->url : command);

    reader_record(reader, policy, member, server->name, shown);
}

static void read_mcp_servers(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                             UNUSED void *field)
{
    const cJSON *member;

    if (!expect_named_values(reader, value))
        return;

    scoped_walk walk = walk_start(reader->document, value);

    while ((member = walk_next(&walk))) {
        if (*member->string)
            read_mcp_server(reader, member);
        else
            reader_fault(reader, member, "a server needs a name");
    }
}

/* ---- Tests */

static void read_test_host(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                           void *field)
{
    struct policy_test *test = field;
    const char *text = expect_text(reader, value);
    struct error err;

    if (text && endpoint_parse(text, strlen(text), 443, &test->host, &test->port, &err) < 0)
        reader_refuse(reader, value, err.text);
}

static void read_test_program(struct reader *reader, const struct key *key, const cJSON *value, void *field)
{
    scoped_strings read = {0};

    read_program(reader, key, value, &read);
    *(char **)field = read.count ? text_copy(read.items[0]) : NULL;
}

static const struct key test_keys[] = {
    {"host", read_test_host, 0, KEY_REQUIRED},
    {"program", read_test_program, offsetof(struct policy_test, program)},
    {"expect", read_verdict, offsetof(struct policy_test, expect), KEY_REQUIRED},
    {0},
};

static void read_test(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                      UNUSED void *field)
{
    struct policy_test *test = ARRAY_APPEND(reader->draft->tests, reader->draft->test_count);

    test->origin = reader_origin(reader, value);
    read_object(reader, test_keys, value, test);
}

/* ---- The sections */

static const struct key network_keys[] = {
    {"default", read_default},
    {"allow", read_rule, IN_POLICY(network.allow), KEY_LIST | KEY_RULES | KEY_LOOSENS | KEY_WEIGHS,
     allow_keys},
    {"deny", read_rule, IN_POLICY(network.deny), KEY_LIST | KEY_RULES, allow_keys + 2},
    {"host_ports", read_port, IN_POLICY(network.host_ports), KEY_LIST | KEY_LOOSENS},
    {"publish", read_port, IN_POLICY(network.publish), KEY_LIST | KEY_LOOSENS},
    {"upstream_proxy", read_proxy, IN_POLICY(network.upstream_proxy), KEY_LOOSENS},
    {0},
};

static const struct key files_keys[] = {
    {"read", read_host_path, IN_POLICY(files.read), KEY_LIST | KEY_LOOSENS},
    {"write", read_host_path, IN_POLICY(files.write), KEY_LIST | KEY_LOOSENS},
    {"hide", read_workspace_pattern, IN_POLICY(files.hide), KEY_LIST},
    {"protect", read_workspace_pattern, IN_POLICY(files.protect), KEY_LIST},
    {"unhide", read_workspace_pattern, IN_POLICY(files.unhide), KEY_LIST | KEY_LOOSENS},
    {"unprotect", read_workspace_pattern, IN_POLICY(files.unprotect), KEY_LIST | KEY_LOOSENS},
    {0},
};

static const struct key env_keys[] = {
    {"pass", read_passed_variable, IN_POLICY(env.pass), KEY_LIST | KEY_LOOSENS},
    {"set", read_set_variables, IN_POLICY(env.set), KEY_LOOSENS},
    {0},
};

static const struct key limits_keys[] = {
    {"seconds", read_limit, IN_POLICY(limits.seconds)},
    {"processes", read_limit, IN_POLICY(limits.processes)},
    {"memory_mb", read_limit, IN_POLICY(limits.memory_mb)},
    {"tmp_mb", read_limit, IN_POLICY(limits.tmp_mb)},
    {"undo_mb", read_limit, IN_POLICY(limits.undo_mb)},
    {0},
};

static const struct key guardian_keys[] = {
    {"provider", read_provider, IN_POLICY(approvals.guardian.provider), KEY_LOOSENS},
    {"model", read_name, IN_POLICY(approvals.guardian.model), KEY_LOOSENS},
    {"base_url", read_url, IN_POLICY(approvals.guardian.base_url), KEY_LOOSENS},
    {"api_key_env", read_variable_setting, IN_POLICY(approvals.guardian.api_key_env), KEY_LOOSENS},
    {0},
};

static const struct key approvals_keys[] = {
    {"timeout_seconds", read_ask_timeout, 0, KEY_LOOSENS | KEY_WEIGHS},
    {"hooks", read_hook, 0,
     KEY_LIST | KEY_LOOSENS | KEY_WEIGHS}, /* Under a lock, a user's hook can only deny. */
    {"guardian", read_section, .members = guardian_keys},
    {0},
};

static const struct key agent_keys[] = {
    {"provider", read_provider, IN_POLICY(agent.provider), KEY_LOOSENS},
    {"model", read_name, IN_POLICY(agent.model), KEY_LOOSENS},
    {"base_url", read_url, IN_POLICY(agent.base_url), KEY_LOOSENS},
    {"api_key_env", read_variable_setting, IN_POLICY(agent.api_key_env), KEY_LOOSENS},
    {"fallback_model", read_name, IN_POLICY(agent.fallback_model), KEY_LOOSENS},
    {"context_tokens", read_number, IN_POLICY(agent.context_tokens), KEY_LOOSENS},
    {"mcp_servers", read_mcp_servers, 0, KEY_LOOSENS},
    {0},
};

static const struct key audit_keys[] = {
    {"signing_key", read_file_setting, IN_POLICY(audit.signing_key), KEY_LOOSENS},
    {"syslog", read_syslog, 0, KEY_LOOSENS | KEY_WEIGHS},
    {0},
};

const struct key policy_keys[] = {
    {"version", read_version},
    {"locked", read_lock, 0, KEY_LIST},
    {"network", read_section, .members = network_keys},
    {"files", read_section, .members = files_keys},
    {"env", read_section, .members = env_keys},
    {"commands", read_command_rule, 0, KEY_LIST | KEY_RULES},
    {"limits", read_section, .members = limits_keys},
    {"approvals", read_section, .members = approvals_keys},
    {"credentials", read_credential, 0, KEY_LIST | KEY_LOOSENS},
    {"agent", read_section, .members = agent_keys},
    {"git", read_section, .members = git_keys},
    {"audit", read_section, .members = audit_keys},
    {"tests", read_test, 0, KEY_LIST},
    {"$schema", read_ignored_text},
    {0},
};
