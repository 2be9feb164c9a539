#include <errno.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/tree.h"
#include "workspace/client/parts.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/store/folders.h"

enum {
    SURVEY_TIMEOUT_MS = 10 * 60 * 1000,
    CLOSE_TIMEOUT_MS = 2000,
};

static int early_socket = -1;

void workspace_start_early(void)
{
    early_socket = peer_spawn("survey", false, &(struct error){0});
}

static void lose_survey(struct workspace *workspace, const char *cause)
{
    struct workspace_call *call;
    struct error why;

    (void)error_say(&why, EIO, "%s", cause);
    peer_close(&workspace->survey);
    LIST_FOREACH(call, &workspace->calls, siblings)
        if (!call->has_ended)
            call->spec.on_failure(call->spec.context, &why);
}

/* Returns false once there is no such call. One at a time, since on_done may close any of them. */
static bool release_a_call(struct workspace *workspace)
{
    struct workspace_call *call, *oldest = NULL;

    LIST_FOREACH(call, &workspace->calls, siblings)
        if (call->awaited & AWAITS_SURVEY)
            oldest = call;
    if (oldest)
        call_stop_awaiting(oldest, AWAITS_SURVEY);
    return oldest;
}

static void tell_opened(const struct workspace *workspace, const cJSON *body)
{
    scoped_text path = json_bytes(body, "path");
    const char *below = path ? path_below(path, workspace->spec.path) : NULL;
    scoped_text note =
        text_format("%s is hidden in the sandbox, because it may hold secrets; to show it, add --unhide %s",
                    below  ? below
                    : path ? path
                           : "a file",
                    below ? below : path_name(path ? path : ""));
    const struct workspace_call *call;

    LIST_FOREACH(call, &workspace->calls, siblings)
        call->spec.on_event(call->spec.context, NULL, NULL, note);
}

static void on_survey_message(void *context, const struct message *message)
{
    struct workspace *workspace = context;
    const char *type = message ? message->type : NULL;
    struct workspace_call *call;

    if (workspace->asked && (text_equal(type, "view") || text_equal(type, "failed"))) {
        json_drop(&workspace->answer);
        workspace->answer = json_copy(message->body);
    } else if (text_equal(type, "update")) {
        LIST_FOREACH(call, &workspace->calls, siblings)
            call_follow_update(call, message->body);
        if (workspace->answer) /* A view that no call has taken yet is out of date. */
            json_set_flag(workspace->asked, "is_stale", true);
    } else if (text_equal(type, "opened")) {
        tell_opened(workspace, message->body);
    } else if (text_equal(type, "paused")) {
        layers_apply(workspace);
    } else if (text_equal(type, "synced")) {
        release_a_call(workspace);
    } else {
        lose_survey(workspace, message ? json_text_or(message->body, "text", "the survey broke its protocol")
                                       : "the process that watches for secrets has died");
        while (release_a_call(workspace))
            continue;
    }
}

static int start_survey(struct workspace *workspace, struct error *err)
{
    const struct workspace_spec *spec = &workspace->spec;
    const int socket = early_socket >= 0 ? fd_take(&early_socket) : peer_spawn("survey", false, err);

    if (socket < 0)
        return socket;

    cJSON *open = json_typed("open");

    json_set_bytes(open, "workspace", spec->path);
    json_set_bytes(open, "home", spec->user_home);
    json_set_bytes(open, "state", spec->state);
    json_set_bytes(open, "shared", spec->shared);
    json_set_bytes(open, "session_state", spec->session_state);
    json_set_text(open, "session", spec->session);
    json_drop(&workspace->asked);
    json_drop(&workspace->answer);
    peer_open(&workspace->survey, workspace->loop, socket, on_survey_message, workspace);
    peer_say(&workspace->survey, open);
    return 0;
}

int workspace_open(uv_loop_t *loop, const struct workspace_spec *spec, struct workspace **ret,
                   struct error *err)
{
    struct workspace *workspace = NEW(struct workspace);
    struct workspace_spec *own = &workspace->spec;
    const char **const texts[] = {&own->path,   &own->user_home,     &own->state,
                                  &own->shared, &own->session_state, &own->session};

    *workspace = (struct workspace){.loop = loop,
                                    .spec = *spec,
                                    .stand_ins = path_join(spec->session_state, FOLDER_STAND_INS),
                                    .store = path_join(spec->state, FOLDER_STORE)};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        strings_add(&workspace->texts, *texts[i]);
        *texts[i] = workspace->texts.items[i];
    }
    if (start_survey(workspace, err) < 0) {
        workspace_close(workspace);
        return error_result(err);
    }
    *ret = workspace;
    return 0;
}

static cJSON *describe_request(struct workspace *workspace, const struct workspace_rules *rules)
{
    cJSON *request = json_typed("survey");

    json_set_paths(request, "write", &rules->roots);
    json_set_strings(request, "hide", &rules->hide);
    json_set_strings(request, "unhide", &rules->unhide);
    json_set_strings(request, "protect", &rules->protect);
    json_set_strings(request, "unprotect", &rules->unprotect);
    json_set_strings(request, "policies", &rules->policies);
    json_set_flag(request, "has_calls", !LIST_EMPTY(&workspace->calls));
    layers_describe(workspace, rules, request);
    return request;
}

void workspace_expect_call(struct workspace *workspace, const struct workspace_rules *rules)
{
    workspace->asked = describe_request(workspace, rules);
    peer_say(&workspace->survey, json_copy(workspace->asked));
}

static int await_answer(struct workspace *workspace, struct error *err)
{
    while (workspace->survey.is_open && !workspace->answer)
        if (!peer_wait(&workspace->survey, SURVEY_TIMEOUT_MS))
            lose_survey(workspace, "the search for secrets did not end");
    if (!workspace->answer)
        return error_say(err, EIO, "the search for secrets ended without an answer");
    if (!workspace->git_identity)
        workspace->git_identity = json_bytes(workspace->answer, "identity");
    return 0;
}

int survey_ask(struct workspace *workspace, const struct workspace_rules *rules, cJSON **ret,
               struct error *err)
{
    if (!workspace->survey.is_open && start_survey(workspace, err) < 0)
        return error_result(err);

    scoped_json request = describe_request(workspace, rules);

    if (workspace->asked && await_answer(workspace, err) < 0)
        return error_result(err);
    if (!cJSON_Compare(request, workspace->asked, true)) {
        json_drop(&workspace->asked);
        json_drop(&workspace->answer);
        workspace_expect_call(workspace, rules);
    }

    const int result = await_answer(workspace, err);
    scoped_json answer = TAKE(workspace->answer);

    json_drop(&workspace->asked);
    if (result == 0 && text_equal(json_text(answer, "type"), "failed"))
        return error_say(err, (int)json_integer(answer, "code", EIO), "%s", json_text_or(answer, "text", ""));
    *ret = TAKE(answer);
    return result;
}

void workspace_close(struct workspace *workspace)
{
    if (!workspace)
        return;
    /* The session's folder may be removed next, so nothing must be about to write there. */
    peer_hang_up(&workspace->survey, CLOSE_TIMEOUT_MS);
    layers_close(workspace);
    tree_remove(AT_FDCWD, workspace->stand_ins, &(struct error){0});
    json_drop(&workspace->asked);
    json_drop(&workspace->answer);
    strings_free(&workspace->texts);
    free(workspace->git_identity);
    free(workspace->stand_ins);
    free(workspace->store);
    free(workspace);
}
