#include "cli/layers/given.h"

#include <string.h>

#include "common/json.h"

/* A policy may list 100,000 paths, which no record could hold. */
enum {
    LISTED_MAX = 200
};

static void set_list(cJSON *given, const char *key, const struct strings *list)
{
    scoped_text count_key = text_format("%s_count", key);

    json_set_strings(given, key,
                     &(struct strings){list->items, list->count < LISTED_MAX ? list->count : LISTED_MAX});
    if (list->count > LISTED_MAX)
        json_set_integer(given, count_key, (int64_t)list->count);
}

static void set_ports(cJSON *given, const char *key, const struct policy_ports *ports)
{
    scoped_strings list = {0};

    for (size_t i = 0; i < ports->count; i++)
        strings_add_owned(&list, text_format("%u", ports->items[i]));
    set_list(given, key, &list);
}

char *policy_given(const struct policy *policy)
{
    scoped_json given = cJSON_CreateObject();
    scoped_strings variables = {0};
    scoped_strings credentials = {0};
    scoped_strings hosts = {0};

    strings_add_all(&variables, &policy->env.pass);
    for (char **setting = policy->env.set.items; setting && *setting; setting++)
        strings_add_owned(&variables, text_copy_part(*setting, strcspn(*setting, "=")));
    for (size_t i = 0; i < policy->credential_count; i++)
        strings_add(&credentials, policy->credentials[i].env);
    for (size_t i = 0; i < policy->network.allow.count && i < LISTED_MAX; i++)
        strings_add(&hosts, policy->network.allow.items[i]->text);
    set_list(given, "read", &policy->files.read);
    set_list(given, "write", &policy->files.write);
    set_list(given, "env", &variables);
    set_list(given, "credentials", &credentials);
    set_list(given, "unhide", &policy->files.unhide);
    set_list(given, "unprotect", &policy->files.unprotect);
    set_ports(given, "host_ports", &policy->network.host_ports);
    set_ports(given, "publish", &policy->network.publish);
    set_list(given, "allow", &hosts);
    if (policy->network.allow.count > hosts.count)
        json_set_integer(given, "allow_count", (int64_t)policy->network.allow.count);
    return json_print(given);
}
