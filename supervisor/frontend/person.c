/* Answers from a front end whose client stands for the user. */
#include "state/ask_view.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/frontend/state.h"

static struct approvals *approvals_of(const struct frontend *frontend)
{
    return frontend->session->environments.approvals;
}

static void on_ask(void *frontend, const cJSON *ask, const char *text)
{
    cJSON *message = json_typed("ask");
    scoped_text subject = view_subject(ask);

    json_set_text(message, "ask", json_text(ask, "ask"));
    json_set(message, "scopes", json_copy(json_get(ask, "scopes")));
    json_set_text(message, "subject", subject);
    json_set_text(message, "text", text);
    frontend_send(frontend, message);
}

static void on_settled(void *frontend, const char *ask)
{
    cJSON *message = json_typed("ask.settled");

    json_set_text(message, "ask", ask);
    frontend_send(frontend, message);
}

int on_person(void *context, UNUSED struct message *message, UNUSED struct error *err)
{
    struct frontend *frontend = context;

    if (frontend->state & STATE_MAY_BE_PERSON)
        approvals_set_mode(approvals_of(frontend), ASK_QUEUE);
    frontend->state |= STATE_IS_PERSON;
    channel_set_state(frontend->channel, frontend->state);
    approvals_set_person(approvals_of(frontend), &(struct approval_person){on_ask, on_settled, frontend});
    return 0;
}

static void on_answered(void *frontend, const struct error *failure)
{
    frontend_reply(frontend, NULL, failure);
}

int on_ask_answer(void *frontend, struct message *message, UNUSED struct error *err)
{
    frontend_owe_reply(frontend);
    approvals_answer(approvals_of(frontend), json_text(message->body, "ask"),
                     json_text(message->body, "decision"), json_text(message->body, "scope"), on_answered,
                     frontend);
    return 0;
}

int on_ask_give_up(void *frontend, struct message *message, UNUSED struct error *err)
{
    approvals_give_up(approvals_of(frontend), json_text(message->body, "ask"),
                      json_text(message->body, "reason"));
    return 0;
}
