#include "agent/control/requests.h"

#include <errno.h>
#include <strings.h>

#include "agent/control/conversation.h"
#include "agent/control/input.h"
#include "agent/tree/tools.h"
#include "agent/tree/tree.h"
#include "agent/turn/remote.h"
#include "agent/values.h"
#include "common/shorten.h"

enum {
    CONTEXT_TOKENS_DEFAULT = 128000,
    RECAP_BYTES_MAX = 2000,
};

/* ---- Notifications, which get no reply */

static int on_environment(void *context, struct message *message, struct error *err)
{
    struct runtime *runtime = context;

    if (!json_text(message->body, "name"))
        return error_say(err, EPROTO, "an environment without a name");
    catalogue_add_environment(runtime, message->body);
    return 0;
}

static int on_mcp_server(void *context, struct message *message, struct error *err)
{
    struct runtime *runtime = context;

    if (!json_text(message->body, "name") || message->fd_count == 1)
        return error_say(err, EPROTO, "an MCP server without a name, or with one pipe");
    catalogue_add_server(runtime, message->body, message->fd_count ? message->fds : NULL);
    return 0;
}

static int on_call_begun(void *context, struct message *message, UNUSED struct error *err)
{
    remote_call_begin(context, message);
    return 0;
}

static int on_call_result(void *context, struct message *message, UNUSED struct error *err)
{
    remote_call_deliver(context, message);
    return 0;
}

/* ---- Requests. Each handler fills in the result, or fails. */

static int override_settings(struct runtime *runtime, const cJSON *settings, struct error *err)
{
    const struct agent *root = runtime->store.state.root;
    scoped_json changes = cJSON_CreateObject();

    if (input_check_settings(settings, err) < 0)
        return error_result(err);
    if (!text_equal(json_text(settings, "model"), root->chosen_model))
        json_set_text(changes, "model", json_text(settings, "model"));
    if (cJSON_IsBool(json_get(settings, "plan")) && json_flag(settings, "plan") != root->settings.plan)
        json_set_flag(changes, "plan", json_flag(settings, "plan"));
    if (!changes->child)
        return 0;

    cJSON *record = record_new("settings", root);

    json_set(record, "settings", TAKE(changes));
    return store_intent(&runtime->store, record, err);
}

static void describe_agent(const struct agent *agent, cJSON *result)
{
    json_set_text(result, "model", agent->settings.model);
    json_set_flag(result, "plan", agent->settings.plan || agent_inherits_plan(agent));
    json_set_text(result, "turn", agent->latest.id);
}

static cJSON *recap_of(const struct state *state)
{
    const char *answer = state->root->latest.answer;
    scoped_text shortened = answer && *answer ? text_shorten(answer, RECAP_BYTES_MAX) : NULL;
    cJSON *recap = cJSON_CreateObject();

    json_set(recap, "input", json_copy(json_last(state->user_words)));
    json_set_text(recap, "answer", shortened);
    return recap;
}

static int read_effort(const char *word, const char **ret, struct error *err)
{
    static const char *const levels[] = {"none", "minimal", "low", "medium", "high", "xhigh", "max"};

    for (size_t i = 0; word && i < ARRAY_COUNT(levels); i++)
        if (strcasecmp(word, levels[i]) == 0)
            *ret = levels[i];
    return word && !*ret
               ? error_say(err, EINVAL, "--effort takes none, minimal, low, medium, high, xhigh or max")
               : 0;
}

static int start(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err)
{
    const char *folder = json_text(request, "folder");
    const cJSON *configured = model_client_settings(runtime->models);
    const char *model = json_text(configured, "model");
    const int64_t context_tokens = json_integer(configured, "context_tokens", 0);
    scoped_json own_tools = tree_tools_describe();

    if (runtime->has_store || !model)
        return error_say(err, EPROTO, "the agent is started once, and with a model");

    if (json_text(configured, "fault"))
        return error_say(err, EINVAL, "%s", json_text(configured, "fault"));
    if (read_effort(json_text(request, "effort"), &runtime->effort, err) < 0)
        return error_result(err);
    runtime->budget =
        (struct budget){json_integer(request, "max_steps", 0), json_integer(request, "max_tokens", 0)};
    runtime->fallback_model = text_copy(json_text(configured, "fallback_model"));
    runtime->context_tokens = context_tokens > 0 ? context_tokens : CONTEXT_TOKENS_DEFAULT;
    catalogue_add_tools(&runtime->catalogue, json_get(request, "tools"));
    catalogue_add_tools(&runtime->catalogue, own_tools);
    runtime->catalogue.starting = (size_t)json_integer(request, "starting_servers", 0);
    catalogue_add_user(runtime, json_get(request, "user"));
    runtime->has_store = true;
    if (store_open(&runtime->store, folder, model, err) < 0 ||
        override_settings(runtime, json_get(request, "settings"), err) < 0)
        return error_result(err);
    runtime->started = true;
    describe_agent(runtime->store.state.root, result);
    tree_describe_saved_work(runtime, result);
    if (runtime->store.state.root_turns > 0)
        json_set(result, "recap", recap_of(&runtime->store.state));
    return 0;
}

