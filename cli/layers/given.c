#include "cli/layers/given.h"

#include <string.h>

#include "common/json.h"

/* A policy may list 100,000 paths, which no record could hold. */
static void set_list(cJSON *given, const char *key, const struct strings *list)
{
    enum {
        LISTED_MAX = 200
    };
    scoped_text count_key = text_format("%s_count", key);

    json_set_strings(given, key,
                     &(struct strings){list->items, list->count < LISTED_MAX ? list->count : LISTED_MAX});
    if (list->count > LISTED_MAX)
        json_set_integer(given, count_key, (int64_t)list->count);
}

char *policy_given(const struct policy *policy)
{
    scoped_json given = cJSON_CreateObject();
    scoped_strings variables = {0};
    scoped_strings credentials = {0};
    scoped_strings ports = {0};

    strings_add_all(&variables, &policy->env.pass);
    for (char **setting = policy->env.set.items; setting && *setting; setting++)
        strings_add_owned(&variables, text_copy_part(*setting, strcspn(*setting, "=")));
    for (size_t i = 0; i < policy->credential_count; i++)
        strings_add(&credentials, policy->credentials[i].env);
    for (size_t i = 0; i < policy->network.host_ports.count; i++)
        strings_add_owned(&ports, text_format("%u", policy->network.host_ports.items[i]));
    set_list(given, "read", &policy->files.read);
    set_list(given, "write", &policy->files.write);
    set_list(given, "env", &variables);
    set_list(given, "credentials", &credentials);
    set_list(given, "unhide", &policy->files.unhide);
    set_list(given, "unprotect", &policy->files.unprotect);
    set_list(given, "host_ports", &ports);
    return json_print(given);
}
