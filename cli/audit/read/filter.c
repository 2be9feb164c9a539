#include "cli/audit/read/filter.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <time.h>

static const char *const known_decisions[] = {"allow",       "deny",    "allowed",   "denied",
                                              "unavailable", "expired", "abandoned", "cancelled",
                                              "suspended",   "lost",    NULL};
static const char *const known_deciders[] = {"rule",     "default", "grant",  "hook",
                                             "guardian", "user",    "system", NULL};
static const char *const known_events[] = {"session.start",
                                           "session.end",
                                           "session.recover",
                                           "environment.lost",
                                           "call.start",
                                           "call.end",
                                           "call.programs",
                                           "turn.start",
                                           "turn.steer",
                                           "identity.decision",
                                           "audit.prune",
                                           "net.decision",
                                           "net.close",
                                           "command.decision",
                                           "permission.decision",
                                           "ask.open",
                                           "review",
                                           "ask.close",
                                           "policy.change",
                                           "file.changes",
                                           "file.undo",
                                           "file.restore",
                                           "file.discard",
                                           "file.quarantine",
                                           "file.nested_repository",
                                           "file.staged",
                                           "file.warning",
                                           NULL};

/* "ask" stands for ask.open and ask.close. */
static bool word_covers(const char *word, const char *name)
{
    return name && text_starts_with(name, word) && (name[strlen(word)] == '\0' || name[strlen(word)] == '.');
}

static bool any_covers(const struct strings *words, const char *name)
{
    for (size_t i = 0; i < words->count; i++)
        if (word_covers(words->items[i], name))
            return true;
    return false;
}

static int check_words(const char *flag, struct strings *words, const char *const *known, struct error *err)
{
    for (size_t i = 0; i < words->count; i++) {
        size_t at = 0;

        for (char *letter = words->items[i]; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        while (known[at] && !word_covers(words->items[i], known[at]))
            at++;
        if (!known[at]) {
            scoped_text choices = strings_join(&(struct strings){(char **)known, at}, ", ");

            return error_say(err, EINVAL, "%s has no \"%s\"; it takes %s", flag, words->items[i], choices);
        }
    }
    return 0;
}

static bool read_age(const char *text, int64_t *ret_ms)
{
    static const char units[] = "smhdw";
    static const int64_t seconds[] = {1, 60, 3600, 86400, 7 * 86400};
    const size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] && !text[digits + 1] ? strchr(units, text[digits]) : NULL;
    scoped_text number = text_copy_part(text, digits);
    uint64_t count;

    if (!unit || !text_to_number(number, 1000000000, &count))
        return false;
    *ret_ms = clock_wall_ms() - (int64_t)count * seconds[unit - units] * 1000;
    return true;
}

static bool read_date(const char *text, int64_t *ret_ms)
{
    static const char *const forms[] = {"%FT%T", "%F %T", "%FT%R", "%F %R", "%F"};

    for (size_t i = 0; i < ARRAY_COUNT(forms); i++) {
        struct tm parts = {0}, zone = {0};
        const char *rest = strptime(text, forms[i], &parts);
        char *after_fraction = NULL;
        const double fraction = rest && *rest == '.' ? strtod(rest, &after_fraction) : 0;
        const int day = parts.tm_mday;

        if (after_fraction)
            rest = after_fraction;
        if (rest && *rest)
            rest = strptime(rest, "%z", &zone);
        if (rest && !*rest && fraction < 1 && strspn(text, "0123456789") == 4) {
            *ret_ms = ((int64_t)timegm(&parts) - zone.tm_gmtoff) * 1000 + (int64_t)(fraction * 1000 + 0.001);
            return parts.tm_mday == day; /* Not 30 February. */
        }
    }
    return false;
}

int since_parse(const char *text, int64_t *ret_ms, struct error *err)
{
    if (!read_age(text, ret_ms) && !read_date(text, ret_ms))
        return error_say(err, EINVAL,
                         "--since takes an age such as 30m, 2h or 7d, or a time such as 2026-01-31 or "
                         "2026-01-31T09:00Z, not \"%s\"",
                         text);
    return 0;
}

int audit_filter_finish(struct audit_filter *filter, struct error *err)
{
    filter->patterns = must_allocate(filter->hosts.count, sizeof *filter->patterns);
    for (size_t i = 0; i < filter->hosts.count; i++)
        if (pattern_parse(filter->hosts.items[i], PORTS_ALL, &filter->patterns[i], err) < 0)
            return error_wrap(err, "--host");
    if (check_words("--decision", &filter->decisions, known_decisions, err) < 0 ||
        check_words("--by", &filter->deciders, known_deciders, err) < 0 ||
        check_words("--event", &filter->events, known_events, err) < 0)
        return error_result(err);
    if (!filter->since)
        return 0;
    if (since_parse(filter->since, &filter->since_ms, err) < 0)
        return error_result(err);
    timestamp_format(filter->since_ms > 0 ? filter->since_ms : 0, filter->since_stamp);
    return 0;
}

void audit_filter_free(struct audit_filter *filter)
{
    strings_free(&filter->hosts);
    strings_free(&filter->decisions);
    strings_free(&filter->deciders);
    strings_free(&filter->events);
    free(filter->patterns);
}

