/* The readers of single values. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "policy/file/reader.h"

enum {
    NUMBER_MAX = 1000000000
};

static void replace_text(char **field, const char *text)
{
    free(*field);
    *field = text_copy(text);
}

static void record_number(struct reader *reader, struct policy *policy, const cJSON *value, uint64_t number)
{
    scoped_text shown = text_format("%" PRIu64, number);

    reader_record(reader, policy, value, "", shown);
}

void read_version(struct reader *reader, UNUSED const struct key *key, const cJSON *value, UNUSED void *field)
{
    if (!cJSON_IsNumber(value) || value->valuedouble != POLICY_VERSION)
        reader_fault(reader, value, "must be the number %d%s", POLICY_VERSION,
                     cJSON_IsNumber(value) ? "; a later version needs a newer Postern" : ", without quotes");
}

void read_ignored_text(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                       UNUSED void *field)
{
    expect_text(reader, value);
}

void read_flag(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    if (!cJSON_IsBool(value))
        reader_fault(reader, value, "must be true or false, without quotes");
    *(bool *)field = cJSON_IsTrue(value);
}

/* An empty text is the same as none. */
void read_text(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    if (!text_equal(cJSON_GetStringValue(value), ""))
        replace_text(field, expect_text(reader, value));
}

/* One word of a command. Only the first can't be empty. */
void read_word(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    struct strings *words = field;
    const char *word =
        words->count && cJSON_IsString(value) ? value->valuestring : expect_text(reader, value);

    if (word)
        strings_add(words, word);
}

static void set_name(struct reader *reader, const cJSON *value, char **field, const char *name)
{
    replace_text(field, name);
    reader_record(reader, reader->policy, value, "", name);
}

void read_name(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    if (expect_text(reader, value))
        set_name(reader, value, field, value->valuestring);
}

void read_provider(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    static const char *const providers[] = {"responses", "chat", "anthropic", NULL};
    const int choice = expect_choice(reader, value, providers);

    if (choice >= 0)
        set_name(reader, value, field, providers[choice]);
}

/* Neither a fault nor `policy show` repeats a URL's password. */
char *expect_url(struct reader *reader, const cJSON *value, bool may_be_https)
{
    const char *url = expect_text(reader, value);
    struct error err;
    struct host host;
    uint16_t port;

    if (!url)
        return NULL;
    if (strncasecmp(url, "http://", 7) != 0 && !(may_be_https && strncasecmp(url, "https://", 8) == 0)) {
        reader_fault(reader, value, "must be a URL that starts with http://%s",
                     may_be_https ? " or https://" : "");
        return NULL;
    }

    const char *authority = strstr(url, "://") + 3, *end = authority + strcspn(authority, "/?#");
    const char *user_end = memrchr(authority, '@', (size_t)(end - authority));
    const char *start = user_end ? user_end + 1 : authority;

    if (endpoint_parse(start, (size_t)(end - start), 80, &host, &port, &err) < 0) {
        reader_fault(reader, value, "the URL's host is not valid: %s", err.text);
        return NULL;
    }
    return text_format("%.*s%s%s", (int)(authority - url), url, user_end ? "***@" : "", start);
}

static void set_url(struct reader *reader, const cJSON *value, char **field, bool may_be_https)
{
    scoped_text shown = expect_url(reader, value, may_be_https);

    if (!shown)
        return;
    replace_text(field, value->valuestring);
    reader_record(reader, reader->policy, value, "", shown);
}

void read_url(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    set_url(reader, value, field, true);
}

void read_proxy(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    if (text_equal(cJSON_GetStringValue(value), ""))
        set_name(reader, value, field, "");
    else
        set_url(reader, value, field, false);
}

/* Only the policy's own numbers are listed; one inside a hook is shown with the hook. */
void read_number(struct reader *reader, const struct key *key, const cJSON *value, void *field)
{
    if (expect_number(reader, value, NUMBER_MAX, field) && key->traits & KEY_LOOSENS)
        record_number(reader, reader->policy, value, *(uint64_t *)field);
}

void read_ask_timeout(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                      UNUSED void *field)
{
    uint64_t seconds;

    if (!expect_number(reader, value, NUMBER_MAX, &seconds))
        return;

    struct policy *policy =
        seconds > reader->policy->approvals.timeout_seconds ? reader_loosen(reader) : reader->policy;

    policy->approvals.timeout_seconds = seconds;
    record_number(reader, policy, value, seconds);
}

void read_syslog(struct reader *reader, const struct key *key, const cJSON *value, UNUSED void *field)
{
    struct policy *policy =
        reader->policy->audit.syslog && cJSON_IsFalse(value) ? reader_loosen(reader) : reader->policy;

    read_flag(reader, key, value, &policy->audit.syslog);
    reader_record(reader, policy, value, "", policy->audit.syslog ? "true" : "false");
}

void read_limit(struct reader *reader, const struct key *key, const cJSON *value, void *field)
{
    const size_t member = key->offset - offsetof(struct policy, limits);
    const uint64_t *unset = (const uint64_t *)((const char *)&reader->draft->default_limits + member);
    const uint64_t in_force = *(uint64_t *)field ? *(uint64_t *)field : *unset;
    uint64_t limit;

    if (!expect_number(reader, value, NUMBER_MAX, &limit))
        return;

    /* A smaller undo store is no tighter: it drops what earlier sessions kept. */
    const bool drops_history = member == offsetof(struct policy_limits, undo_mb) && limit < in_force;
    struct policy *policy =
        (in_force && limit > in_force) || drops_history ? reader_loosen(reader) : reader->policy;

    *(uint64_t *)((char *)policy + key->offset) = limit;
    record_number(reader, policy, value, limit);
}

