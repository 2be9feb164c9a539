#include "frontend/acp/own/session.h"

#include <errno.h>

#include "common/fd.h"
#include "common/loop.h"
#include "frontend/acp/editor/log.h"
#include "frontend/supervisor/link.h"

enum {
    CANCEL_WAIT_MS = 10000 /* After this, the end of its input suspends the turn instead. */
};

/* ---- Asks */

static void dismiss(void *context, const char *ask, const char *reason)
{
    const struct session *session = context;

    /* Once the editor has gone, the end of the session closes its asks. */
    if (!session->serve || rpc_has_ended(session->display.editor->rpc))
        return;

    cJSON *params = cJSON_CreateObject();

    json_set_text(params, "ask", ask);
    json_set_text(params, "reason", reason);
    rpc_notify(session->serve, "ask/dismiss", params);
}

/* An answer that was refused, as by a lock, would leave the ask open with nothing left to click. */
static void on_answer_taken(void *context, UNUSED const cJSON *result, const cJSON *error)
{
    struct session *session = context;
    scoped_json ask = cJSON_DetachItemFromArray(session->answered, 0);

    if (!error || rpc_has_ended(session->serve))
        return;
    editor_notice(session->display.editor, session->display.session, json_text_or(error, "message", ""));
    dismiss(session, ask->valuestring, json_text_or(error, "message", ""));
}

static void answer(void *context, const char *ask, const char *decision, const char *scope)
{
    struct session *session = context;

    if (!session->serve)
        return;

    cJSON *params = cJSON_CreateObject();

    json_set_text(params, "ask", ask);
    json_set_text(params, "decision", decision);
    json_set_text(params, "scope", scope);
    cJSON_AddItemToArray(session->answered, cJSON_CreateString(ask));
    rpc_ask(session->serve, "ask/answer", params, on_answer_taken, session);
}

/* ---- Opening */

static void add_mode(cJSON *modes, const char *id, const char *name, const char *description)
{
    cJSON *mode = cJSON_CreateObject();

    json_set_text(mode, "id", id);
    json_set_text(mode, "name", name);
    json_set_text(mode, "description", description);
    cJSON_AddItemToArray(modes, mode);
}

static void finish_opening(struct session *session)
{
    cJSON *result = cJSON_CreateObject(), *modes = cJSON_AddObjectToObject(result, "modes");
    cJSON *available = cJSON_AddArrayToObject(modes, "availableModes");
    cJSON *commands = update_new("available_commands_update");

    if (!session->is_loaded)
        json_set_text(result, "sessionId", session->display.session);
    json_set_text(modes, "currentModeId", session->plan ? MODE_PLAN : MODE_DEFAULT);
    add_mode(available, MODE_DEFAULT, "Default", "The agent can change the workspace");
    add_mode(available, MODE_PLAN, "Plan", "The workspace is read-only");
    rpc_reply(TAKE(session->opening), result);
    json_set(commands, "availableCommands", turn_commands());
    editor_update(session->display.editor, session->display.session, commands);
}

static void on_history(void *context, const cJSON *result, const cJSON *error)
{
    struct session *session = context;

    if (rpc_has_ended(session->serve))
        return;
    if (error) {
        rpc_refuse(TAKE(session->opening), RPC_INTERNAL_ERROR, "read the history: %s",
                   json_text_or(error, "message", ""));
        session_end(session, NULL);
        return;
    }
    display_replay(&session->display, json_get(result, "items"));
    finish_opening(session);
}

static void go_on_opening(struct session *session)
{
    if (session->replays)
        rpc_ask(session->serve, "agent/history", NULL, on_history, session);
    else
        finish_opening(session);
}

void session_reopen(struct session *session, struct rpc_request *request, bool replays)
{
    session->opening = request;
    session->is_loaded = true;
    session->replays = replays;
    go_on_opening(session);
}

static void on_started(struct session *session, const cJSON *start)
{
    if (!session->is_loaded)
        session->display.session = text_copy(json_text_or(start, "session", ""));
    session->display.workspace = text_copy(json_text_or(start, "workspace", "/"));
    session->plan = json_flag(start, "plan");
    go_on_opening(session);
}

