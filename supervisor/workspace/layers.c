/* Calls that run side by side share one generation of layers. The apply after the last of them removes it. */
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor/workspace/parts.h"
#include "workspace/workspace.h"

/* A session that is resumed must not take up the layers that a conflict left behind. */
static char *pending_folder(struct workspace *workspace)
{
    for (;; workspace->generation++) {
        char *folder =
            text_format("%s/" FOLDER_PENDING "/%08u", workspace->spec.session_state, workspace->generation);

        if (workspace->has_layers || access(folder, F_OK) < 0)
            return folder;
        free(folder);
    }
}

void layers_describe(struct workspace *workspace, cJSON *request)
{
    scoped_text staged =
        workspace->spec.staged ? path_join(workspace->spec.session_state, FOLDER_STAGED) : NULL;
    scoped_text pending = json_flag(request, "can_broker") ? NULL : pending_folder(workspace);

    workspace->has_layers |= pending != NULL;
    json_set_bytes(request, "staged", staged);
    json_set_bytes(request, "pending", pending);
}

/* The call that has waited longest is the likeliest to have made the writes. */
static void on_apply_event(void *context, const char *event, const cJSON *fields, const char *message)
{
    const struct workspace *workspace = context;
    const struct workspace_call *call, *chosen = NULL;

    LIST_FOREACH(call, &workspace->calls, siblings)
        if (!call->rules && (!chosen || call->awaited & AWAITS_APPLY || !(chosen->awaited & AWAITS_APPLY)))
            chosen = call;
    if (chosen)
        chosen->spec.on_event(chosen->spec.context, event, fields, message);
    else
        workspace->spec.on_event(workspace->spec.context, event, fields, message);
}

static void on_applied(void *context, UNUSED const cJSON *result)
{
    struct workspace *workspace = context;
    struct workspace_call *call;

    workspace->applying = NULL;
    workspace->generation += workspace->is_last_apply;
    workspace->has_layers &= !workspace->is_last_apply;
    if (workspace->wants_apply)
        layers_apply(workspace);
    workspace_advance(workspace);
    /* A handler may close any call, so the search starts again after each. */
    for (call = LIST_FIRST(&workspace->calls); call && !workspace->applying;)
        if (call->awaited & AWAITS_APPLY) {
            call_stop_awaiting(call, AWAITS_APPLY);
            call = LIST_FIRST(&workspace->calls);
        } else {
            call = LIST_NEXT(call, siblings);
        }
}

/* Takes the request. */
static int start_job(struct workspace *workspace, cJSON *request, struct error *err)
{
    const struct workspace_spec *spec = &workspace->spec;
    scoped_json owned = request;

    json_set_bytes(request, "workspace", spec->path);
    json_set_bytes(request, "home", spec->user_home);
    json_set_bytes(request, "state", spec->state);
    json_set_bytes(request, "shared", spec->shared);
    json_set_text(request, "session", spec->session);
    json_set_integer(request, "undo_mb", (int64_t)spec->undo_mb);
    return workspace_job_start(&(struct workspace_job_spec){owned, on_apply_event, on_applied, workspace},
                               &workspace->applying, err);
}

void layers_apply(struct workspace *workspace)
{
    const struct workspace_call *call, *writer = NULL;
    struct error err;

    workspace->wants_apply = workspace->applying && !workspace->is_last_apply;
    if (workspace->applying || !workspace->has_layers)
        return;

    scoped_text folder = pending_folder(workspace);
    cJSON *request = json_typed("land");

    workspace->is_last_apply = true;
    LIST_FOREACH(call, &workspace->calls, siblings) {
        if (call->rules)
            continue;
        workspace->is_last_apply &= call->has_ended;
        if (!writer || call->has_ended || !writer->has_ended)
            writer = call;
    }
    json_set_bytes(request, "layers", folder);
    json_set_text(request, "call", writer ? writer->spec.id : NULL);
    json_set_flag(request, "is_last", workspace->is_last_apply);
    if (start_job(workspace, request, &err) < 0)
        on_apply_event(workspace, "file.warning", NULL, err.text);
}

void layers_close(struct workspace *workspace)
{
    scoped_text staged = path_join(workspace->spec.session_state, FOLDER_STAGED);
    struct error err;

    if (!workspace->spec.staged || access(staged, F_OK) < 0)
        return;
    workspace->spec.staged = false;

    cJSON *request = json_typed("close");

    json_set_bytes(request, "layers", staged);
    if (start_job(workspace, request, &err) < 0)
        on_apply_event(workspace, "file.warning", NULL, err.text);
}