static int cancel(struct runtime *runtime, const cJSON *request, UNUSED cJSON *result, struct error *err)
{
    struct agent *agent;

    if (tree_find(runtime, request, &agent, err) < 0)
        return error_result(err);
    tree_cancel(runtime, agent);
    runtime->paused |= !agent->parent;
    return 0;
}

static int load(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err)
{
    static const char *const phases[] = {
        [TURN_OVER] = "idle", [TURN_RUNNING] = "running", [TURN_UNFINISHED] = "unfinished"};
    struct agent *agent;

    if (tree_find(runtime, request, &agent, err) < 0)
        return error_result(err);
    json_set_text(result, "agent", agent->path);
    json_set_text(result, "state", phases[agent->latest.phase]);
    describe_agent(agent, result);
    return 0;
}

static int continue_all(struct runtime *runtime, UNUSED const cJSON *request, cJSON *result,
                        struct error *err)
{
    const int count = tree_continue(runtime, err);

    json_set_integer(result, "continued", count);
    return count;
}

static int drain(struct runtime *runtime, UNUSED const cJSON *request, UNUSED cJSON *result,
                 UNUSED struct error *err)
{
    runtime->draining = true;
    return 0;
}

static int suspend(struct runtime *runtime, const cJSON *request, UNUSED cJSON *result, struct error *err)
{
    return tree_suspend(runtime, json_integer(request, "id", 0), err);
}

typedef int request_handler(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err);

static int serve(struct runtime *runtime, const struct message *message, request_handler *handle)
{
    const int64_t id = json_integer(message->body, "id", 0);
    scoped_json result = cJSON_CreateObject();
    struct error err;
    const int outcome = runtime->started || handle == start
                            ? handle(runtime, message->body, result, &err)
                            : error_say(&err, EPROTO, "the agent could not start");

    if (outcome < 0)
        runtime_refuse(runtime, id, &err);
    else if (handle != suspend) /* That one is answered once the tree has stopped. */
        runtime_reply(runtime, id, TAKE(result));
    runtime_schedule(runtime);
    return 0;
}

#define SERVED_BY(handler) \
    static int on_##handler(void *context, struct message *message, UNUSED struct error *err) \
    { \
        return serve(context, message, handler); \
    }

SERVED_BY(start)
SERVED_BY(input_submit)
SERVED_BY(input_compact)
SERVED_BY(cancel)
SERVED_BY(continue_all)
SERVED_BY(load)
SERVED_BY(drain)
SERVED_BY(suspend)
SERVED_BY(conversation_note)
SERVED_BY(conversation_clear)
SERVED_BY(conversation_status)
SERVED_BY(conversation_history)

static const struct channel_route routes[] = {
    {"call.result", on_call_result, 1},
    {"call.begun", on_call_begun},
    {"environment", on_environment},
    {"mcp.server", on_mcp_server, 2},
    {"start", on_start},
    {"submit", on_input_submit},
    {"compact", on_input_compact},
    {"cancel", on_cancel},
    {"continue", on_continue_all},
    {"load", on_load},
    {"drain", on_drain},
    {"suspend", on_suspend},
    {"note", on_conversation_note},
    {"clear", on_conversation_clear},
    {"status", on_conversation_status},
    {"history", on_conversation_history},
    {0},
};

/* ---- The process */

static void on_pass(void *context)
{
    struct runtime *runtime = context;

    if (runtime->started)
        tree_advance(runtime);
}

static void on_channel_end(void *context, const struct error *why)
{
    struct runtime *runtime = context;

    if (why->code != ECONNRESET)
        tell_user("the agent's channel: %s", why->text);
    runtime->started = false;
    uv_stop(runtime->loop);
}

void agent_serve(uv_loop_t *loop, struct model_client *models, int socket)
{
    struct runtime runtime = {
        .loop = loop,
        .channel = channel_open(loop, socket, routes, on_channel_end, &runtime),
        .models = models,
        .pass = timer_new(loop, on_pass, &runtime),
        .paused = true,
        .suspend_requests = cJSON_CreateArray(),
    };

    uv_run(loop, UV_RUN_DEFAULT);
    MAP_FOREACH(entry, &runtime.store.state.agents) {
        const struct agent *agent = entry->value;

        if (agent->turn)
            turn_abandon(agent->turn);
    }
    runtime_free(&runtime);
}
