/* Which messages pass between the editor and the agent, and which the relay serves itself. */
#include <string.h>

#include "common/file.h"
#include "frontend/acp/relay/files.h"
#include "frontend/acp/relay/relay.h"
#include "frontend/acp/relay/terminals.h"
#include "frontend/supervisor/call.h"
#include "frontend/supervisor/cli.h"
#include "frontend/supervisor/link.h"

enum {
    QUESTIONS_MAX = 256
};

struct passage {
    struct relay *relay;
    struct rpc_request *request;
    struct rpc *to;
    int64_t id; /* On that connection. */
    char *session, *tool_call;
    cJSON *held; /* The parameters, while their folder is being resolved. */
    struct cli_run *resolving;
    struct strings notes; /* For the user, once there is a session to show them in. */
    TAILQ_ENTRY(passage) link;
};

static bool is_method(const struct passage *passage, const char *method)
{
    return text_equal(rpc_request_method(passage->request), method);
}

static struct passage *passage_new(struct relay *relay, struct rpc *to, struct rpc_request *request,
                                   const cJSON *params)
{
    struct passage *passage = NEW(struct passage);

    *passage = (struct passage){relay, request, to, .session = text_copy(json_text(params, "sessionId"))};
    TAILQ_INSERT_TAIL(&relay->passages, passage, link);
    relay->passages_to_editor += to == relay->editor.rpc;
    return passage;
}

static void passage_free(struct passage *passage)
{
    struct relay *relay = passage->relay;

    TAILQ_REMOVE(&relay->passages, passage, link);
    relay->passages_to_editor -= passage->to == relay->editor.rpc;
    if (passage->tool_call)
        filter_end_question(&relay->filter, passage->tool_call);
    cli_abandon(passage->resolving);
    cJSON_Delete(passage->held);
    strings_free(&passage->notes);
    free(passage->session);
    free(passage->tool_call);
    free(passage);
}

static void send_cancellation(const struct passage *passage)
{
    cJSON *params = cJSON_CreateObject();

    json_set_integer(params, "requestId", passage->id);
    rpc_notify(passage->to, "$/cancel_request", params);
}

/* Each side can cancel only what it has sent itself. */
static void pass_cancellation(struct relay *relay, const struct rpc *to, const cJSON *params)
{
    const struct passage *passage;

    TAILQ_FOREACH(passage, &relay->passages, link)
        if (passage->to == to && passage->id &&
            cJSON_Compare(rpc_request_id(passage->request), json_get(params, "requestId"), true))
            send_cancellation(passage);
}

/* ---- Speaking to the user */

const char *relay_session(const struct relay *relay)
{
    const char *session = relay->latest_session;
    const struct passage *passage;

    TAILQ_FOREACH(passage, &relay->passages, link)
        if (passage->to == relay->agent && passage->session && is_method(passage, "session/prompt"))
            session = passage->session;
    return session;
}

void relay_tell_user(const struct relay *relay, const char *text)
{
    if (relay_session(relay) && !rpc_has_ended(relay->editor.rpc))
        editor_notice(&relay->editor, relay_session(relay), text);
    else
        tell_user("%s", text);
}

static void tell_what_was_refused(const struct relay *relay, const char *session)
{
    scoped_strings notes = {0};

    if (relay->call && session)
        call_drain_notes(relay->call, &notes);
    for (size_t i = 0; i < notes.count; i++)
        editor_notice(&relay->editor, session, notes.items[i]);
}

/* ---- From the editor */

static void set_latest_session(struct relay *relay, const char *session)
{
    char *copy = text_copy(session);

    free(relay->latest_session);
    relay->latest_session = copy;
}

static void follow_sessions(const struct passage *passage, const cJSON *result)
{
    const char *session = json_text_or(result, "sessionId", passage->session);
    struct relay *relay = passage->relay;

    if (is_method(passage, "session/close") || is_method(passage, "session/delete")) {
        if (text_equal(relay->latest_session, passage->session))
            set_latest_session(relay, NULL);
    } else if (session && text_starts_with(rpc_request_method(passage->request), "session/")) {
        set_latest_session(relay, session);
    }
}

