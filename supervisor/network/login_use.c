/* What one request may use of the user's logins: its credentials are chosen, asked about, and then fetched.
 */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "common/helper.h"
#include "policy/programs.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/network/credentials.h"
#include "supervisor/settings/settings.h"

struct login_use {
    struct connection *connection; /* NULL if that has gone while a value was being fetched. */
    struct strings placeholders;
    cJSON *git;         /* What the proxy read of a request with git's placeholder, or NULL. */
    cJSON *credentials; /* The host's, as the proxy will get them. */
    cJSON *current;     /* The first of them that has yet to be asked about and given its value. */
    void (*next)(struct connection *connection);
    struct channel *helper;
    bool is_busy, needs_helper, may_renew;
};

static void login_use_free(struct login_use *use)
{
    strings_free(&use->placeholders);
    cJSON_Delete(use->git);
    cJSON_Delete(use->credentials);
    free(use);
}

void login_use_forget(struct connection *connection)
{
    struct login_use *use = TAKE(connection->login);

    if (use && use->is_busy)
        use->connection = NULL;
    else if (use)
        login_use_free(use);
}

void login_use_read(struct connection *connection, const cJSON *request)
{
    login_use_forget(connection);
    connection->login = NEW(struct login_use);
    *connection->login =
        (struct login_use){connection, .git = json_copy(json_get(request, "git")), cJSON_CreateArray()};
    json_get_strings(request, "placeholders", &connection->login->placeholders);
}

bool login_use_is_busy(const struct connection *connection)
{
    return connection->login && connection->login->is_busy;
}

cJSON *login_use_credentials(const struct connection *connection)
{
    return connection->login && connection->login->credentials->child
               ? json_copy(connection->login->credentials)
               : NULL;
}

/* ---- Fetching and saving values */

static void advance(struct login_use *use);

/* Returns false if the connection has gone, or if the failure has ended it. */
static bool stop_waiting(struct login_use *use, const char *failure)
{
    struct connection *connection = use->connection;

    channel_close(TAKE(use->helper));
    use->is_busy = false;
    if (!connection)
        login_use_free(use);
    else if (failure)
        connection_deny_by_system(connection, REFUSAL_DENIED, "%s", failure);
    return connection && !failure;
}

static void on_helper_end(void *use, const struct error *why)
{
    stop_waiting(use, why->text);
}

static int on_filled(void *context, struct message *message, UNUSED struct error *err)
{
    struct login_use *use = context;
    const cJSON *credential;

    if (!stop_waiting(use, json_text(message->body, "failure")))
        return 0;
    if (!use->next) {
        proxy_process_tell(use->connection->network, connection_message(use->connection, "saved"), -1);
        return 0;
    }
    cJSON_Delete(use->credentials);
    use->credentials = json_copy(json_get(message->body, "credentials"));
    cJSON_ArrayForEach(credential, use->credentials)
        if (json_text(credential, "key"))
            json_free(map_put(&use->connection->network->fetched, json_text(credential, "key"),
                              json_copy(credential)));
    advance(use);
    return 0;
}

static void on_secret(void *context, const char *value)
{
    struct login_use *use = context;

    if (!stop_waiting(use, value ? NULL : "its token is no longer in your settings"))
        return;
    json_set_text(use->current, "value", value);
    json_free(map_put(&use->connection->network->fetched, json_text(use->current, "placeholder"),
                      json_copy(use->current)));
    advance(use);
}

/* The helper finishes its job even if the session ends, so that a refreshed login is not lost. */
static void run_helper(struct login_use *use, const cJSON *tokens)
{
    static const struct channel_route routes[] = {{"filled", on_filled}, {0}};
    const struct helper_spec spec = {(const char *const[]){LOGIN_PROGRAM, NULL},
                                     (const char *const[]){"", NULL}};
    struct error err;
    const int socket = helper_start(&spec, NULL, &err);

    if (socket < 0) {
        stop_waiting(use, err.text);
        return;
    }

    cJSON *job = json_typed("fill");

    json_set(job, "credentials", json_copy(use->credentials));
    json_set(job, "tokens", json_copy(tokens));
    json_set_strings(job, "writable", approvals_writable(use->connection->network->approvals));
    use->is_busy = true;
    use->needs_helper = false;
    use->helper = boundary_open(&login_boundary, socket, routes, on_helper_end, use);
    channel_send(use->helper, job);
}