/* Quotes inside a JSON string are escaped, so a quoted word before a colon is always a key. */
bool line_peek(const char *line, const char *quoted_key, char *into, size_t size)
{
    for (const char *at = line; (at = strstr(at, quoted_key));) {
        const bool escaped = at > line && at[-1] == '\\';

        at += strlen(quoted_key);
        if (escaped || *at != ':')
            continue;
        at += 1 + (at[1] == ' ');

        const size_t length = *at == '"' ? strcspn(at + 1, "\"\\") : size;

        if (length >= size || at[1 + length] != '"')
            return false;
        memcpy(into, at + 1, length);
        into[length] = '\0';
        return true;
    }
    return false;
}

/* With a negative port, any. */
static bool host_matches(const struct audit_filter *filter, const char *text, int64_t port)
{
    struct host host;
    struct error ignored;

    if (!text || host_parse(text, strlen(text), &host, &ignored) < 0)
        return false;
    for (const struct pattern *pattern = filter->patterns; pattern < filter->patterns + filter->hosts.count;
         pattern++)
        if (pattern_matches(pattern, &host, port < 0 ? pattern->port : (uint16_t)port))
            return true;
    return false;
}

/* Grants and permission asks name patterns, and a person looking for a host wants those that cover it. */
static bool names_host(const struct audit_filter *filter, const char *named, enum pattern_ports unstated)
{
    struct pattern pattern;
    struct error ignored;

    if (!named || pattern_parse(named, unstated, &pattern, &ignored) < 0)
        return false;
    for (const struct pattern *wanted = filter->patterns; wanted < filter->patterns + filter->hosts.count;
         wanted++) {
        const uint16_t port = wanted->ports == PORTS_ONE   ? wanted->port
                              : pattern.ports == PORTS_ONE ? pattern.port
                                                           : 443;

        if (pattern_matches_port(&pattern, port) &&
            (pattern_matches(wanted, &pattern.host, port) || pattern_matches(&pattern, &wanted->host, port)))
            return true;
    }
    return false;
}

/* The lines of a policy.change are such as "network.allow *.example.com (private)". */
static bool lists_rule_for_host(const struct audit_filter *filter, const cJSON *lines)
{
    const cJSON *line;

    cJSON_ArrayForEach(line, lines) {
        scoped_text words = text_copy(cJSON_GetStringValue(line));
        char *rest = words;
        const char *key = strsep(&rest, " "), *pattern = strsep(&rest, " ");

        if (text_equal(key, "network.default") ||
            names_host(filter, pattern, text_equal(key, "network.deny") ? PORTS_ALL : PORTS_WEB))
            return true;
    }
    return false;
}

static bool changes_host(const struct audit_filter *filter, const cJSON *change)
{
    const bool denies = text_equal(json_text(change, "decision"), "deny");

    if (text_equal(json_text(change, "kind"), "network"))
        return names_host(filter, json_text(change, "subject"), denies ? PORTS_ALL : PORTS_WEB);
    return lists_rule_for_host(filter, json_get(change, "added")) ||
           lists_rule_for_host(filter, json_get(change, "removed"));
}

/* A remote is HOST[:PORT]/PATH. */
static bool is_remote_on_host(const struct audit_filter *filter, const char *remote)
{
    scoped_text host = text_copy_part(remote, strcspn(remote, *remote == '[' ? "/" : ":/"));

    return *host && host_matches(filter, host, -1);
}

static bool is_about_host(const struct audit_filter *filter, const cJSON *record)
{
    const cJSON *named, *hosts = json_get(record, "hosts");

    if (text_equal(json_text(record, "event"), "policy.change"))
        return changes_host(filter, record);
    cJSON_ArrayForEach(named, hosts)
        if (names_host(filter, cJSON_GetStringValue(named), PORTS_WEB))
            return true;
    return host_matches(filter, json_text(record, "host"), json_integer(record, "port", -1)) ||
           is_remote_on_host(filter, json_text_or(record, "remote", ""));
}

static bool mentions_any(const char *line, const struct strings *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (strstr(line, words->items[i]))
            return true;
    return words->count == 0;
}

bool audit_filter_may_match(const struct audit_filter *filter, const char *line)
{
    char host[HOST_SIZE];

    if (!mentions_any(line, &filter->events) || !mentions_any(line, &filter->deciders))
        return false;
    if (filter->hosts.count == 0)
        return true;
    return line_peek(line, "\"host\"", host, sizeof host)
               ? host_matches(filter, host, -1)
               : strstr(line, "\"host") || strstr(line, "\"remote\"") || strstr(line, "\"policy.change\"");
}

const char *record_decision(const cJSON *record)
{
    const char *outcome = json_text(record, "outcome"), *kind = json_text(record, "kind");

    /* A network ask is followed by a net.decision; the others' close is their decision. */
    if (outcome && kind && !text_equal(kind, "network") && !text_equal(outcome, "suspended"))
        return text_equal(outcome, "allowed") ? "allow" : "deny";
    return text_ends_with(json_text_or(record, "event", ""), ".decision") ? json_text(record, "decision")
                                                                          : NULL;
}

bool audit_filter_matches(const struct audit_filter *filter, const cJSON *record)
{
    return (!filter->events.count || any_covers(&filter->events, json_text(record, "event"))) &&
           (!filter->deciders.count || any_covers(&filter->deciders, json_text(record, "by"))) &&
           (!filter->decisions.count || any_covers(&filter->decisions, record_decision(record)) ||
            any_covers(&filter->decisions, json_text(record, "outcome"))) &&
           strcmp(json_text_or(record, "time", ""), filter->since_stamp) >= 0 &&
           (!filter->hosts.count || is_about_host(filter, record));
}