static void on_agent_reply(void *context, const cJSON *result, const cJSON *error)
{
    struct passage *passage = context;

    if (rpc_has_ended(passage->to)) /* Its exit is about to say why. */
        return;
    if (is_method(passage, "session/prompt"))
        tell_what_was_refused(passage->relay, passage->session);
    if (is_method(passage, "initialize"))
        files_meet_agent(passage->relay->files, json_text(json_get(result, "agentInfo"), "name"));
    if (result)
        follow_sessions(passage, result);
    if (error)
        rpc_refuse_with(passage->request, filter_error(error));
    else if (!is_method(passage, "initialize"))
        rpc_reply(passage->request, filter_result(result));
    else if (json_integer(result, "protocolVersion", 0) == ACP_VERSION)
        rpc_reply(passage->request, filter_initialize_result(result));
    else
        rpc_refuse(
            passage->request, RPC_INTERNAL_ERROR,
            "the agent does not speak version %d of the protocol, the only one that Postern can confine",
            ACP_VERSION);
    for (size_t i = 0; i < passage->notes.count; i++)
        relay_tell_user(passage->relay, passage->notes.items[i]);
    passage_free(passage);
}

static void send_to_agent(struct passage *passage, cJSON *params)
{
    scoped_strings given = {0};

    json_get_strings(session_facts(), "variables", &given);
    filter_mcp_servers(params, &given, &passage->notes);
    passage->id = rpc_ask(passage->to, rpc_request_method(passage->request), params, on_agent_reply, passage);
}

static bool is_in_workspace(const char *path)
{
    scoped_text plain = path_normalise("/", path);

    return path[0] == '/' && path_is_within(plain, json_text(session_facts(), "workspace"));
}

static void on_resolved(void *context, const struct cli_result *result)
{
    struct passage *passage = context;

    passage->resolving = NULL;
    if (result->status == 0 && is_in_workspace(result->output)) {
        json_set_text(passage->held, "cwd", result->output);
        send_to_agent(passage, TAKE(passage->held));
        return;
    }
    rpc_refuse(passage->request, RPC_INVALID_PARAMS,
               "%.1000s is outside the workspace %s; start `postern acp` in that project, or name it with -C",
               json_text(passage->held, "cwd"), json_text(session_facts(), "workspace"));
    passage_free(passage);
}

/* The editor may know the project by a link, which does not exist in the sandbox. */
static void resolve_folder(struct passage *passage, cJSON *params)
{
    cJSON *fields = cJSON_CreateObject();

    passage->held = params;
    json_set_text(fields, "path", json_text(params, "cwd"));
    passage->resolving = cli_start("resolve", fields, on_resolved, passage);
}

static void from_editor(void *context, struct rpc_request *request, const cJSON *params)
{
    struct relay *relay = context;
    const char *method = rpc_request_method(request), *folder = json_text(params, "cwd");

    relay->has_heard_editor = true;
    if (!relay->agent) {
        rpc_refuse(request, RPC_INTERNAL_ERROR, "%s", relay->failure);
    } else if (text_equal(method, "$/cancel_request")) {
        pass_cancellation(relay, relay->agent, params);
        rpc_reply(request, NULL);
    } else if (!rpc_request_id(request)) {
        rpc_notify(relay->agent, method, json_copy(params));
        rpc_forget(request);
    } else if (text_equal(method, "initialize")) {
        editor_take_capabilities(&relay->editor, params);
        send_to_agent(passage_new(relay, relay->agent, request, params), filter_initialize_params(params));
    } else if (folder && !is_in_workspace(folder)) {
        resolve_folder(passage_new(relay, relay->agent, request, params), json_copy(params));
    } else {
        send_to_agent(passage_new(relay, relay->agent, request, params), json_copy(params));
    }
}

const struct rpc_method methods_for_editor[] = {{"*", from_editor}, {0}};

/* ---- From the agent */