int connections_on_renewed(void *context, struct message *message, struct error *err)
{
    struct connection *connection = connection_find(context, message->body);
    struct login_use *use = connection ? connection->login : NULL;

    if (!connection)
        return 0;
    if (!use || !use->may_renew || use->next || connection->socket < 0)
        return error_say(err, EPROTO, "it brought tokens that nobody asked for");
    use->may_renew = false;
    run_helper(use, json_get(message->body, "tokens"));
    return 0;
}

/* ---- Asking */

/* A token that was only found in the user's settings is often for a host that serves anyone. */
static void on_verdict(void *context, const struct approval *verdict)
{
    struct connection *connection = context;
    cJSON *credential = connection->login->current;

    connection->waiter = NULL;
    if (!verdict->allowed && !json_flag(credential, "read_only")) {
        connection_deny(connection, verdict, NULL);
        return;
    }
    if (!verdict->allowed) {
        json_set_flag(credential, "swap", false);
        json_set_flag(credential, "omit", true);
        refusals_add(connection->call ? &connection->call->refusals : &connection->environment->refusals,
                     json_text(credential, "name"), verdict->reason, NULL);
    }
    advance(connection->login);
}

static void ask(struct connection *connection, const cJSON *asked)
{
    const struct identity_request request = {connection->environment, connection->call, asked,
                                             connection->program};
    struct approval verdict;

    connection->asking = true;
    connection->waiter =
        approvals_ask_identity(connection->network->approvals, &request, on_verdict, connection, &verdict);
    connection->asking = false;
    if (connection->waiter)
        drains_check(connection->network);
    else
        on_verdict(connection, &verdict);
}

static void advance(struct login_use *use)
{
    for (; use->current; use->current = use->current->next) {
        scoped_json asked = cJSON_DetachItemFromObjectCaseSensitive(use->current, "asked");

        if (asked) {
            ask(use->connection, asked);
            return;
        }
        if (json_flag(use->current, "swap") && !json_get(use->current, "value") &&
            !json_get(use->current, "file") && !json_get(use->current, "url")) {
            use->is_busy = true;
            settings_read_secret(json_text(use->current, "placeholder"), on_secret, use);
            return;
        }
    }
    if (use->needs_helper && !use->connection->deserted)
        run_helper(use, NULL);
    else
        TAKE(use->next)(use->connection);
}

/* ---- Choosing */

/* The answer to TRACE is the request itself, with any secret that was added to it. */
bool request_is_trace(const struct connection_request *request)
{
    for (size_t i = 0; i < request->overrides.count; i++)
        if (strcasecmp(request->overrides.items[i], "TRACE") == 0)
            return true;
    return strcasecmp(request->method, "TRACE") == 0;
}

static bool only_reads(const struct connection_request *request)
{
    static const char *const queries[] = {"/git-upload-pack", "/-/npm/v1/security/advisories/bulk",
                                          "/-/npm/v1/security/audits/quick", "/-/npm/v1/security/audits"};
    bool reads = text_equal(request->method, "GET") || text_equal(request->method, "HEAD");

    for (size_t i = 0; i < ARRAY_COUNT(queries) && !strchr(request->path, ';'); i++)
        reads |= text_equal(request->method, "POST") && text_ends_with(request->path, queries[i]);
    return reads && request->overrides.count == 0 && !request->upgrade;
}

static const char *find_obstacle(const struct connection *connection, const cJSON *credential)
{
    scoped_strings programs = {0};

    json_get_strings(credential, "programs", &programs);
    if (!programs_match(&programs, connection->program))
        return "is not for this program";
    if (json_flag(credential, "read_only") && !only_reads(&connection->request))
        return "is only for reading; to write with it, give it as one of the policy's `credentials`";
    return NULL;
}

