/* The supervisor's side of one review. */
#include "workspace/client/peer.h"
#include "workspace/files/record.h"

struct workspace_job {
    struct peer peer;
    struct workspace_job_spec spec;
    bool is_awaited, is_done; /* Whoever waits for it frees it. */
};

static void on_message(void *context, const struct message *message)
{
    struct workspace_job *job = context;
    const struct workspace_job_spec spec = job->spec;
    scoped_json failure = cJSON_CreateObject();

    if (peer_relay_event(message, spec.on_event, spec.context))
        return;
    job->is_done = true;
    peer_close(&job->peer);
    if (!job->is_awaited)
        free(job);
    json_set_integer(failure, "status", 1);
    if (!message)
        spec.on_event(spec.context, NULL, NULL,
                      "postern-workspace ended before it was done; it is safe to try again");
    spec.on_done(spec.context, message ? message->body : failure);
}

int workspace_job_start(uv_loop_t *loop, const struct workspace_job_spec *spec, struct workspace_job **ret,
                        struct error *err)
{
    const int socket = peer_spawn("review", spec->prints, err);

    if (socket < 0)
        return socket;
    *ret = NEW(struct workspace_job);
    (*ret)->spec = *spec;
    peer_open(&(*ret)->peer, loop, socket, on_message, *ret);
    peer_say(&(*ret)->peer, json_copy(spec->request));
    return 0;
}

void workspace_job_wait(struct workspace_job *job)
{
    job->is_awaited = true;
    while (!job->is_done)
        peer_wait(&job->peer, -1);
    free(job);
}

void workspace_job_abandon(struct workspace_job *job)
{
    if (job)
        peer_close(&job->peer);
    free(job);
}

void workspace_request_path(cJSON *request, const char *key, const char *path)
{
    json_set_bytes(request, key, path);
}

void workspace_request_paths(cJSON *request, const char *key, const struct strings *paths)
{
    json_set_paths(request, key, paths);
}
