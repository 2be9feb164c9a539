#include "supervisor/model/settings.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "policy/policy.h"

enum {
    CONTEXT_TOKENS = 128000,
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

/* What the user named. Each may be NULL. */
struct choice {
    const char *provider, *model, *base_url, *key_variable;
    bool url_is_locked; /* No variable may name one. */
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static const struct vendor *vendor_of(const char *provider)
{
    return text_equal(provider, "anthropic") ? &anthropic : &openai;
}

static bool is_set_up(const struct vendor *vendor)
{
    return variable(vendor->key_variable) || variable(vendor->url_variable);
}

static bool is_visible_ascii(const char *text)
{
    while (*text > ' ' && *text < 0x7f)
        text++;
    return *text == '\0';
}

/* Sets base_url, host and port. The URL is rebuilt from what was parsed, so that libcurl reads the same. */
static int read_url(const char *url, struct model_settings *into, struct error *err)
{
    const bool secure = strncasecmp(url, "https://", strlen("https://")) == 0;

    if (!secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return error_say(err, EINVAL, "the model's base URL must start with https:// or http://");

    const char *authority = strstr(url, "//") + 2, *path = authority + strcspn(authority, "/?");
    const char *query = strchrnul(path, '?');
    int path_length = (int)(query - path);
    char endpoint[ENDPOINT_SIZE];
    struct host host;

    if (strpbrk(authority, "@#") || !is_visible_ascii(path))
        return error_say(err, EINVAL, "the model's base URL can't hold a password, a # or a space");
    if (endpoint_parse(authority, (size_t)(path - authority), secure ? 443 : 80, &host, &into->port, err) < 0)
        return error_wrap(err, "the model's base URL");
    while (path_length > 0 && path[path_length - 1] == '/')
        path_length--;
    endpoint_format(&host, into->port, endpoint);
    into->host = text_copy_part(endpoint, (size_t)(strrchr(endpoint, ':') - endpoint));
    into->base_url = text_format("%s://%s%.*s%s%s", secure ? "https" : "http",
                                 into->port == (secure ? 443 : 80) ? into->host : endpoint, path_length, path,
                                 path_length ? "" : "/v1", query);
    into->is_local = host_is_localhost(&host);
    return 0;
}

/* Where neither a URL nor a provider was named. */
static const struct vendor *vendor_from_environment(const char *model)
{
    if (is_set_up(&openai) != is_set_up(&anthropic))
        return is_set_up(&openai) ? &openai : &anthropic;
    return text_starts_with(model, "claude") ? &anthropic : &openai;
}

/* Chat Completions is what every other server speaks. */
static const char *provider_at(const char *host, const char *model)
{
    if (text_equal(host, openai.host))
        return openai.provider;
    if (text_equal(host, anthropic.host))
        return anthropic.provider;
    if (text_starts_with(model, "claude") && is_set_up(&anthropic) && !is_set_up(&openai))
        return anthropic.provider;
    return "chat";
}

static int choose_endpoint(const struct choice *choice, struct model_settings *into, struct error *err)
{
    const struct vendor *vendor =
        choice->provider ? vendor_of(choice->provider) : vendor_from_environment(choice->model);
    const char *named_url =
        either(choice->base_url, choice->url_is_locked ? NULL : variable(vendor->url_variable));
    scoped_text url = named_url ? text_copy(named_url) : text_format("https://%s/v1", vendor->host);

    /* Anthropic's variable leaves out the version. */
    if (!choice->base_url && vendor == &anthropic && !text_ends_with(url, "/v1") &&
        !text_ends_with(url, "/v1/")) {
        scoped_text bare = url;

        url = text_format("%s%sv1", bare, text_ends_with(bare, "/") ? "" : "/");
    }
    if (read_url(url, into, err) < 0)
        return error_result(err);
    into->provider = text_copy(either(
        choice->provider, choice->base_url ? provider_at(into->host, choice->model) : vendor->provider));
    return 0;
}

/* A key that was pasted, or read from a file with CRLF, has space around it. */
static char *trimmed(const char *text)
{
    size_t length = strlen(text += strspn(text, " \t\r\n"));

    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return text_copy_part(text, length);
}

/* The variable whose key belongs at this endpoint: a vendor's own, or the one in its own variable. */
static const char *vendor_key_variable(const struct model_settings *settings)
{
    const struct vendor *vendor = vendor_of(settings->provider);
    scoped_model_settings paired = {0};

    if (text_equal(settings->host, openai.host) || text_equal(settings->host, anthropic.host))
        return (text_equal(settings->host, openai.host) ? &openai : &anthropic)->key_variable;
    choose_endpoint(&(struct choice){vendor->provider}, &paired, &(struct error){0});
    return text_equal(paired.base_url, settings->base_url) ? vendor->key_variable : NULL;
}

static int choose_key(const struct choice *choice, struct model_settings *into, struct error *err)
{
    const char *name = either(choice->key_variable, vendor_key_variable(into));
    scoped_text key = trimmed(name ? either(variable(name), "") : "");

    if (!*key && choice->key_variable)
        return error_say(err, EINVAL, "%s is not set, but --api-key-env or agent.api_key_env names it", name);
    if (!*key && (text_equal(into->host, openai.host) || text_equal(into->host, anthropic.host)))
        return error_say(err, EINVAL,
                         "the model %s needs a key: set %s, or name a local server with --base-url",
                         into->model, name);
    if (!is_visible_ascii(key))
        return error_say(err, EINVAL, "%s holds a space or another character that no key has", name);
    into->key_variable = text_copy(name);
    if (*key && (into->is_local || text_starts_with(into->base_url, "https:")))
        into->key = TAKE(key);
    else if (*key)
        into->key_warning = text_format(
            "%s is not sent to %s, since it would cross the network in clear; use https", name, into->host);
    return 0;
}

static int read_number(const char *name, uint64_t least, uint64_t most, uint64_t *into, struct error *err)
{
    if (variable(name) && (!text_to_number(variable(name), most, into) || *into < least))
        return error_say(err, EINVAL, "%s must be a whole number from %d to %d", name, (int)least, (int)most);
    return 0;
}

static int settle(const struct choice *choice, struct model_settings *ret, struct error *err)
{
    scoped_model_settings settings = {
        .model = text_copy(choice->model),
        .context_tokens = CONTEXT_TOKENS,
        .idle_seconds = IDLE_SECONDS,
        .retries = RETRIES,
    };

    if (choose_endpoint(choice, &settings, err) < 0 || choose_key(choice, &settings, err) < 0 ||
        read_number("POSTERN_MODEL_IDLE_SECONDS", 1, IDLE_SECONDS_MAX, &settings.idle_seconds, err) < 0 ||
        read_number("POSTERN_MODEL_RETRIES", 0, RETRIES_MAX, &settings.retries, err) < 0)
        return error_result(err);
    *ret = settings;
    settings = (struct model_settings){0};
    return 0;
}

const char *model_name_for_agent(const struct options *options, const struct policy *policy)
{
    return either(either(options->model, policy->agent.model),
                  policy_locks(policy, "agent.model") ? NULL : variable("POSTERN_MODEL"));
}

static struct choice agent_choice(const struct options *options, const struct policy *policy)
{
    return (struct choice){
        .provider = either(options->provider, policy->agent.provider),
        .model = model_name_for_agent(options, policy),
        .base_url = either(options->base_url, policy->agent.base_url),
        .key_variable = policy->agent.api_key_env,
        .url_is_locked = policy_locks(policy, "agent.base_url"),
    };
}

int model_settings_for_agent(const struct options *options, const struct policy *policy,
                             struct model_settings *ret, struct error *err)
{
    const struct choice choice = agent_choice(options, policy);

    if (!choice.model)
        return error_say(
            err, EINVAL,
            "no model is named: give --model NAME, or set POSTERN_MODEL or the policy's agent.model");
    if (settle(&choice, ret, err) < 0)
        return error_result(err);
    ret->options = options;
    ret->fallback_model = text_copy(policy->agent.fallback_model);
    if (policy->agent.context_tokens)
        ret->context_tokens = policy->agent.context_tokens;
    return 0;
}

int model_settings_for_guardian(const struct options *options, const struct policy *policy,
                                struct model_settings *ret, struct error *err)
{
    const struct policy_model *guardian = &policy->approvals.guardian;
    const struct choice agent = agent_choice(options, policy);
    struct choice choice = {guardian->provider, guardian->model, guardian->base_url, NULL,
                            agent.url_is_locked};

    if (!choice.model)
        return error_say(err, EINVAL, "no guardian is named: set the policy's approvals.guardian.model");
    /* A key that the agent sends to a gateway is that gateway's, so the guardian goes there too. */
    if (!choice.base_url && (!choice.provider || vendor_of(choice.provider) == vendor_of(agent.provider))) {
        choice.provider = either(choice.provider, agent.provider);
        choice.base_url = agent.base_url;
    }
    if (text_equal(choice.base_url, agent.base_url) &&
        (choice.base_url || text_equal(choice.provider, agent.provider)))
        choice.key_variable = agent.key_variable;
    return settle(&choice, ret, err);
}

void model_settings_free(struct model_settings *settings)
{
    free(settings->provider);
    free(settings->model);
    free(settings->fallback_model);
    free(settings->base_url);
    free(settings->host);
    free(settings->key);
    free(settings->key_variable);
    free(settings->key_warning);
    *settings = (struct model_settings){0};
}