static bool carries(const struct login_use *use, const cJSON *credential)
{
    for (size_t i = 0; i < use->placeholders.count; i++)
        if (text_ends_with(json_text_or(credential, "placeholder", ""), use->placeholders.items[i]))
            return true;
    return false;
}

/* Returns false if that was the end of the connection. */
static bool choose(struct login_use *use, const cJSON *credential, bool for_git)
{
    struct connection *connection = use->connection;
    const struct connection_request *request = &connection->request;
    const bool is_its_host = credential_is_for(credential, connection);
    const bool may_send = request->tls && !request_is_trace(request);
    const bool swaps = may_send && is_its_host && (for_git || carries(use, credential));
    const bool renews = may_send && credential_renews_at(credential, connection) &&
                        !strchr(request->target, '?') &&
                        text_equal(request->path, json_text(json_get(credential, "refresh"), "path"));
    const char *obstacle = swaps || renews ? find_obstacle(connection, credential) : NULL;

    if (obstacle)
        connection_deny_by_system(connection, REFUSAL_DENIED, "%s %s", json_text(credential, "name"),
                                  obstacle);
    if (obstacle || (!is_its_host && !renews))
        return !obstacle;

    cJSON *chosen = json_copy(credential);

    json_set_text(
        chosen, "value",
        json_text(map_get(&connection->network->fetched, json_text_or(chosen, "placeholder", "")), "value"));
    json_set_flag(chosen, "swap", swaps);
    json_set_flag(chosen, "renews", renews);
    json_set_text(chosen, "placeholder", for_git ? GIT_PLACEHOLDER : NULL);
    cJSON_AddItemToArray(use->credentials, chosen);
    use->needs_helper |= json_text(credential, "file") != NULL;
    use->may_renew |= renews;
    if ((swaps || renews) && json_flag(credential, "ask")) {
        cJSON *asked = cJSON_AddObjectToObject(chosen, "asked");

        json_set_text(asked, "use", "login");
        json_set_text(asked, "remote", connection->host.text);
        json_set_text(asked, "subject", json_text(credential, "name"));
    }
    return true;
}

/* The helper is asked at the start of each fetch or push, since its tokens expire. */
static void choose_git_login(struct login_use *use)
{
    const struct connection *connection = use->connection;
    const char *repository = json_text_or(use->git, "repository", ""), *user = json_text(use->git, "user");
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(&connection->host, connection->port, endpoint);
    if (connection->port == 443)
        *strrchr(endpoint, ':') = '\0';

    scoped_text remote = text_format("%s%s", connection->host.text, repository);
    scoped_text url = text_format("https://%s/%s", endpoint, repository + (*repository == '/'));
    scoped_text key = text_format("%s %s", url, user ? user : "");
    cJSON *chosen =
        json_flag(use->git, "begins") ? NULL : json_copy(map_get(&connection->network->fetched, key));

    if (!chosen) {
        chosen = cJSON_CreateObject();
        json_set_text(chosen, "placeholder", GIT_PLACEHOLDER);
        json_set_text(chosen, "url", url);
        json_set_text(chosen, "user", user);
        json_set_text(chosen, "key", key);
        json_set_flag(chosen, "swap", true);
        use->needs_helper = true;
    }
    if (text_ends_with(remote, ".git"))
        *strrchr(remote, '.') = '\0';
    json_set_text(use->git, "remote", remote);
    json_set_text(use->git, "use", text_equal(json_text(use->git, "use"), "fetch") ? "fetch" : "push");
    cJSON_AddItemToArray(use->credentials, chosen);
    json_set(chosen, "asked", TAKE(use->git));
}

void login_use_judge(struct connection *connection, void (*next)(struct connection *connection))
{
    struct login_use *use = connection->login;
    const cJSON *credential;

    use->next = next;
    cJSON_ArrayForEach(credential, connection->network->credentials) {
        const bool for_git =
            use->git && json_flag(credential, "serves_git") && credential_is_for(credential, connection);

        if (for_git)
            json_drop(&use->git);
        if (!choose(use, credential, for_git))
            return;
    }
    if (use->git && connection->request.tls && git_helper_is_for(connection))
        choose_git_login(use);
    use->current = use->credentials->child;
    advance(use);
}
