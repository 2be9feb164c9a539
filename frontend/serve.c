/* `postern serve`: the agent as JSON-RPC. The client stands for the user, and answers asks. */
#include <errno.h>
#include <unistd.h>

#include "common/shorten.h"
#include "common/status.h"
#include "frontend/driver/actions.h"
#include "frontend/front_ends.h"
#include "frontend/rpc/rpc.h"
#include "frontend/supervisor/link.h"

struct server {
    struct driver *driver;
    struct rpc *rpc;
    bool input_ended;
};

/* Lists of parameters end in NULL. A name that ends in "?" is optional. */
static bool names_parameter(const char *listed, const char *key)
{
    scoped_text optional = text_format("%s?", key);

    return text_equal(listed, optional) || (text_equal(listed, key) && !text_ends_with(key, "?"));
}

static bool is_listed(const char *const *names, const char *key)
{
    while (*names && !names_parameter(*names, key))
        names++;
    return *names != NULL;
}

/* For methods that take only strings. Refuses the request unless the parameters fit. */
static bool takes(struct rpc_request *request, const cJSON *params, const char *const *names)
{
    const cJSON *member;

    cJSON_ArrayForEach(member, params) {
        const bool known = is_listed(names, member->string);

        if (!known || !(cJSON_IsString(member) || cJSON_IsNull(member))) {
            rpc_refuse(request, RPC_INVALID_PARAMS, "\"%.100s\" %s", member->string,
                       known ? "must be a string" : "is not a parameter of this method");
            return false;
        }
    }
    for (; *names; names++)
        if (!text_ends_with(*names, "?") && !json_text(params, *names)) {
            rpc_refuse(request, RPC_INVALID_PARAMS, "\"%s\" is missing", *names);
            return false;
        }
    return true;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void on_agent_reply(void *context, const struct agent_reply *reply)
{
    if (reply->error)
        rpc_refuse(context, reply->invalid ? RPC_INVALID_PARAMS : RPC_FAILED, "%s", reply->error);
    else
        rpc_reply(context, json_copy(reply->result));
}

static void forward(struct server *server, const char *type, struct rpc_request *request, const cJSON *params)
{
    cJSON *given = cJSON_CreateObject();
    const cJSON *member;

    cJSON_ArrayForEach(member, params) /* Many clients write null for what they leave out. */
        if (!cJSON_IsNull(member))
            cJSON_AddItemToObject(given, member->string, json_copy(member));
    driver_request(server->driver, type, given, on_agent_reply, request);
}

static void turn_submit(void *context, struct rpc_request *request, const cJSON *params)
{
    const char *const *names = NAMES("mode", "text", "agent", "expected_turn", "settings", "output_schema",
                                     "context", "attachments");
    const cJSON *member;

    cJSON_ArrayForEach(member, params)
        if (!is_listed(names, member->string)) {
            rpc_refuse(request, RPC_INVALID_PARAMS, "\"%.100s\" is not a parameter of this method",
                       member->string);
            return;
        }
    forward(context, "submit", request, params);
}

static void turn_cancel(void *context, struct rpc_request *request, const cJSON *params)
{
    if (takes(request, params, NAMES("agent?")))
        forward(context, "cancel", request, params);
}

static void agent_load(void *context, struct rpc_request *request, const cJSON *params)
{
    if (takes(request, params, NAMES("agent")))
        forward(context, "load", request, params);
}

static void agent_history(void *context, struct rpc_request *request, const cJSON *params)
{
    if (takes(request, params, NAMES(NULL)))
        forward(context, "history", request, params);
}

static void session_compact(void *context, struct rpc_request *request, const cJSON *params)
{
    if (takes(request, params, NAMES("agent?")))
        forward(context, "compact", request, params);
}

static void session_continue(void *context, struct rpc_request *request, const cJSON *params)
{
    if (takes(request, params, NAMES(NULL)))
        forward(context, "continue", request, params);
}

static void session_drain(void *context, struct rpc_request *request, const cJSON *params)
{
    if (takes(request, params, NAMES(NULL)))
        forward(context, "drain", request, params);
}

static void session_suspend(void *context, struct rpc_request *request, const cJSON *params)
{
    if (takes(request, params, NAMES(NULL)))
        forward(context, "suspend", request, params);
}

static void settle(struct rpc_request *request, int result, const struct error *err)
{
    if (result < 0)
        rpc_refuse(request, result == -EINVAL ? RPC_INVALID_PARAMS : RPC_FAILED, "%s", err->text);
    else
        rpc_reply(request, NULL);
}

static void ask_answer(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    struct error err;

    if (takes(request, params, NAMES("ask", "decision", "scope?")))
        settle(request,
               supervisor_answer(json_text(params, "ask"), json_text(params, "decision"),
                                 json_text(params, "scope"), &err),
               &err);
}

static void ask_dismiss(UNUSED void *context, struct rpc_request *request, const cJSON *params)
{
    if (!takes(request, params, NAMES("ask", "reason?")))
        return;

    scoped_text ask = text_shorten(json_text(params, "ask"), LABEL_MAX);
    scoped_text reason =
        text_shorten(json_text_or(params, "reason", "the question was dismissed"), LABEL_MAX);

    supervisor_give_up(ask, reason);
    rpc_reply(request, NULL);
}

static void emit(const struct server *server, const char *type, const cJSON *fields)
{
    cJSON *event = json_copy(fields);

    json_set_text(event, "type", type);
    json_set_text(event, "session", json_text(session_facts(), "session"));
    rpc_notify(server->rpc, "event", event);
}

static void on_ask(void *server, const cJSON *ask)
{
    emit(server, "ask.wait", ask);
}

static void ask_watch(void *server, struct rpc_request *request, const cJSON *params)
{
    if (!takes(request, params, NAMES(NULL)))
        return;
    supervisor_listen("ask", on_ask, server);
    supervisor_tell(json_typed("person"));
    rpc_reply(request, NULL);
}

static void environment_add(void *context, struct rpc_request *request, const cJSON *params)
{
    const struct server *server = context;
    struct error err;

    if (takes(request, params, NAMES("name", "workspace", "setup?")))
        settle(request,
               driver_add_environment(server->driver, json_text(params, "name"),
                                      json_text(params, "workspace"), json_text(params, "setup"), &err),
               &err);
}

static void on_action_done(void *request, const struct action_result *outcome)
{
    scoped_text text = text_format("%s%s", outcome->output, outcome->messages);
    cJSON *result = cJSON_CreateObject();

    json_set_text(result, "text", text);
    json_set_flag(result, "failed", outcome->failed);
    rpc_reply(request, result);
}

static void changes(void *context, struct rpc_request *request, const cJSON *params)
{
    const struct server *server = context;
    const char *method = rpc_request_method(request);
    const enum action_kind kind = text_equal(method, "changes/undo")   ? ACTION_UNDO
                                  : text_equal(method, "changes/redo") ? ACTION_REDO
                                                                       : ACTION_DIFF;

    if (takes(request, params, NAMES(NULL)))
        driver_act(server->driver, kind, NULL, on_action_done, request);
}

static const struct rpc_method methods[] = {
    {"turn/submit", turn_submit},
    {"turn/cancel", turn_cancel},
    {"ask/answer", ask_answer},
    {"ask/dismiss", ask_dismiss},
    {"ask/watch", ask_watch},
    {"environment/add", environment_add},
    {"agent/load", agent_load},
    {"agent/history", agent_history},
    {"changes/diff", changes},
    {"changes/undo", changes},
    {"changes/redo", changes},
    {"session/compact", session_compact},
    {"session/continue", session_continue},
    {"session/drain", session_drain},
    {"session/suspend", session_suspend},
    {0},
};

static void on_input_end(void *context)
{
    struct server *server = context;

    server->input_ended = true;
    driver_park(server->driver);
}

static void on_event(void *context, const cJSON *event)
{
    const struct server *server = context;

    rpc_notify(server->rpc, "event", json_copy(event));
}

static void on_idle(void *server, const cJSON *idle)
{
    emit(server, "session.idle", idle);
}

static void on_ready(void *context, UNUSED const cJSON *start)
{
    const struct server *server = context;

    rpc_listen(server->rpc, true);
}

int serve_run(struct driver *driver)
{
    struct server server = {.driver = driver};
    const struct rpc_spec spec = {.input = STDIN_FILENO,
                                  .output = STDOUT_FILENO,
                                  .methods = methods,
                                  .on_end = on_input_end,
                                  .context = &server};
    const struct driver_front front = {.on_ready = on_ready,
                                       .on_event = on_event,
                                       .on_idle = on_idle,
                                       .wants_output =
                                           text_equal(json_text(session_facts(), "recorded_mode"), "acp"),
                                       .outlasts_suspension = true,
                                       .context = &server};

    server.rpc = rpc_open(uv_default_loop(), &spec);
    rpc_listen(server.rpc, false);

    const int status = driver_run(driver, &front);

    rpc_close(server.rpc);
    /* The end of input and SIGTERM are the ordinary ways for a server to end. */
    return status == EXIT_SUSPENDED || (status == EXIT_CANCELLED && server.input_ended) ? 0 : status;
}
