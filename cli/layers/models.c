#include "cli/layers/models.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "common/json.h"

enum {
    IDLE_SECONDS = 300,
    IDLE_SECONDS_MAX = 24 * 60 * 60,
    RETRIES = 4,
    RETRIES_MAX = 100,
};

struct vendor {
    const char *key_variable, *url_variable;
    const char *host, *provider;
};

static const struct vendor openai = {"OPENAI_API_KEY", "OPENAI_BASE_URL", "api.openai.com", "responses"};
static const struct vendor anthropic = {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "api.anthropic.com",
                                        "anthropic"};

/* What the user named. Each text may be NULL. */
struct choice {
    const struct strings *variables;
    const char *provider, *model, *base_url, *key_variable;
    bool url_is_locked; /* No variable may name one. */
};

static const char *variable(const struct choice *choice, const char *name)
{
    scoped_text start = text_format("%s=", name);

    for (size_t i = 0; i < choice->variables->count; i++)
        if (text_starts_with(choice->variables->items[i], start) &&
            choice->variables->items[i][strlen(start)])
            return choice->variables->items[i] + strlen(start);
    return NULL;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static const struct vendor *vendor_of(const char *provider)
{
    return text_equal(provider, "anthropic") ? &anthropic : &openai;
}

static const struct vendor *vendor_at(const cJSON *setup)
{
    const char *host = json_text(setup, "host");

    return text_equal(host, openai.host) ? &openai : text_equal(host, anthropic.host) ? &anthropic : NULL;
}

static bool is_set_up(const struct choice *choice, const struct vendor *vendor)
{
    return variable(choice, vendor->key_variable) || variable(choice, vendor->url_variable);
}

static bool is_visible_ascii(const char *text)
{
    while (*text > ' ' && *text < 0x7f)
        text++;
    return *text == '\0';
}

/* The URL is rebuilt from what was parsed, so that libcurl reads the same. */
static int read_url(const char *url, cJSON *setup, struct error *err)
{
    const bool secure = strncasecmp(url, "https://", strlen("https://")) == 0;

    if (!secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return error_say(err, EINVAL, "the model's base URL must start with https:// or http://");

    const char *authority = strstr(url, "//") + 2, *path = authority + strcspn(authority, "/?");
    const char *query = strchrnul(path, '?');
    int path_length = (int)(query - path);
    char endpoint[ENDPOINT_SIZE];
    struct host host;
    uint16_t port;

    if (strpbrk(authority, "@#") || !is_visible_ascii(path))
        return error_say(err, EINVAL, "the model's base URL can't hold a password, a # or a space");
    if (endpoint_parse(authority, (size_t)(path - authority), secure ? 443 : 80, &host, &port, err) < 0)
        return error_wrap(err, "the model's base URL");
    while (path_length > 0 && path[path_length - 1] == '/')
        path_length--;
    endpoint_format(&host, port, endpoint);

    scoped_text name = text_copy_part(endpoint, (size_t)(strrchr(endpoint, ':') - endpoint));
    scoped_text rebuilt = text_format("%s://%s%.*s%s%s", secure ? "https" : "http",
                                      port == (secure ? 443 : 80) ? name : endpoint, path_length, path,
                                      path_length ? "" : "/v1", query);

    json_set_text(setup, "base_url", rebuilt);
    json_set_text(setup, "host", name);
    json_set_integer(setup, "port", port);
    json_set_flag(setup, "is_in_clear", !secure && !host_is_localhost(&host));
    return 0;
}

/* The URL in the vendor's variable, or else its own. Anthropic's variable leaves out the version. */
static char *vendor_url(const struct choice *choice, const struct vendor *vendor, bool reads_variable)
{
    const char *named = reads_variable ? variable(choice, vendor->url_variable) : NULL;

    if (!named)
        return text_format("https://%s/v1", vendor->host);
    if (vendor != &anthropic || text_ends_with(named, "/v1") || text_ends_with(named, "/v1/"))
        return text_copy(named);
    return text_format("%s%sv1", named, text_ends_with(named, "/") ? "" : "/");
}

/* Where neither a URL nor a provider was named. */
static const struct vendor *vendor_from_environment(const struct choice *choice)
{
    if (is_set_up(choice, &openai) != is_set_up(choice, &anthropic))
        return is_set_up(choice, &openai) ? &openai : &anthropic;
    return text_starts_with(choice->model, "claude") ? &anthropic : &openai;
}

/* Chat Completions is what every other server speaks. */
static const char *provider_at(const struct choice *choice, const cJSON *setup)
{
    if (vendor_at(setup))
        return vendor_at(setup)->provider;
    if (text_starts_with(choice->model, "claude") && is_set_up(choice, &anthropic) &&
        !is_set_up(choice, &openai))
        return anthropic.provider;
    return "chat";
}

static int choose_endpoint(const struct choice *choice, cJSON *setup, struct error *err)
{
    const struct vendor *vendor =
        choice->provider ? vendor_of(choice->provider) : vendor_from_environment(choice);
    scoped_text usual_url = vendor_url(choice, vendor, !choice->url_is_locked);

    if (read_url(either(choice->base_url, usual_url), setup, err) < 0)
        return error_result(err);
    json_set_text(setup, "provider",
                  either(choice->provider, choice->base_url ? provider_at(choice, setup) : vendor->provider));
    return 0;
}

/* The variable whose key belongs at this endpoint, or NULL. */
static const char *vendor_key_variable(const struct choice *choice, const cJSON *setup)
{
    const struct vendor *vendor = vendor_of(json_text(setup, "provider"));
    scoped_text url = vendor_url(choice, vendor, true);
    scoped_json paired = cJSON_CreateObject();

    if (vendor_at(setup))
        return vendor_at(setup)->key_variable;
    read_url(url, paired, &(struct error){0});
    return text_equal(json_text(paired, "base_url"), json_text(setup, "base_url")) ? vendor->key_variable
                                                                                   : NULL;
}

static void choose_key(const struct choice *choice, cJSON *setup)
{
    const char *name = either(choice->key_variable, vendor_key_variable(choice, setup));

    if (!name)
        return;

    scoped_text lack =
        choice->key_variable
            ? text_format("%s is not set, but --api-key-env or agent.api_key_env names it", name)
            : text_format("the model %s needs a key: set %s, or name a local server with --base-url",
                          choice->model, name);
    scoped_text warning =
        text_format("%s is not sent to %s, since it would cross the network in clear; use https", name,
                    json_text(setup, "host"));

    if (json_flag(setup, "is_in_clear")) {
        json_set_text(setup, "warning", choice->key_variable || variable(choice, name) ? warning : NULL);
        return;
    }
    json_set_text(setup, "key_variable", name);
    json_set_text(setup, "fault_without_key", choice->key_variable || vendor_at(setup) ? lack : NULL);
}

static int read_number(const struct choice *choice, const char *name, uint64_t least, uint64_t most,
                       uint64_t *into, struct error *err)
{
    if (variable(choice, name) && (!text_to_number(variable(choice, name), most, into) || *into < least))
        return error_say(err, EINVAL, "%s must be a whole number from %d to %d", name, (int)least, (int)most);
    return 0;
}

static int fill_setup(const struct choice *choice, cJSON *setup, struct error *err)
{
    uint64_t idle_seconds = IDLE_SECONDS, retries = RETRIES;

    if (!choice->model)
        return error_say(
            err, EINVAL,
            "no model is named: give --model NAME, or set POSTERN_MODEL or the policy's agent.model");
    if (choose_endpoint(choice, setup, err) < 0 ||
        read_number(choice, "POSTERN_MODEL_IDLE_SECONDS", 1, IDLE_SECONDS_MAX, &idle_seconds, err) < 0 ||
        read_number(choice, "POSTERN_MODEL_RETRIES", 0, RETRIES_MAX, &retries, err) < 0)
        return error_result(err);
    choose_key(choice, setup);
    json_set_integer(setup, "idle_seconds", (int64_t)idle_seconds);
    json_set_integer(setup, "retries", (int64_t)retries);
    return 0;
}

static char *describe(const struct choice *choice, const char *fallback_model, uint64_t context_tokens)
{
    scoped_json setup = json_typed("model.setup");
    cJSON *settings = cJSON_AddObjectToObject(setup, "settings");
    struct error err;

    json_set_text(settings, "model", choice->model);
    json_set_text(settings, "fallback_model", fallback_model);
    json_set_integer(settings, "context_tokens", (int64_t)context_tokens);
    if (fill_setup(choice, setup, &err) < 0)
        json_set_text(setup, "fault", err.text);
    return json_print(setup);
}

/* Without an endpoint of its own the guardian goes where the agent does, and then has the agent's key. */
static struct choice guardian_choice(const struct policy_model *guardian, const struct choice *agent)
{
    struct choice choice = {agent->variables,   guardian->provider,    guardian->model,
                            guardian->base_url, guardian->api_key_env, agent->url_is_locked};

    if (!choice.base_url && (!choice.provider || vendor_of(choice.provider) == vendor_of(agent->provider))) {
        choice.provider = either(choice.provider, agent->provider);
        choice.base_url = agent->base_url;
    }
    if (choice.base_url ? text_equal(choice.base_url, agent->base_url)
                        : !agent->base_url && agent->provider && text_equal(choice.provider, agent->provider))
        choice.key_variable = either(choice.key_variable, agent->key_variable);
    return choice;
}

void models_settle(struct policy *policy, const struct strings *variables)
{
    struct choice agent = {variables,
                           policy->agent.provider,
                           policy->agent.model,
                           policy->agent.base_url,
                           policy->agent.api_key_env,
                           policy_locks(policy, "agent.base_url")};

    if (!agent.model && !policy_locks(policy, "agent.model"))
        agent.model = policy->agent.model = text_copy(variable(&agent, "POSTERN_MODEL"));

    const struct choice guardian = guardian_choice(&policy->approvals.guardian, &agent);

    policy->model_setups.agent = describe(&agent, policy->agent.fallback_model, policy->agent.context_tokens);
    policy->model_setups.guardian = describe(&guardian, NULL, 0);
}
