#include "frontend/mcp/elicit.h"

#include <errno.h>

#include "common/map.h"
#include "frontend/rpc/rpc.h"
#include "frontend/supervisor/link.h"

static const char answer_schema[] =
    "{\"type\":\"object\",\"required\":[\"decision\"],\"properties\":{"
    "\"decision\":{\"type\":\"string\",\"title\":\"Decision\",\"enum\":[\"deny\",\"allow\"]},"
    "\"scope\":{\"type\":\"string\",\"title\":\"For how long\",\"enum\":[\"once\",\"session\",\"always\"],"
    "\"default\":\"once\"}}}";

struct elicitor {
    struct rpc *rpc;
    struct map questions; /* By ask. */
};

struct question {
    struct elicitor *elicitor;
    char *ask;
    int64_t id;
};

/* A client that names no mode has forms, which is all that older ones know. */
bool client_can_elicit(const cJSON *capabilities)
{
    const cJSON *modes = json_get(capabilities, "elicitation");

    return cJSON_IsObject(modes) && (json_get(modes, "form") || !json_get(modes, "url"));
}

static void question_free(void *pointer)
{
    struct question *question = pointer;

    rpc_withdraw(question->elicitor->rpc, question->id);
    free(question->ask);
    free(question);
}

static void on_answer(void *context, const cJSON *result, const cJSON *error)
{
    struct question *question = context;
    const char *action = json_text(result, "action");
    const cJSON *content = json_get(result, "content");
    struct error err;

    map_remove(&question->elicitor->questions, question->ask);
    if (text_equal(action, "decline"))
        supervisor_answer(question->ask, "deny", NULL, &err);
    else if (!text_equal(action, "accept"))
        supervisor_give_up(question->ask,
                           error ? "the MCP client could not ask" : "the question was dismissed");
    else if (supervisor_answer(question->ask, json_text_or(content, "decision", ""),
                               json_text(content, "scope"), &err) == -EINVAL)
        supervisor_give_up(question->ask, "the MCP client's answer was neither allow nor deny");
    question_free(question);
}

static void on_ask(void *context, const cJSON *ask)
{
    struct elicitor *elicitor = context;
    struct question *question = NEW(struct question);
    cJSON *params = cJSON_CreateObject();

    json_set_text(params, "message", json_text(ask, "text"));
    json_set(params, "requestedSchema", cJSON_CreateRaw(answer_schema));
    *question = (struct question){.elicitor = elicitor, .ask = text_copy(json_text_or(ask, "ask", ""))};
    question->id = rpc_ask(elicitor->rpc, "elicitation/create", params, on_answer, question);
    map_put(&elicitor->questions, question->ask, question);
}

static void on_settled(void *context, const cJSON *news)
{
    struct elicitor *elicitor = context;
    struct question *question = map_remove(&elicitor->questions, json_text(news, "ask"));

    if (!question)
        return;

    cJSON *params = cJSON_CreateObject();

    json_set_integer(params, "requestId", question->id);
    json_set_text(params, "reason", "the ask has closed");
    rpc_notify(elicitor->rpc, "notifications/cancelled", params);
    question_free(question);
}

struct elicitor *elicitor_open(struct rpc *rpc)
{
    struct elicitor *elicitor = NEW(struct elicitor);

    *elicitor = (struct elicitor){.rpc = rpc};
    supervisor_listen("ask", on_ask, elicitor);
    supervisor_listen("ask.settled", on_settled, elicitor);
    supervisor_tell(json_typed("person"));
    return elicitor;
}

void elicitor_close(struct elicitor *elicitor)
{
    if (!elicitor)
        return;
    map_free(&elicitor->questions, question_free);
    free(elicitor);
}
