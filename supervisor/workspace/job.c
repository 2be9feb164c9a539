/* The supervisor's side of one review. */
#include "supervisor/boundary/boundary.h"
#include "supervisor/workspace/parts.h"
#include "workspace/workspace.h"

struct workspace_job {
    struct channel *channel;
    struct workspace_job_spec spec;
};

void relay_event(const struct message *message, workspace_event_handler *on_event, void *context)
{
    on_event(context, workspace_event_name(message->body), json_get(message->body, "fields"),
             json_text(message->body, "message"));
}

static int on_event(void *context, struct message *message, UNUSED struct error *err)
{
    const struct workspace_job *job = context;

    relay_event(message, job->spec.on_event, job->spec.context);
    return 0;
}

static int on_done(void *context, struct message *message, UNUSED struct error *err)
{
    const struct workspace_job_spec spec = ((struct workspace_job *)context)->spec;

    workspace_job_abandon(context);
    spec.on_done(spec.context, message->body);
    return 0;
}

static void on_end(void *context, UNUSED const struct error *why)
{
    const struct workspace_job *job = context;
    scoped_json failure = cJSON_CreateObject();

    json_set_integer(failure, "status", 1);
    job->spec.on_event(job->spec.context, NULL, NULL,
                       "postern-workspace ended before it was done; it is safe to try again");
    on_done(context, &(struct message){failure}, NULL);
}

int workspace_job_start(const struct workspace_job_spec *spec, struct workspace_job **ret, struct error *err)
{
    static const struct channel_route routes[] = {{"event", on_event}, {"done", on_done}, {0}};
    const int socket = workspace_helper_start("review", false, err);

    if (socket < 0)
        return socket;
    *ret = NEW(struct workspace_job);
    **ret = (struct workspace_job){boundary_open(&review_boundary, socket, routes, on_end, *ret), *spec};
    channel_send((*ret)->channel, json_copy(spec->request));
    return 0;
}

void workspace_job_abandon(struct workspace_job *job)
{
    if (job)
        channel_close(job->channel);
    free(job);
}
