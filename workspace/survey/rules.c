/* The findings as the rules that the table and the writer load. */
#include "workspace/files/record.h"
#include "workspace/survey/findings.h"
#include "workspace/survey/survey.h"

static void set_keys(cJSON *object, const char *key, const struct map *set)
{
    scoped_strings paths = {0};

    MAP_FOREACH(entry, set)
        strings_add(&paths, entry->key);
    json_set_paths(object, key, &paths);
}

cJSON *findings_to_rules(const struct findings *findings, const cJSON *request)
{
    static const char *const patterns[] = {"hide", "protect", "unprotect", "policies"};
    cJSON *rules = cJSON_CreateObject();
    scoped_strings global_hooks = {0};

    for (size_t i = 0; i < findings->global.hooks.count; i++)
        if (findings->global.hooks.items[i][0] != '/')
            strings_add(&global_hooks, findings->global.hooks.items[i]);
    json_set_bytes(rules, "workspace", findings->workspace);
    json_set_bytes(rules, "outside_git", findings->outside_git);
    json_set_paths(rules, "hooks", &findings->hooks);
    json_set_paths(rules, "global_hooks", &global_hooks);
    set_keys(rules, "named", &findings->named);
    set_keys(rules, "no_links", &findings->no_links);
    set_keys(rules, "unhidden", &findings->unhidden);
    set_keys(rules, "redacted", &findings->redacted);
    set_keys(rules, "rewritable", &findings->rewritable);
    set_keys(rules, "removable", &findings->removable);
    for (size_t i = 0; i < ARRAY_COUNT(patterns); i++)
        json_set(rules, patterns[i], json_copy(json_get(request, patterns[i])));
    return rules;
}

int survey_once(const char *workspace, const char *home, const char *state, const cJSON *request, cJSON **ret,
                struct error *err)
{
    const struct patterns none = {0};
    SCOPED(scanner_free) struct scanner scanner = {workspace, &none};
    SCOPED(findings_free) struct findings findings = {workspace, home, -1, &none, &none};
    SCOPED(patterns_free) struct patterns shown = {0};

    if (patterns_load(&shown, request, "unhide", err) < 0)
        return error_result(err);
    findings.unhide = &shown;
    strings_add(&findings.roots, workspace);
    json_get_paths(request, "write", &findings.roots);
    scanner_load(&scanner, state);
    for (size_t i = 0; i < findings.roots.count; i++)
        if (scanner_search(&scanner, findings.roots.items[i], err) < 0)
            return error_result(err);
    repositories_find_outside(&findings);
    repositories_survey(&findings, &scanner.found);
    findings.is_update = true; /* A folder that can't be listed stops no review. */
    if (secrets_survey(&findings, &scanner, err) < 0)
        return error_result(err);
    *ret = findings_to_rules(&findings, request);
    return 0;
}