static void on_event(void *context, struct rpc_request *request, const cJSON *event)
{
    struct session *session = context;
    const char *type = json_text(event, "type");

    rpc_forget(request);
    if (!session->display.workspace) {
        if (text_equal(type, "session.start"))
            on_started(session, event);
        else if (text_equal(type, "notice")) /* It may say why the session did not start. */
            tell_user("%s", json_text_or(event, "text", ""));
    } else if (text_equal(type, "ask.wait")) {
        asks_show(&session->asks, session->display.session, event);
    } else if (text_equal(type, "ask.close")) {
        asks_close(&session->asks, event);
    } else {
        display_event(&session->display, event);
        turn_follow_event(session, event);
    }
}

/* ---- Ending */

static void close_serve(void *context)
{
    struct session *session = context;

    rpc_close(TAKE(session->serve));
    fd_drop(&session->socket);
}

static void on_cancelled(void *context, UNUSED const cJSON *result, UNUSED const cJSON *error)
{
    timer_start(((struct session *)context)->closer, 0);
}

void session_end(struct session *session, struct rpc_request *request)
{
    session->closing = request ? request : session->closing;
    if (session->is_ending)
        return;
    session->is_ending = true;
    /* With nothing running, a cancel could only discard turns that wait to be resumed. */
    if (!session->is_working && LIST_EMPTY(&session->prompts)) {
        timer_start(session->closer, 0);
        return;
    }
    turn_cancel(session);
    timer_start(session->closer, CANCEL_WAIT_MS);
    rpc_ask(session->serve, "turn/cancel", NULL, on_cancelled, session);
}

/* The supervisor holds its stderr until it exits, so by now its log is closed and the session can be loaded.
 */
static void on_process_end(void *context)
{
    struct session *session = context;
    scoped_text words = child_log_last_words(session->log);
    const char *why = *words ? words : "the session has ended";

    close_serve(session);
    asks_free(&session->asks);
    display_fail_calls(&session->display);
    turn_fail_prompts(session, why);
    if (session->opening)
        rpc_refuse(session->opening, RPC_INTERNAL_ERROR, "%s", why);
    if (session->closing)
        rpc_reply(session->closing, NULL);
    session->on_gone(session);
    child_log_close(session->log);
    timer_close(session->closer);
    cJSON_Delete(session->answered);
    free(session->display.session);
    free(session->display.workspace);
    free(session);
}

struct session *session_start(const struct session_spec *spec, struct rpc_request *request)
{
    static const struct rpc_method methods[] = {{"event", on_event}, {0}};
    cJSON *start = json_typed("session.start");
    scoped_message reply = {0};
    struct error err;

    json_set_text(start, "cwd", spec->cwd);
    json_set_text(start, "resume", spec->resume);
    json_set(start, "mcp_servers", json_copy(spec->mcp_servers));
    if (supervisor_ask(start, &reply, &err) < 0) {
        rpc_refuse(request, err.code == EINVAL ? RPC_INVALID_PARAMS : RPC_INTERNAL_ERROR, "%s", err.text);
        return NULL;
    }

    struct session *session = NEW(struct session);

    *session = (struct session){.display = {spec->editor, text_copy(spec->resume)},
                                .asks = {spec->editor, answer, dismiss, session},
                                .socket = fd_take(&reply.fds[0]),
                                .log = child_log_open(fd_take(&reply.fds[1]), on_process_end, session),
                                .closer = timer_new(uv_default_loop(), close_serve, session),
                                .opening = request,
                                .answered = cJSON_CreateArray(),
                                .is_loaded = spec->resume != NULL,
                                .replays = spec->replays,
                                .on_gone = spec->on_gone};
    session->serve =
        rpc_open(uv_default_loop(), &(struct rpc_spec){session->socket, session->socket, methods,
                                                       .context = session, .is_impatient = true});
    if (json_flag(session_facts(), "may_be_person"))
        rpc_notify(session->serve, "ask/watch", NULL);
    return session;
}
