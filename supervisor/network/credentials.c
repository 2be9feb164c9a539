#include "supervisor/network/credentials.h"

#include <errno.h>
#include <string.h>

#include "common/file.h"
#include "supervisor/network/network.h"

static int add_from_policy(struct network *network, const struct policy_credential *given, struct error *err)
{
    const char *value = getenv(given->env);

    if (!value || !*value)
        return error_say(err, EINVAL, "the credential %s is not set in Postern's environment", given->env);
    if (strpbrk(value, "\r\n") || utf8_valid_length(value, strlen(value)) != strlen(value))
        return error_say(err, EINVAL,
                         "the credential %s can't go into a header: it holds a line break, or is not text",
                         given->env);

    /* Programs remember keys, so a workspace keeps its placeholders. They are no secret. */
    scoped_text seed = text_format("%s\n%s", network->policy->sources.workspace, given->env);
    char digest[DIGEST_SIZE], pattern[PATTERN_SIZE];

    digest_hex(seed, strlen(seed), digest);

    scoped_text placeholder = text_format(PLACEHOLDER_START "%.*s", PLACEHOLDER_DIGITS, digest);
    cJSON *credential = cJSON_CreateObject(), *hosts = cJSON_AddArrayToObject(credential, "hosts");

    for (size_t i = 0; i < given->host_count; i++) {
        pattern_format(&given->hosts[i], pattern);
        cJSON_AddItemToArray(hosts, cJSON_CreateString(pattern));
    }
    json_set_text(credential, "name", given->env);
    json_set_text(credential, "placeholder", placeholder);
    json_set_text(credential, "env", given->env);
    json_set_flag(credential, "serves_git", true);
    json_set_strings(credential, "programs", &given->programs);
    cJSON_AddItemToArray(network->credentials, credential);
    strings_add_owned(&network->placeholders, text_format("%s=%s", given->env, placeholder));
    return 0;
}

int credentials_open(struct network *network, struct error *err)
{
    const struct policy *policy = live_policy_current(network->policy);

    for (size_t i = 0; i < policy->credential_count; i++)
        if (add_from_policy(network, &policy->credentials[i], err) < 0)
            return error_result(err);
    return 0;
}

int network_add_logins(struct network *network, const cJSON *logins, struct error *err)
{
    const cJSON *found;

    cJSON_ArrayForEach(found, json_get(logins, "credentials"))
        cJSON_AddItemToArray(network->credentials, json_copy(found));
    if (cJSON_GetArraySize(json_get(logins, "git_hosts")) > 0)
        network->git_hosts = json_copy(json_get(logins, "git_hosts"));
    json_get_strings(logins, "authorities", &network->authorities);
    network->git_names_authority = json_flag(logins, "git_names_authority");
    network->inspects_all =
        network->credentials->child || policy_inspects_any(live_policy_current(network->policy));
    return network->inspects_all || network->git_hosts ? inspection_open(network, err) : 0;
}

bool credential_is_for(const struct connection *connection)
{
    const struct host *host = &connection->host;
    const cJSON *each;

    cJSON_ArrayForEach(each, connection->network->credentials)
        if (pattern_texts_match(json_get(each, "hosts"), PORTS_WEB, host, connection->port) ||
            pattern_texts_match(json_get(json_get(each, "refresh"), "host"), PORTS_WEB, host,
                                connection->port))
            return true;
    return false;
}

/* Only git trusts the session's authority for certain, so others reach the host as if there were no helper.
 */
bool git_helper_is_for(const struct connection *connection)
{
    static const char *const programs[] = {"git-remote-http", "git-remote-https", "git-lfs", NULL};

    return connection->program && text_is_one_of(path_name(connection->program), programs) &&
           pattern_texts_match(connection->network->git_hosts, PORTS_ALL, &connection->host,
                               connection->port);
}
