#include "frontend/acp/editor/asks.h"

#include <string.h>

/* Clients that answer by a key take the first option of a kind, so the narrower ones come first. */
static const struct choice {
    const char *id, *name, *kind;
    const char *decision, *scope;
} choices[] = {
    {"allow-once", "Allow once", "allow_once", "allow", "once"},
    {"allow-session", "Allow for this session", "allow_always", "allow", "session"},
    {"allow-always", "Always allow", "allow_always", "allow", "always"},
    {"deny-once", "Deny", "reject_once", "deny", "once"},
    {"deny-session", "Deny for this session", "reject_always", "deny", "session"},
    {"deny-always", "Always deny", "reject_always", "deny", "always"},
};

struct question {
    struct asks *asks;
    char *ask, *session, *tool_call;
    struct strings scopes;
    int64_t request; /* 0 once the editor has answered. */
};

static bool is_offered(const struct question *question, const struct choice *choice)
{
    return strings_contain(&question->scopes, choice->scope);
}

static void on_reply(void *context, const cJSON *result, const cJSON *error)
{
    struct question *question = context;
    const struct asks *asks = question->asks;
    const cJSON *outcome = json_get(result, "outcome");
    const bool is_selected = text_equal(json_text(outcome, "outcome"), "selected");
    scoped_text ask = text_copy(question->ask); /* The ask may close inside a handler. */

    question->request = 0;
    for (const struct choice *choice = choices; is_selected && choice < choices + ARRAY_COUNT(choices);
         choice++)
        if (text_equal(choice->id, json_text(outcome, "optionId")) && is_offered(question, choice)) {
            asks->on_answer(asks->context, ask, choice->decision, choice->scope);
            return;
        }
    asks->on_no_answer(asks->context, ask,
                       error         ? "the editor could not ask"
                       : is_selected ? "the editor's answer was none of the options"
                                     : "the question was dismissed");
}

/* Some clients show nothing but the title, so it names what is asked. */
static char *title_of(const cJSON *ask)
{
    const char *text = json_text_or(ask, "text", ""), *subject = json_text_or(ask, "subject", "");
    scoped_text question = text_copy_part(text, strcspn(text, "\n"));

    return strstr(question, subject) ? text_format(OWN_TITLE_PREFIX "%s", question)
                                     : text_format(OWN_TITLE_PREFIX "%s %s", question, subject);
}

static cJSON *options_of(const struct question *question)
{
    cJSON *options = cJSON_CreateArray();

    for (const struct choice *choice = choices; choice < choices + ARRAY_COUNT(choices); choice++) {
        if (!is_offered(question, choice))
            continue;

        cJSON *option = cJSON_CreateObject();

        json_set_text(option, "optionId", choice->id);
        json_set_text(option, "name", choice->name);
        json_set_text(option, "kind", choice->kind);
        cJSON_AddItemToArray(options, option);
    }
    return options;
}

void asks_show(struct asks *asks, const char *session, const cJSON *ask)
{
    const char *id = json_text_or(ask, "ask", "");

    if (map_get(&asks->open, id))
        return;

    struct question *question = NEW(struct question);

    *question =
        (struct question){asks, text_copy(id), text_copy(session), text_format(OWN_ID_PREFIX "ask-%s", id)};
    json_get_strings(ask, "scopes", &question->scopes);
    map_put(&asks->open, id, question);

    scoped_text title = title_of(ask);
    cJSON *call = update_of_tool_call("tool_call", question->tool_call, "pending");
    cJSON *params = cJSON_CreateObject();

    json_set_text(call, "title", title);
    /* Clients approve some kinds by themselves, and guess the kind where none is given. */
    json_set_text(call, "kind", "other");
    tool_call_add_content(call, content_verbatim("", json_text_or(ask, "text", "")));
    editor_update(asks->editor, session, json_copy(call));
    cJSON_DeleteItemFromObjectCaseSensitive(call, "sessionUpdate");
    json_set_text(params, "sessionId", session);
    json_set(params, "toolCall", call);
    json_set(params, "options", options_of(question));
    question->request = rpc_ask(asks->editor->rpc, "session/request_permission", params, on_reply, question);
}

static void withdraw(struct question *question, const char *status)
{
    const struct editor_link *editor = question->asks->editor;

    if (question->request) {
        cJSON *params = cJSON_CreateObject();

        json_set_integer(params, "requestId", question->request);
        rpc_notify(editor->rpc, "$/cancel_request", params);
        rpc_withdraw(editor->rpc, question->request);
    }
    editor_update(editor, question->session,
                  update_of_tool_call("tool_call_update", question->tool_call, status));
    strings_free(&question->scopes);
    free(question->ask);
    free(question->session);
    free(question->tool_call);
    free(question);
}

void asks_close(struct asks *asks, const cJSON *record)
{
    struct question *question = map_remove(&asks->open, json_text_or(record, "ask", ""));

    if (question)
        withdraw(question, text_equal(json_text(record, "outcome"), "allowed") ? "completed" : "failed");
}

void asks_free(struct asks *asks)
{
    MAP_FOREACH(entry, &asks->open)
        withdraw(entry->value, "failed");
    map_free(&asks->open, NULL);
}
