/* Which credentials one request concerns, what may be done with each, and what must be asked first. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "netproxy/login/login.h"
#include "netproxy/netproxy.h"
#include "policy/host.h"
#include "policy/pattern.h"
#include "policy/programs.h"

struct request {
    struct host host;
    uint16_t port;
    const char *method, *path, *program;
    const cJSON *details; /* The proxy's REQUEST. */
    const cJSON *all;     /* The session's credentials. */
    const cJSON *git;     /* NULL once a credential stands in for git's login. */
    bool may_carry;       /* A credential may go with it at all. */
};

/* The answer to TRACE is the request itself, with any secret that was added to it. */
static bool is_trace(const struct request *request)
{
    const cJSON *method;

    cJSON_ArrayForEach(method, json_get(request->details, "overrides"))
        if (strcasecmp(method->valuestring, "TRACE") == 0)
            return true;
    return strcasecmp(request->method, "TRACE") == 0;
}

static bool only_reads(const struct request *request)
{
    static const char *const queries[] = {"/git-upload-pack", "/-/npm/v1/security/advisories/bulk",
                                          "/-/npm/v1/security/audits/quick", "/-/npm/v1/security/audits"};
    bool reads = text_equal(request->method, "GET") || text_equal(request->method, "HEAD");

    /* Many servers let a POST name another method in its query. */
    for (size_t i = 0;
         i < ARRAY_COUNT(queries) && !strpbrk(json_text_or(request->details, "target", ""), ";?"); i++)
        reads |= text_equal(request->method, "POST") && text_ends_with(request->path, queries[i]);
    return reads && !json_get(request->details, "overrides") && !json_flag(request->details, "upgrade");
}

static bool carries(const struct request *request, const cJSON *credential)
{
    const cJSON *placeholder;

    cJSON_ArrayForEach(placeholder, json_get(request->details, "placeholders"))
        if (text_ends_with(json_text_or(credential, "placeholder", ""), placeholder->valuestring))
            return true;
    return false;
}

static bool is_at_its_host(const struct request *request, const cJSON *credential)
{
    return pattern_texts_match(json_get(credential, "hosts"), PORTS_WEB, &request->host, request->port);
}

/* A query could name another refresh token than the body does. */
static bool may_renew(const struct request *request, const cJSON *credential)
{
    const cJSON *refresh = json_get(credential, "refresh");

    return pattern_texts_match(json_get(refresh, "host"), PORTS_WEB, &request->host, request->port) &&
           !strchr(json_text_or(request->details, "target", "?"), '?') &&
           text_equal(request->path, json_text(refresh, "path"));
}

static int check_use(const struct request *request, const cJSON *credential, struct error *err)
{
    const char *name = json_text_or(credential, "name", "the credential");
    scoped_strings programs = {0};

    json_get_strings(credential, "programs", &programs);
    if (!programs_match(&programs, request->program))
        return error_say(err, EPERM, "%s is not for %s", name,
                         request->program ? request->program : "a program that can't be identified");
    if (json_flag(credential, "read_only") && !only_reads(request))
        return error_say(
            err, EPERM,
            "%s is only for reading; to write with it, give it as one of the policy's `credentials`", name);
    return 0;
}

/* A credential that the policy gives the host takes the place of a token that was only found in settings. */
static const cJSON *prefer_policy(const struct request *request, const cJSON *found)
{
    const cJSON *given;

    cJSON_ArrayForEach(given, request->all)
        if (json_flag(found, "read_only") && json_flag(given, "serves_git") &&
            is_at_its_host(request, given) && check_use(request, given, &(struct error){0}) == 0)
            return given;
    return found;
}

static int choose(struct request *request, const cJSON *credential, cJSON *into, struct error *err)
{
    const bool is_its_host = is_at_its_host(request, credential);
    const bool for_git = request->git && is_its_host && json_flag(credential, "serves_git");
    const bool swaps = request->may_carry && is_its_host && (for_git || carries(request, credential));
    const bool renews = request->may_carry && may_renew(request, credential);
    const char *placeholder = for_git ? GIT_PLACEHOLDER : json_text(credential, "placeholder");

    if (!is_its_host && !renews)
        return 0;
    if (swaps)
        credential = prefer_policy(request, credential);
    if ((swaps || renews) && check_use(request, credential, err) < 0)
        return error_result(err);

    cJSON *chosen = json_copy(credential);

    cJSON_AddItemToArray(into, chosen);
    json_set_flag(chosen, "swap", swaps);
    json_set_flag(chosen, "renews", renews);
    json_set_text(chosen, "placeholder", placeholder);
    if (for_git)
        request->git = NULL;
    if ((swaps || renews) && json_flag(credential, "ask")) {
        cJSON *asked = cJSON_AddObjectToObject(chosen, "asked");

        json_set_text(asked, "use", "login");
        json_set_text(asked, "remote", request->host.text);
        json_set_text(asked, "subject", json_text(credential, "name"));
    }
    return 0;
}

static cJSON *choose_git_login(const struct request *request)
{
    const char *repository = json_text_or(request->git, "repository", "");
    cJSON *chosen = cJSON_CreateObject(), *asked = json_copy(request->git);
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(&request->host, request->port, endpoint);
    if (request->port == 443)
        *strrchr(endpoint, ':') = '\0';
    repository += *repository == '/';

    scoped_text url = text_format("https://%s/%s", endpoint, repository);
    scoped_text remote = text_format("%s/%s", request->host.text, repository);

    if (text_ends_with(remote, ".git"))
        *strrchr(remote, '.') = '\0';
    json_set_text(asked, "remote", remote);
    json_set_text(asked, "use", text_equal(json_text(request->git, "use"), "fetch") ? "fetch" : "push");
    json_set(chosen, "asked", asked);
    json_set_text(chosen, "placeholder", GIT_PLACEHOLDER);
    json_set_text(chosen, "url", url);
    json_set_text(chosen, "user", json_text(request->git, "user"));
    json_set_flag(chosen, "swap", true);
    return chosen;
}

int choose_credentials(const cJSON *job, const cJSON *all, cJSON *into, struct error *err)
{
    const cJSON *details = json_get(job, "request"), *credential;
    const char *host = json_text_or(job, "host", "");
    struct request request = {
        .port = (uint16_t)json_integer(job, "port", 0),
        .method = json_text_or(details, "method", ""),
        .path = json_text_or(job, "path", ""),
        .program = json_text(job, "program"),
        .details = details,
        .all = all,
        .git = json_get(details, "git"),
    };

    if (host_parse(host, strlen(host), &request.host, err) < 0)
        return error_result(err);
    request.may_carry = json_flag(details, "tls") && !is_trace(&request);
    cJSON_ArrayForEach(credential, all)
        if (choose(&request, credential, into, err) < 0)
            return error_result(err);
    if (request.git && request.may_carry && json_flag(job, "has_git_helper"))
        cJSON_AddItemToArray(into, choose_git_login(&request));
    return 0;
}
