/* The agent's process, what is stored of its agents, and their environments. */
#include <errno.h>

#include "common/file.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/frontend/rights.h"
#include "supervisor/frontend/state.h"

enum {
    ENVIRONMENTS_MAX = 256
};

static void on_agent_exit(void *frontend, UNUSED int status, const char *why)
{
    cJSON *message = json_typed("agent.ended");

    json_set_text(message, "why", why);
    frontend_send(frontend, message);
}

int on_agent_start(void *context, UNUSED struct message *message, struct error *err)
{
    struct frontend *frontend = context;
    scoped_text session = place_session(recorder_session());
    scoped_text folder = frontend->is_stored ? text_format("%s/agent", session) : NULL;
    const struct model_process_spec spec = {
        .settings = &frontend->model, .folder = folder, .on_exit = on_agent_exit, .context = frontend};
    int socket = -1;

    if (frontend->agent)
        return error_say(err, EPROTO, "the agent has been started already");
    frontend_owe_reply(frontend);
    if ((folder && folder_make(AT_FDCWD, folder, 0700, err) < 0) ||
        model_process_start(&frontend->session->model_host, &spec, &frontend->agent, &socket, err) < 0)
        frontend_reply(frontend, NULL, err);
    else
        frontend_reply_fds(frontend, NULL, &socket, 1);
    return 0;
}

int on_turn_record(UNUSED void *context, struct message *message, UNUSED struct error *err)
{
    const char *event = json_flag(message->body, "steers") ? "turn.steer" : "turn.start";

    cJSON_DeleteItemFromObjectCaseSensitive(message->body, "steers");
    cJSON_DeleteItemFromObjectCaseSensitive(message->body, "type");
    record_event(event, NULL, NULL, TAKE(message->body));
    return 0;
}

int on_agent_plan(void *context, struct message *message, struct error *err)
{
    const cJSON *body = message->body;

    return rights_set_plan(((struct frontend *)context)->rights, json_text(body, "agent"),
                           json_flag(body, "plan"), json_flag(body, "plan_changes"), err);
}

int on_agent_forget(void *context, struct message *message, UNUSED struct error *err)
{
    const struct frontend *frontend = context;

    approvals_drop_parked(frontend->session->environments.approvals, json_text(message->body, "agent"));
    if (!json_flag(message->body, "only_asks"))
        rights_forget(frontend->rights, json_text(message->body, "agent"));
    return 0;
}

static void on_opened(void *context, const struct error *failure)
{
    struct frontend *frontend = context;
    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "workspace", frontend->opening->workspace);
    frontend_reply(frontend, fields, failure);
    if (failure)
        environment_close(frontend->opening);
}

static int open_environment(struct frontend *frontend, const char *name, const char *named, struct error *err)
{
    struct environments *environments = &frontend->session->environments;
    const char *workspace = named ? named : rights_workspace(frontend->rights, name);
    const struct environment *environment;
    scoped_text real = NULL;
    size_t count = 0;

    TAILQ_FOREACH(environment, &environments->all, link)
        count++;
    if (count >= ENVIRONMENTS_MAX)
        return error_say(err, ENOSPC, "a session has at most %d environments", ENVIRONMENTS_MAX);
    if (workspace && workspace_find(workspace, &real, err) < 0)
        return error_result(err);

    const struct environment_spec spec = {
        name, real ? real : frontend->session->workspace, !real, false, on_opened, frontend};

    frontend->opening = NULL;
    if (environment_open(environments, &spec, &frontend->opening, err) == 0 &&
        environment_start(frontend->opening, err) == 0)
        return 0;
    if (frontend->opening)
        environment_close(TAKE(frontend->opening));
    return error_result(err);
}

int on_environment_open(void *frontend, struct message *message, struct error *err)
{
    frontend_owe_reply(frontend);
    if (open_environment(frontend, json_text(message->body, "name"), json_text(message->body, "workspace"),
                         err) < 0)
        frontend_reply(frontend, NULL, err);
    return 0;
}

static struct environment *added_environment(const struct frontend *frontend, const struct message *message,
                                             struct error *err)
{
    struct environment *environment =
        environment_find(&frontend->session->environments, json_text(message->body, "name"));

    if (environment && environment != frontend->session->main)
        return environment;
    error_record(err, ERROR_AS_WRITTEN, EPROTO, "it named an environment that it has not opened");
    return NULL;
}

int on_environment_keep(void *context, struct message *message, struct error *err)
{
    const struct environment *environment = added_environment(context, message, err);

    return environment ? rights_keep_workspace(((struct frontend *)context)->rights, environment->name,
                                               environment->workspace, err)
                       : error_result(err);
}

int on_environment_close(void *frontend, struct message *message, struct error *err)
{
    struct environment *environment = added_environment(frontend, message, err);

    if (!environment)
        return error_result(err);
    environment_close(environment);
    return 0;
}
