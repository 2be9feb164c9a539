/* The methods of `postern acp`, and its list of open sessions. */
#include <string.h>
#include <unistd.h>

#include "common/loop.h"
#include "frontend/acp/acp.h"
#include "frontend/acp/own/input.h"
#include "frontend/acp/own/session.h"
#include "frontend/supervisor/cli.h"
#include "frontend/supervisor/link.h"

enum {
    SESSIONS_MAX = 64,
    LISTINGS_MAX = 8,
};

static const char capabilities[] =
    "{\"loadSession\":true,\"promptCapabilities\":{\"image\":true,\"embeddedContext\":true},"
    "\"mcpCapabilities\":{\"http\":true},\"sessionCapabilities\":{\"list\":{},\"resume\":{},\"close\":{}}}";

static struct {
    struct editor_link editor;
    LIST_HEAD(, session) sessions;
    size_t session_count, listing_count;
    bool is_ending;
} server;

static void on_initialize(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    if (!json_is_integer(json_get(params, "protocolVersion"))) {
        rpc_refuse(request, RPC_INVALID_PARAMS, "\"protocolVersion\" must be a whole number");
        return;
    }

    cJSON *result = cJSON_CreateObject(), *about = cJSON_AddObjectToObject(result, "agentInfo");

    editor_take_capabilities(&server.editor, params);
    json_set_integer(result, "protocolVersion", ACP_VERSION);
    json_set(result, "agentCapabilities", cJSON_CreateRaw(capabilities));
    cJSON_AddArrayToObject(result, "authMethods");
    json_set_text(about, "name", "postern");
    json_set_text(about, "title", "Postern");
    json_set_text(about, "version", POSTERN_VERSION);
    rpc_reply(request, result);
}

/* ---- Opening and closing */

static struct session *session_named(const char *id)
{
    struct session *session;

    LIST_FOREACH(session, &server.sessions, link)
        if (id && text_equal(session->display.session, id))
            return session;
    return NULL;
}

/* Refuses the request, and returns NULL, unless it names a session that takes requests. */
static struct session *open_session_of(struct rpc_request *request, const cJSON *params)
{
    struct session *session = session_named(json_text(params, "sessionId"));

    if (!json_text(params, "sessionId"))
        rpc_refuse(request, RPC_INVALID_PARAMS, "\"sessionId\" must be a string");
    else if (!session || session->is_ending)
        rpc_refuse(request, (enum rpc_code)ACP_NOT_FOUND, "session %.100s is not open; load it first",
                   json_text(params, "sessionId"));
    else if (session->opening)
        rpc_refuse(request, RPC_INVALID_PARAMS, "the session is still being loaded");
    else
        return session;
    return NULL;
}

static void on_session_gone(struct session *session)
{
    LIST_REMOVE(session, link);
    server.session_count--;
}

static void start_session(struct rpc_request *request, const cJSON *params, const char *resume, bool replays)
{
    const char *cwd = json_text_or(params, "cwd", "");
    scoped_json servers = NULL;
    struct error err;

    if (*cwd != '/') {
        rpc_refuse(request, RPC_INVALID_PARAMS, "\"cwd\" must be an absolute path");
    } else if (cJSON_GetArraySize(json_get(params, "additionalDirectories")) > 0) {
        rpc_refuse(request, RPC_INVALID_PARAMS,
                   "a session has one folder; give others with --read or --write");
    } else if (input_from_mcp_servers(json_get(params, "mcpServers"), &servers, &err) < 0) {
        rpc_refuse(request, RPC_INVALID_PARAMS, "%s", err.text);
    } else if (server.session_count == SESSIONS_MAX) {
        rpc_refuse(request, RPC_INTERNAL_ERROR, "the limit is %d open sessions; close one", SESSIONS_MAX);
    } else {
        struct session *session = session_start(
            &(struct session_spec){&server.editor, cwd, resume, servers, replays, on_session_gone}, request);

        if (!session)
            return;
        LIST_INSERT_HEAD(&server.sessions, session, link);
        server.session_count++;
    }
}

static void on_new(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    start_session(request, params, NULL, false);
}

static void on_load(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    const bool replays = text_equal(rpc_request_method(request), "session/load");
    const char *id = json_text(params, "sessionId");

    if (id && !session_named(id)) {
        start_session(request, params, id, replays);
        return;
    }

    struct session *session = open_session_of(request, params);

    if (session)
        session_reopen(session, request, replays);
}

static void on_close(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    struct session *session = open_session_of(request, params);

    if (session)
        session_end(session, request);
}

/* ---- Listing */

struct listing {
    struct rpc_request *request;
    char *cwd, *workspace; /* NULL for the sessions of every folder. */
};