void read_port(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    struct policy_ports *ports = field;
    uint64_t port;

    if (!expect_number(reader, value, UINT16_MAX, &port))
        return;

    scoped_text shown = text_format("%" PRIu64, port);

    if (reader_position(reader, reader->policy, shown, ports->count) == ports->count)
        *ARRAY_APPEND(ports->items, ports->count) = (uint16_t)port;
    reader_record(reader, reader->policy, value, shown, shown);
}

static char *without_dots(char *absolute)
{
    struct buffer clean = {0};

    for (const char *part; (part = strsep(&absolute, "/"));) {
        if (text_equal(part, "..") && clean.length)
            buffer_truncate(&clean, (size_t)((char *)memrchr(clean.data, '/', clean.length) - clean.data));
        else if (*part && !text_equal(part, ".") && !text_equal(part, ".."))
            buffer_printf(&clean, "/%s", part);
    }
    buffer_add(&clean, clean.length ? "" : "/");
    return buffer_take(&clean);
}

static void add_listed(struct reader *reader, const cJSON *value, struct strings *list, const char *text)
{
    strings_add(list, text);
    reader_record(reader, reader->policy, value, NULL, text);
}

char *expect_host_path(struct reader *reader, const cJSON *value)
{
    const char *path = expect_text(reader, value);

    if (!path)
        return NULL;
    if (path[0] == '$' || (path[0] == '~' && path[1] && path[1] != '/')) {
        reader_refuse(reader, value, "only ~/ is expanded; write that, or the whole path");
        return NULL;
    }

    const char *start = path[0] == '~' ? reader->layer->home : path[0] == '/' ? "" : reader->layer->folder;
    scoped_text joined = text_format("%s/%s", start, path + (path[0] == '~'));

    return without_dots(joined);
}

void read_host_path(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    scoped_text path = expect_host_path(reader, value);

    if (path)
        add_listed(reader, value, field, path);
}

void read_file_setting(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    scoped_text path = expect_host_path(reader, value);

    if (path)
        set_name(reader, value, field, path);
}

void read_program(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    if (!expect_text(reader, value) || !expect_trimmed(reader, value))
        return;
    if (value->valuestring[0] != '/' && !text_starts_with(value->valuestring, "~/"))
        reader_refuse(reader, value, "give a program's whole path, as in \"/usr/bin/curl\"");
    else
        strings_add_owned(field, expect_host_path(reader, value));
}

void read_workspace_pattern(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                            void *field)
{
    const char *pattern = expect_text(reader, value);

    if (!pattern || !expect_trimmed(reader, value))
        return;

    scoped_text framed = text_format("/%s/", pattern);

    if (pattern[0] == '/' || text_starts_with(framed, "/~/") || strstr(framed, "/../"))
        reader_refuse(reader, value, "must lie in the workspace and be relative to it, as in \"secrets/**\"");
    else if (pattern[0] == '!')
        reader_refuse(reader, value, "list an exception under unhide or unprotect, without the !");
    else
        add_listed(reader, value, field, pattern);
}

static bool is_variable_name(const char *name)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789.-";

    return *name && name[strspn(name, letters)] == '\0';
}

static const char *expect_variable(struct reader *reader, const cJSON *value)
{
    const char *name = expect_text(reader, value);

    if (!name || is_variable_name(name))
        return name;
    /* What follows an equals sign may be a secret. */
    reader_fault(reader, value, "\"%.*s\": must be one variable's name, with no value, $ or wildcard",
                 (int)strnlen(name, strcspn(name, "=")), name);
    return NULL;
}

void read_variable(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    replace_text(field, expect_variable(reader, value));
}

void read_variable_setting(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                           void *field)
{
    if (expect_variable(reader, value))
        set_name(reader, value, field, value->valuestring);
}

void read_passed_variable(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                          void *field)
{
    if (expect_variable(reader, value))
        add_listed(reader, value, field, value->valuestring);
}

static void set_variable(struct reader *reader, const cJSON *member, struct strings *list)
{
    const size_t position = reader_position(reader, reader->policy, member->string, list->count);
    scoped_text assignment = text_format("%s=%s", member->string, member->valuestring);

    if (position == list->count)
        strings_add(list, assignment);
    else
        replace_text(&list->items[position], assignment);
    reader_record(reader, reader->policy, member, member->string, assignment);
}

void expect_variables(struct reader *reader, const cJSON *value,
                      void (*take)(struct reader *, const cJSON *, struct strings *), struct strings *list)
{
    const cJSON *member;

    if (!expect_named_values(reader, value))
        return;

    scoped_walk walk = walk_start(reader->document, value);

    while ((member = walk_next(&walk))) {
        if (!is_variable_name(member->string))
            reader_fault(reader, member, "\"%.100s\" is not a variable's name", member->string);
        else if (!cJSON_IsString(member))
            reader_fault(reader, member, "the value of %.100s must be text in double quotes", member->string);
        else
            take(reader, member, list);
    }
}

void read_set_variables(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    expect_variables(reader, value, set_variable, field);
}
