#include "supervisor/workspace/workspace.h"

#include <errno.h>

#include "common/fd.h"
#include "common/loop.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/settings/settings.h"
#include "supervisor/workspace/parts.h"
#include "workspace/workspace.h"

enum {
    SURVEY_TIMEOUT_MS = 10 * 60 * 1000,
    CLOSE_TIMEOUT_MS = 2000,
};

static int early_socket = -1;

void workspace_start_early(void)
{
    early_socket = workspace_helper_start("survey", false, &(struct error){0});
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
        if (!call->rules)
            call->spec.on_event(call->spec.context, NULL, NULL, note);
}

static void set_answer(struct workspace *workspace, cJSON *answer)
{
    cJSON_Delete(workspace->answer);
    workspace->answer = answer;
    if (!workspace->on_closed)
        timer_stop(workspace->deadline);
    workspace_advance(workspace);
}

/* The survey's first message has it. */
static void note_commit(struct workspace *workspace, const cJSON *body)
{
    if (!workspace->commit)
        workspace->commit = text_copy(json_text_or(body, "commit", ""));
}

const char *workspace_commit(const struct workspace *workspace)
{
    return workspace->commit;
}

static void on_survey_end(void *context, const struct error *why)
{
    static const struct error died = {EIO, "the process that watches for secrets has died"};
    struct workspace *workspace = context;
    cJSON *failure = json_typed("failed");
    struct workspace_call *call;

    why = why->code == ECONNRESET ? &died : why;
    json_set_text(failure, "text", why->text);
    note_commit(workspace, NULL);
    channel_close(TAKE(workspace->survey));
    set_answer(workspace, failure);
    LIST_FOREACH(call, &workspace->calls, siblings)
        if (!call->has_ended && !call->rules)
            call->spec.on_failure(call->spec.context, why);
    while (release_a_call(workspace))
        continue;
}

static void on_deadline(void *workspace)
{
    on_survey_end(workspace, &(struct error){ETIMEDOUT, "the search for secrets did not end"});
}

static int on_survey_message(void *context, struct message *message, struct error *err)
{
    struct workspace *workspace = context;
    const char *type = message->type;
    struct workspace_call *call;

    note_commit(workspace, message->body);
    workspace->has_stand_ins |= cJSON_GetArraySize(json_get(message->body, "covers")) > 0;
    if (text_equal(type, "commit")) {
        if (!workspace->asked && !workspace->on_closed)
            timer_stop(workspace->deadline);
    } else if (text_equal(type, "update")) {
        LIST_FOREACH(call, &workspace->calls, siblings)
            call_follow_update(call, message->body);
        if (workspace->asked && workspace->answer) /* A view that no call has taken yet is out of date. */
            json_set_flag(workspace->asked, "is_stale", true);
    } else if (text_equal(type, "opened")) {
        tell_opened(workspace, message->body);
    } else if (text_equal(type, "paused")) {
        layers_apply(workspace);
    } else if (text_equal(type, "synced")) {
        release_a_call(workspace);
    } else if (workspace->asked) {
        set_answer(workspace, TAKE(message->body));
    } else {
        return error_say(err, EPROTO, "%s",
                         json_text_or(message->body, "text", "the survey answered out of turn"));
    }
    return 0;
}

static int start_survey(struct workspace *workspace, struct error *err)
{
    static const struct channel_route routes[] = {
        {"view", on_survey_message},   {"commit", on_survey_message},
        {"update", on_survey_message}, {"opened", on_survey_message},
        {"paused", on_survey_message}, {"synced", on_survey_message},
        {"failed", on_survey_message}, {0}};
    const struct workspace_spec *spec = &workspace->spec;
    const int socket =
        early_socket >= 0 ? fd_take(&early_socket) : workspace_helper_start("survey", false, err);

    if (socket < 0)
        return socket;

    cJSON *open = json_typed("open");

    json_set_bytes(open, "workspace", spec->path);
    json_set_bytes(open, "home", spec->user_home);
    json_set_bytes(open, "state", spec->state);
    json_set_bytes(open, "shared", spec->shared);
    json_set_bytes(open, "session_state", spec->session_state);
    json_set_text(open, "session", spec->session);
    if (spec->hide)
        json_set_strings(open, "hide", TAKE(workspace->spec.hide));
    workspace->survey = boundary_open(&survey_boundary, socket, routes, on_survey_end, workspace);
    channel_send(workspace->survey, open);
    timer_start(workspace->deadline, SURVEY_TIMEOUT_MS);
    return 0;
}