static void add_listed(const struct listing *listing, const cJSON *row, cJSON *sessions)
{
    const char *workspace = json_text(row, "workspace");

    /* An editor opens a session for each thread that it shows, and most stay empty. */
    if (!workspace || !json_text(row, "session") || json_integer(row, "turns", 0) == 0 ||
        (listing->workspace && !text_equal(workspace, listing->workspace)))
        return;

    cJSON *session = cJSON_CreateObject();

    json_set_text(session, "sessionId", json_text(row, "session"));
    json_set_text(session, "cwd", listing->cwd ? listing->cwd : workspace);
    json_set_text(session, "title", json_text(row, "title"));
    json_set_text(session, "updatedAt", json_text(row, "updated"));
    cJSON_InsertItemInArray(sessions, 0, session);
}

static void on_listed(void *context, const struct cli_result *result)
{
    struct listing *listing = context;
    scoped_json reply = cJSON_CreateObject();
    cJSON *sessions = cJSON_AddArrayToObject(reply, "sessions");

    for (const char *line = result->output, *end; (end = strchr(line, '\n')); line = end + 1) {
        scoped_json row = NULL;

        if (json_parse(line, (size_t)(end - line), &row, &(struct error){0}) == 0)
            add_listed(listing, row, sessions);
    }
    if (result->status == 0)
        rpc_reply(listing->request, TAKE(reply));
    else
        rpc_refuse(listing->request, RPC_INTERNAL_ERROR, "%s", result->messages);
    server.listing_count--;
    free(listing->cwd);
    free(listing->workspace);
    free(listing);
}

static void on_list(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    const char *cwd = json_text(params, "cwd");
    scoped_json find = json_typed("workspace.find");
    scoped_message found = {0};

    if (server.listing_count == LISTINGS_MAX) {
        rpc_refuse(request, RPC_INTERNAL_ERROR, "the limit is %d listings at once", LISTINGS_MAX);
        return;
    }
    json_set_text(find, "cwd", cwd);
    if (cwd) /* A folder that can be no workspace has no sessions. */
        (void)supervisor_ask(TAKE(find), &found, &(struct error){0});

    struct listing *listing = NEW(struct listing);
    cJSON *fields = cJSON_CreateObject();

    *listing = (struct listing){request, text_copy(cwd),
                                cwd ? text_copy(json_text_or(found.body, "workspace", "")) : NULL};
    server.listing_count++;
    json_set_flag(fields, "json", true);
    cli_start("sessions", fields, on_listed, listing);
}

/* ---- Turns */

static void on_prompt(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    struct session *session = open_session_of(request, params);

    if (session)
        turn_prompt(session, request, params);
}

static void on_cancel(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    struct session *session = open_session_of(request, params);

    if (!session)
        return;
    turn_cancel(session);
    rpc_reply(request, NULL);
}

static void on_set_mode(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    const char *mode = json_text(params, "modeId");
    const bool plan = text_equal(mode, MODE_PLAN);
    struct session *session = open_session_of(request, params);

    if (!session)
        return;
    if (!plan && !text_equal(mode, MODE_DEFAULT)) {
        rpc_refuse(request, RPC_INVALID_PARAMS, "the modes are " MODE_DEFAULT " and " MODE_PLAN);
    } else if (plan && !session->plan && (session->is_working || !LIST_EMPTY(&session->prompts))) {
        rpc_refuse(request, RPC_INVALID_PARAMS,
                   "the running turn could still write; stop it, then choose plan mode");
    } else {
        cJSON *update = update_new("current_mode_update");

        session->plan = plan;
        json_set_text(update, "currentModeId", mode);
        editor_update(&server.editor, session->display.session, update);
        rpc_reply(request, NULL);
    }
}

static const struct rpc_method methods[] = {
    {"initialize", on_initialize},     {"session/new", on_new},
    {"session/load", on_load},         {"session/resume", on_load},
    {"session/list", on_list},         {"session/close", on_close},
    {"session/prompt", on_prompt},     {"session/cancel", on_cancel},
    {"session/set_mode", on_set_mode}, {0},
};

static void begin_ending(UNUSED void *context)
{
    struct session *session;

    server.is_ending = true;
    rpc_listen(server.editor.rpc, false);
    LIST_FOREACH(session, &server.sessions, link)
        session_end(session, NULL);
}

static void on_lost(void *context, UNUSED const cJSON *news)
{
    begin_ending(context);
}

int acp_run_own(void)
{
    supervisor_listen("lost", on_lost, NULL);
    server.editor.rpc = rpc_open(uv_default_loop(), &(struct rpc_spec){STDIN_FILENO, STDOUT_FILENO, methods,
                                                                       begin_ending, .repairs_text = true});
    LOOP_UNTIL(server.is_ending && server.session_count == 0 && server.listing_count == 0);
    rpc_close(server.editor.rpc);
    return 0;
}
