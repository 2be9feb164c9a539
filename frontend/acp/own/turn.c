/* A prompt, from its words to its stop reason. It lasts until every agent of the tree is idle. */
#include <string.h>

#include "agent/agent.h"
#include "frontend/acp/own/input.h"
#include "frontend/acp/own/session.h"

struct prompt {
    struct session *session;
    struct rpc_request *request; /* NULL once it has been answered. */
    const struct command *command;
    unsigned replies_owed; /* By `serve`. */
    bool awaits_idle, is_cancelled;
    LIST_ENTRY(prompt) link;
};

static const struct command {
    const char *name, *description;
    const char *method;   /* Of `serve`. Its result has a `text`, unless it starts a turn. */
    const char *language; /* Of that text. */
} commands[] = {
    {"diff", "Show what this session has changed", "changes/diff", "diff"},
    {"undo", "Put back the files that the last turn changed", "changes/undo", ""},
    {"redo", "Reverse the last undo", "changes/redo", ""},
    {"compact", "Replace the history with a summary", "session/compact"},
};

cJSON *turn_commands(void)
{
    cJSON *list = cJSON_CreateArray();

    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        cJSON *command = cJSON_CreateObject();

        json_set_text(command, "name", commands[i].name);
        json_set_text(command, "description", commands[i].description);
        cJSON_AddItemToArray(list, command);
    }
    return list;
}

static const struct command *command_of(const char *text)
{
    const size_t length = strcspn(text, " \t\r\n");

    if (text[0] != '/' || text[length + strspn(text + length, " \t\r\n")])
        return NULL;
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
        if (strlen(commands[i].name) == length - 1 && text_starts_with(text + 1, commands[i].name))
            return &commands[i];
    return NULL;
}

/* `failure` may be NULL. The protocol lets no cancelled prompt fail. */
static void settle(struct prompt *prompt, const char *stop_reason, const char *failure)
{
    if (prompt->request && failure && !prompt->is_cancelled) {
        rpc_refuse(TAKE(prompt->request), RPC_INTERNAL_ERROR, "%s", failure);
    } else if (prompt->request) {
        cJSON *result = cJSON_CreateObject();

        json_set_text(result, "stopReason", prompt->is_cancelled ? "cancelled" : stop_reason);
        rpc_reply(TAKE(prompt->request), result);
    }
    if (prompt->replies_owed > 0)
        return;
    LIST_REMOVE(prompt, link);
    free(prompt);
}

static void ask_serve(struct prompt *prompt, const char *method, cJSON *params, rpc_answer_handler *on_reply)
{
    prompt->replies_owed++;
    rpc_ask(prompt->session->serve, method, params, on_reply, prompt);
}

static void on_accepted(void *context, const cJSON *result, const cJSON *error)
{
    struct prompt *prompt = context;
    const struct display *display = &prompt->session->display;

    prompt->replies_owed--;
    if (rpc_has_ended(prompt->session->serve)) /* Its exit is about to say why. */
        return;
    if (error) {
        settle(prompt, NULL, json_text_or(error, "message", ""));
    } else if (text_equal(json_text(result, "status"), "refused")) {
        scoped_text why = text_format("the prompt was refused: %s", json_text_or(result, "reason", ""));

        settle(prompt, NULL, why);
    } else if (prompt->command && prompt->command->language) {
        scoped_text markdown = markdown_verbatim(prompt->command->language, json_text_or(result, "text", ""));

        editor_update(display->editor, display->session, update_with_text("agent_message_chunk", markdown));
        settle(prompt, "end_turn", NULL);
    } else {
        prompt->awaits_idle = true;
    }
}

void turn_prompt(struct session *session, struct rpc_request *request, const cJSON *params)
{
    scoped_json input = NULL;
    struct error err;

    if (input_from_prompt(json_get(params, "prompt"), &input, &err) < 0) {
        rpc_refuse(request, RPC_INVALID_PARAMS, "%s", err.text);
        return;
    }

    struct prompt *prompt = NEW(struct prompt);

    *prompt = (struct prompt){session, request, command_of(json_text(input, "text"))};
    LIST_INSERT_HEAD(&session->prompts, prompt, link);
    json_set_text(input, "mode", "start_or_steer");
    json_set_flag(cJSON_AddObjectToObject(input, "settings"), "plan", session->plan);
    if (prompt->command)
        ask_serve(prompt, prompt->command->method, NULL, on_accepted);
    else
        ask_serve(prompt, "turn/submit", TAKE(input), on_accepted);
}

/* The reply follows the turn's last events. */
static void on_cancelled(void *context, UNUSED const cJSON *result, UNUSED const cJSON *error)
{
    struct prompt *prompt = context;

    prompt->replies_owed--;
    prompt->session->is_working = false;
    settle(prompt, NULL, NULL);
}

void turn_cancel(struct session *session)
{
    struct prompt *prompt;

    LIST_FOREACH(prompt, &session->prompts, link)
        if (!prompt->is_cancelled) {
            prompt->is_cancelled = true;
            ask_serve(prompt, "turn/cancel", NULL, on_cancelled);
        }
}

static const char *stop_reason_of(const cJSON *end)
{
    return text_equal(json_text(end, "status"), "cancelled")   ? "cancelled"
           : text_equal(json_text(end, "stop"), "max_steps")   ? "max_turn_requests"
           : text_equal(json_text(end, "stop"), "max_tokens")  ? "max_tokens"
           : text_equal(json_text(end, "status"), "completed") ? "end_turn"
                                                               : NULL;
}

void turn_follow_event(struct session *session, const cJSON *event)
{
    const char *type = json_text(event, "type");

    if (text_equal(type, "turn.start"))
        session->is_working = true;
    if (text_equal(type, "turn.end") && text_equal(json_text(event, "agent"), AGENT_ROOT))
        session->stop_reason = stop_reason_of(event);
    if (!text_equal(type, "session.idle"))
        return;
    session->is_working = false;
    for (struct prompt *prompt = LIST_FIRST(&session->prompts), *next; prompt; prompt = next) {
        next = LIST_NEXT(prompt, link);
        if (prompt->awaits_idle && !prompt->is_cancelled)
            settle(prompt, session->stop_reason,
                   session->stop_reason ? NULL : json_text_or(event, "error", "the turn did not finish"));
    }
}

void turn_fail_prompts(struct session *session, const char *why)
{
    for (struct prompt *prompt = LIST_FIRST(&session->prompts), *next; prompt; prompt = next) {
        next = LIST_NEXT(prompt, link);
        prompt->replies_owed = 0;
        settle(prompt, NULL, why);
    }
}
