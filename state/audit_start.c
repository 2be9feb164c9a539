#include "state/audit_start.h"

#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "state/audit_redact.h"

char *audit_user_name(void)
{
    const struct passwd *user = getpwuid(geteuid());

    return user ? text_copy(user->pw_name) : text_format("%u", geteuid());
}

cJSON *audit_describe_start(const char *mode)
{
    scoped_text user = audit_user_name();
    cJSON *fields = cJSON_CreateObject();
    struct utsname machine = {0};

    uname(&machine);
    json_set_text(fields, "user", user);
    json_set_text(fields, "machine", machine.nodename);
    json_set_text(fields, "mode", mode);
    json_set_text(fields, "postern", POSTERN_VERSION);
    return fields;
}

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

void audit_describe_policy(cJSON *start, const struct policy *policy)
{
    cJSON *given = cJSON_AddObjectToObject(start, "given");
    scoped_strings variables = {0};
    scoped_strings credentials = {0};
    scoped_strings ports = {0};

    strings_add_all(&variables, &policy->env.pass);
    for (char **setting = policy->env.set.items; setting && *setting; setting++) {
        strings_add_owned(&variables, text_copy_part(*setting, strcspn(*setting, "=")));
        audit_know_variable(*setting);
    }
    for (size_t i = 0; i < policy->credential_count; i++) {
        strings_add(&credentials, policy->credentials[i].env);
        audit_know_secret(getenv(policy->credentials[i].env));
    }
    for (size_t i = 0; i < policy->network.host_ports.count; i++)
        strings_add_owned(&ports, text_format("%u", policy->network.host_ports.items[i]));
    set_list(given, "read", &policy->files.read);
    set_list(given, "write", &policy->files.write);
    set_list(given, "env", &variables);
    set_list(given, "credentials", &credentials);
    set_list(given, "unhide", &policy->files.unhide);
    set_list(given, "unprotect", &policy->files.unprotect);
    set_list(given, "host_ports", &ports);
    audit_know_secret(policy->agent.api_key_env ? getenv(policy->agent.api_key_env) : NULL);
    json_set_text(start, "signed_with", policy->audit.signing_key);
    if (policy->audit.syslog)
        json_set_flag(start, "syslog", true);
}
