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

void audit_describe_policy(cJSON *start, const struct policy *policy)
{
    cJSON *given = NULL;

    (void)json_parse(policy->audit.given, strlen(policy->audit.given), &given, &(struct error){0});
    json_set(start, "given", given);
    json_set_text(start, "signed_with", policy->audit.signing_key);
    if (policy->audit.syslog)
        json_set_flag(start, "syslog", true);
    for (size_t i = 0; i < policy->env.set.count; i++)
        audit_know_variable(policy->env.set.items[i]);
    for (size_t i = 0; i < policy->credential_count; i++)
        audit_know_secret(getenv(policy->credentials[i].env));
    audit_know_secret(policy->agent.api_key_env ? getenv(policy->agent.api_key_env) : NULL);
}