static void on_editor_reply(void *context, const cJSON *result, const cJSON *error)
{
    struct passage *passage = context;

    if (rpc_has_ended(passage->to))
        rpc_refuse(passage->request, RPC_INTERNAL_ERROR, "the editor has gone");
    else if (error)
        rpc_refuse_with(passage->request, json_copy(error));
    else
        rpc_reply(passage->request, json_copy(result));
    passage_free(passage);
}

static void refuse_to_pass(struct rpc_request *request)
{
    rpc_refuse(request, RPC_INVALID_PARAMS, "Postern does not pass this %s on to the editor",
               rpc_request_method(request));
}

static void on_question(void *context, struct rpc_request *request, const cJSON *params)
{
    struct relay *relay = context;
    const char *method = rpc_request_method(request);
    cJSON *passed = !rpc_request_id(request) || relay->passages_to_editor >= QUESTIONS_MAX ? NULL
                    : text_equal(method, "elicitation/create")
                        ? filter_elicitation(params)
                        : filter_permission_request(&relay->filter, params);

    if (!passed) {
        refuse_to_pass(request);
        return;
    }

    struct passage *passage = passage_new(relay, relay->editor.rpc, request, passed);

    passage->tool_call = text_copy(json_text(json_get(passed, "toolCall"), "toolCallId"));
    terminals_embed(relay->terminals, passage->session, json_get(passed, "toolCall"));
    passage->id = rpc_ask(passage->to, method, passed, on_editor_reply, passage);
}

static void on_update(void *context, struct rpc_request *request, const cJSON *params)
{
    struct relay *relay = context;
    cJSON *passed = filter_update(&relay->filter, params), *update = json_get(passed, "update");

    if (!passed) {
        refuse_to_pass(request);
        return;
    }
    if (text_starts_with(json_text(update, "sessionUpdate"), "tool_call"))
        terminals_embed(relay->terminals, json_text(passed, "sessionId"), update);
    rpc_notify(relay->editor.rpc, "session/update", passed);
    rpc_reply(request, NULL);
}

static void on_login_news(void *context, struct rpc_request *request, const cJSON *params)
{
    rpc_notify(((struct relay *)context)->editor.rpc, rpc_request_method(request), filter_result(params));
    rpc_reply(request, NULL);
}

static void on_cancellation(void *context, struct rpc_request *request, const cJSON *params)
{
    struct relay *relay = context;

    pass_cancellation(relay, relay->editor.rpc, params);
    rpc_reply(request, NULL);
}

static void on_read(void *context, struct rpc_request *request, const cJSON *params)
{
    files_read(((struct relay *)context)->files, request, params);
}

static void on_write(void *context, struct rpc_request *request, const cJSON *params)
{
    files_write(((struct relay *)context)->files, request, params);
}

static void on_terminal(void *context, struct rpc_request *request, const cJSON *params)
{
    terminals_serve(((struct relay *)context)->terminals, request, params);
}

/* Any other method gets an error, and the editor never hears of it. */
const struct rpc_method methods_for_agent[] = {
    {"session/update", on_update},
    {"session/request_permission", on_question},
    {"elicitation/create", on_question},
    {"auth/status_update", on_login_news},
    {"$/cancel_request", on_cancellation},
    {"fs/read_text_file", on_read},
    {"fs/write_text_file", on_write},
    {"terminal/create", on_terminal},
    {"terminal/output", on_terminal},
    {"terminal/wait_for_exit", on_terminal},
    {"terminal/kill", on_terminal},
    {"terminal/release", on_terminal},
    {0},
};

void relay_end_passages(struct relay *relay)
{
    for (struct passage *passage = TAILQ_FIRST(&relay->passages), *next; passage; passage = next) {
        next = TAILQ_NEXT(passage, link);
        if (passage->to == relay->editor.rpc)
            send_cancellation(passage);
        rpc_withdraw(passage->to, passage->id);
        rpc_refuse(passage->request, RPC_INTERNAL_ERROR, "%s", relay->failure);
        passage_free(passage);
    }
}