cJSON *survey_describe_rules(const struct workspace_rules *rules)
{
    cJSON *request = json_typed("survey");

    json_set_paths(request, "write", &rules->roots);
    json_set_strings(request, "hide", &rules->hide);
    json_set_strings(request, "unhide", &rules->unhide);
    json_set_strings(request, "protect", &rules->protect);
    json_set_strings(request, "unprotect", &rules->unprotect);
    json_set_strings(request, "policies", &rules->policies);
    json_set_bytes(request, "git_ignore", settings_current()->git_ignore);
    json_set_bytes(request, "git_attributes", settings_current()->git_attributes);
    json_set_flag(request, "can_broker", rules->can_broker);
    json_set_flag(request, "copies_all", rules->copies_all);
    return request;
}

/* Takes the request. */
static void ask_survey(struct workspace *workspace, cJSON *request)
{
    struct error err;

    json_drop(&workspace->asked);
    json_drop(&workspace->answer);
    workspace->asked = request;
    timer_start(workspace->deadline, SURVEY_TIMEOUT_MS);
    if ((!workspace->survey && start_survey(workspace, &err) < 0) ||
        (channel_send(workspace->survey, json_copy(request)) < 0 &&
         error_set(&err, EMSGSIZE, "ask the survey")))
        on_survey_end(workspace, &err);
}

static cJSON *complete_request(struct workspace *workspace, cJSON *request, bool has_calls)
{
    json_set_flag(request, "has_calls", has_calls);
    layers_describe(workspace, request);
    return request;
}

void workspace_expect_call(struct workspace *workspace, const struct workspace_rules *rules)
{
    ask_survey(workspace, complete_request(workspace, survey_describe_rules(rules), false));
}

static void workspace_free(struct workspace *workspace)
{
    timer_close(workspace->next_turn);
    timer_close(workspace->deadline);
    json_drop(&workspace->asked);
    json_drop(&workspace->answer);
    strings_free(&workspace->texts);
    free(workspace->commit);
    free(workspace->store);
    free(workspace);
}

/* The session's folder may be removed next, so nothing must be about to write there. */
static void continue_closing(struct workspace *workspace)
{
    void (*on_closed)(void *context) = workspace->on_closed;
    void *context = workspace->spec.context;

    if (!workspace->survey && !workspace->applying)
        layers_close(workspace);
    if (workspace->survey || workspace->applying)
        return;
    workspace_free(workspace);
    on_closed(context);
}

/* Calls get their views one after the other, and none while an apply is about to remove the layers. */
static void take_turn(void *context)
{
    struct workspace *workspace = context;
    struct workspace_call *call, *oldest = NULL;
    bool has_calls = false;

    if (workspace->on_closed) {
        continue_closing(workspace);
        return;
    }
    LIST_FOREACH(call, &workspace->calls, siblings) {
        oldest = call->rules ? call : oldest;
        has_calls |= !call->rules;
    }
    if (!oldest || (workspace->applying && workspace->is_last_apply) ||
        (workspace->asked && !workspace->answer))
        return;

    scoped_json request = complete_request(workspace, json_copy(oldest->rules), has_calls);

    if (!cJSON_Compare(request, workspace->asked, true)) {
        ask_survey(workspace, TAKE(request));
        return;
    }

    scoped_json answer = TAKE(workspace->answer);

    json_drop(&workspace->asked);
    workspace_advance(workspace);
    call_take_view(oldest, answer);
}

void workspace_advance(struct workspace *workspace)
{
    timer_start(workspace->next_turn, 0);
}

int workspace_open(const struct workspace_spec *spec, struct workspace **ret, struct error *err)
{
    struct workspace *workspace = NEW(struct workspace);
    struct workspace_spec *own = &workspace->spec;
    const char **const texts[] = {&own->path,   &own->user_home,     &own->state,
                                  &own->shared, &own->session_state, &own->session};

    *workspace = (struct workspace){.spec = *spec,
                                    .next_turn = timer_new(uv_default_loop(), take_turn, workspace),
                                    .deadline = timer_new(uv_default_loop(), on_deadline, workspace),
                                    .store = path_join(spec->state, FOLDER_STORE)};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        strings_add(&workspace->texts, *texts[i]);
        *texts[i] = workspace->texts.items[i];
    }
    if (start_survey(workspace, err) < 0) {
        workspace_free(workspace);
        return error_result(err);
    }
    *ret = workspace;
    return 0;
}

void workspace_close(struct workspace *workspace, void (*on_closed)(void *context))
{
    workspace->on_closed = on_closed;
    if (!workspace->survey) /* One that died has left its stand-ins, and a new one removes them. */
        (void)start_survey(workspace, &(struct error){0});
    else if (!workspace->asked && workspace->commit && !workspace->has_stand_ins) /* It has nothing to do. */
        channel_close(TAKE(workspace->survey));
    if (workspace->survey)
        channel_end_output(workspace->survey);
    timer_start(workspace->deadline, CLOSE_TIMEOUT_MS);
    workspace_advance(workspace);
}
