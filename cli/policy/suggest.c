/* `policy suggest`: the smallest policy that allows what one session used. */
#include <stdio.h>
#include <string.h>

#include "cli/audit/check/chain.h"
#include "cli/confined.h"
#include "cli/policy/cli.h"
#include "common/status.h"
#include "state/places.h"

static const char help[] =
    "Usage: postern policy suggest [SESSION | --last]\n"
    "\n"
    "Prints the smallest policy that allows the connections a session made (default: the last session), and\n"
    "leaves out what was denied. To learn what a build needs, run it with \"default\": \"report\" first.\n"
    "\n"
    "Examples\n"
    "  postern policy suggest --last > ci-policy.json\n";

/* What a session did with one host and port. */
struct use {
    struct host host;
    uint16_t port;
    bool allowed, private;
    bool narrow;        /* Some request was denied, so only those that were allowed may be. */
    struct map methods; /* Of a struct map of paths. */
};

struct usage {
    struct map uses;
    struct map host_ports, publish; /* Sets of numbers, as text. */
};

static void free_set(void *set)
{
    map_free(set, NULL);
    free(set);
}

static void free_use(void *value)
{
    struct use *use = value;

    map_free(&use->methods, free_set);
    free(use);
}

static void usage_free(struct usage *usage)
{
    map_free(&usage->uses, free_use);
    map_free(&usage->host_ports, NULL);
    map_free(&usage->publish, NULL);
}

static struct use *find_use(struct usage *usage, const struct host *host, uint16_t port, bool create)
{
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(host, port, endpoint);

    struct use *use = map_get(&usage->uses, endpoint);

    if (!use && create) {
        use = NEW(struct use);
        *use = (struct use){*host, port};
        map_put(&usage->uses, endpoint, use);
    }
    return use;
}

static void note_address(struct use *use, const char *text)
{
    struct address address;

    if (text && address_parse(text, &address) && address_classify(&address) != ADDRESS_PUBLIC)
        use->private = true;
}

static void note_request(struct use *use, const char *method, const char *path)
{
    if (path[0] != '/' || strchr(path, '*')) /* As a pattern, it would allow more than itself. */
        return;
    if (!map_get(&use->methods, method))
        map_put(&use->methods, method, NEW(struct map));
    map_put(map_get(&use->methods, method), path, use);
}

static void note_decision(struct use *use, const cJSON *record)
{
    const char *method = json_text(record, "method"), *by = json_text(record, "by");

    if (text_equal(json_text(record, "decision"), "allow")) {
        use->allowed = true;
        note_address(use, use->host.text);
        if (method)
            note_request(use, method, json_text_or(record, "path", ""));
    } else if (!text_equal(by, "system") && !text_equal(by, "default")) {
        /* Somebody decided so; a refusal for want of an answer takes nothing back. */
        use->narrow |= method != NULL;
        use->allowed &= method != NULL;
    }
}

static void note_record(struct usage *usage, const cJSON *record)
{
    const char *event = json_text(record, "event"), *via = json_text(record, "via");
    const char *name = json_text_or(record, "host", "");
    const bool is_decision = text_equal(event, "net.decision");
    const int64_t port = json_integer(record, "port", 0);
    struct host host;
    struct error ignored;

    if (port < 1 || port > UINT16_MAX || host_parse(name, strlen(name), &host, &ignored) < 0)
        return;
    if (is_decision && (text_equal(via, "host_port") || text_equal(via, "publish"))) {
        scoped_text number = text_format("%d", (int)port);

        if (text_equal(json_text(record, "decision"), "allow"))
            map_put(text_equal(via, "publish") ? &usage->publish : &usage->host_ports, number, usage);
        return;
    }

    struct use *use = find_use(usage, &host, (uint16_t)port, is_decision);

    if (is_decision)
        note_decision(use, record);
    else if (use && text_equal(event, "net.close") && !json_flag(record, "upstream"))
        note_address(use, json_text(record, "address"));
}

static bool note_line(void *usage, const struct hashed_line *line, const char *event)
{
    scoped_json record = NULL;

    if (text_starts_with(event, "net.") &&
        json_parse(line->text, line->length, &record, &(struct error){0}) == 0)
        note_record(usage, record);
    return true;
}

static void add_rule(struct strings *rules, const struct use *use, const char *pattern,
                     const struct map_entry *method)
{
    scoped_json rule = use->private || method ? cJSON_CreateObject() : cJSON_CreateString(pattern);

    if (cJSON_IsObject(rule))
        json_set_text(rule, "host", pattern);
    if (use->private)
        json_set_flag(rule, "private", true);
    if (method) {
        cJSON_AddItemToArray(cJSON_AddArrayToObject(rule, "methods"), cJSON_CreateString(method->key));

        cJSON *paths = cJSON_AddArrayToObject(rule, "paths");

        MAP_FOREACH(path, (const struct map *)method->value)
            cJSON_AddItemToArray(paths, cJSON_CreateString(path->key));
    }
    strings_add_owned(rules, json_print(rule));
}

static bool is_whole(const struct use *use)
{
    return use && use->allowed && !use->narrow;
}

static void list_rules(struct usage *usage, struct strings *rules)
{
    MAP_FOREACH(entry, &usage->uses) {
        const struct use *use = entry->value;
        const bool is_web = use->port == 80 || use->port == 443;
        const struct use *twin =
            is_web ? find_use(usage, &use->host, use->port == 80 ? 443 : 80, false) : NULL;
        const bool one_rule_for_both = is_whole(use) && is_whole(twin) && twin->private == use->private;
        scoped_text pattern = text_copy(entry->key);

        if (!use->allowed || (one_rule_for_both && use->port == 80))
            continue;
        if (one_rule_for_both)
            *strrchr(pattern, ':') = '\0';
        if (!use->narrow)
            add_rule(rules, use, pattern, NULL);
        else
            MAP_FOREACH(method, &use->methods)
                add_rule(rules, use, pattern, method);
    }
}

static int compare_rules(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void print_ports(const char *key, const struct map *ports)
{
    if (ports->count == 0)
        return;
    printf(",\n    \"%s\": [", key);
    MAP_FOREACH(entry, ports)
        printf("%s%s", entry->key, entry->later ? ", " : "]");
}

static void print_policy(struct usage *usage)
{
    scoped_strings rules = {0};

    list_rules(usage, &rules);
    if (rules.count)
        qsort(rules.items, rules.count, sizeof *rules.items, compare_rules);
    printf("{\n  \"version\": %d,\n  \"network\": {\n    \"allow\": [", POLICY_VERSION);
    for (size_t i = 0; i < rules.count; i++)
        printf("\n      %s%s", rules.items[i], i + 1 < rules.count ? "," : "\n    ");
    printf("]");
    print_ports("host_ports", &usage->host_ports);
    print_ports("publish", &usage->publish);
    printf("\n  }\n}\n");
}

int policy_command_suggest(int argc, char **argv)
{
    bool last = false;
    const struct flag flags[] = {{"--last", .on = &last}, {0}};
    SCOPED(usage_free) struct usage usage = {0};
    scoped_strings words = {0};
    scoped_text session = NULL;
    struct error err;

    if (flags_parse(&(struct flag_syntax){help, flags, .most_words = 1}, argc, argv, &words, &err) < 0 ||
        session_find(words.count ? words.items[0] : NULL, last || !words.count, &session, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    become_reader();
    if (chain_check_session(session, note_line, &usage, &err) < 0)
        return command_fail(EXIT_NO, &err);
    print_policy(&usage);
    return 0;
}
