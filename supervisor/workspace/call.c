#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/fd.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/workspace/parts.h"
#include "workspace/workspace.h"

static void masks_free(struct path_masks *masks)
{
    for (size_t i = 0; i < masks->count; i++) {
        free(masks->items[i].path);
        free(masks->items[i].stand_in);
    }
    free(masks->items);
    *masks = (struct path_masks){0};
}

static void read_masks(const cJSON *body, struct path_masks *into)
{
    const cJSON *row;

    cJSON_ArrayForEach(row, json_get(body, "covers")) {
        const char *kind = json_text(row, "kind");
        char *path = json_bytes(row, "path");

        if (path)
            *ARRAY_APPEND(into->items, into->count) =
                (struct path_mask){text_equal(kind, "pin")         ? MASK_PIN
                                   : text_equal(kind, "read_only") ? MASK_READ_ONLY
                                                                   : MASK_HIDE,
                                   path, json_bytes(row, "stand_in")};
    }
}

/* A broker that starts late, or again, finds the newest rules on the file's last line. */
static int append_setup(const struct workspace_call *call, const cJSON *rules)
{
    scoped_json setup = cJSON_CreateObject();

    json_set_text(setup, "session", call->workspace->spec.session);
    json_set_text(setup, "call", call->spec.id);
    json_set_integer(setup, "undo_mb", (int64_t)call->workspace->spec.undo_mb);
    json_set(setup, "rules", json_copy(rules));

    scoped_text text = json_print(setup);
    scoped_text line = text_format("%s\n", text);

    return fd_write_all(call->view.setup, line, strlen(line));
}

static int on_broker_event(void *context, struct message *message, UNUSED struct error *err)
{
    const struct workspace_call *call = context;

    relay_event(message, call->spec.on_event, call->spec.context);
    return 0;
}

/* One that broke a rule can't be left to judge the call's writes. */
static void on_broker_end(void *context, const struct error *why)
{
    struct workspace_call *call = context;

    channel_close(TAKE(call->broker));
    if (why && why->code != ECONNRESET && !call->has_ended)
        call->spec.on_failure(call->spec.context, why);
    call_stop_awaiting(call, AWAITS_BROKER);
}

static int on_broker_done(void *call, UNUSED struct message *message, UNUSED struct error *err)
{
    on_broker_end(call, NULL);
    return 0;
}

static int prepare_broker(struct workspace_call *call, const cJSON *answer, struct error *err)
{
    static const struct channel_route routes[] = {{"event", on_broker_event}, {"done", on_broker_done}, {0}};
    struct workspace_view *view = &call->view;
    int pair[2];

    view->store = call->workspace->store;
    view->shared = call->workspace->spec.shared;
    view->needs_broker = json_flag(answer, "needs_broker");
    if ((view->setup = memfd_create("rules", MFD_CLOEXEC)) < 0 || fcntl(view->setup, F_SETFL, O_APPEND) < 0 ||
        append_setup(call, json_get(answer, "rules")) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel to the write broker");
    view->channel = pair[1];
    call->broker = boundary_open(&broker_boundary, pair[0], routes, on_broker_end, call);
    return 0;
}

static void read_view(struct workspace_call *call, const cJSON *answer)
{
    struct workspace_view *view = &call->view;
    scoped_strings warnings = {0};

    read_masks(answer, &view->masks);
    json_get_paths(answer, "borrowed", &view->borrowed);
    json_get_paths(answer, "layered", &view->layered);
    json_get_paths(answer, "layers", &view->layers);
    if (view->layers.count != view->layered.count)
        strings_free(&view->layered);
    view->outside_git = json_bytes(answer, "outside_git");
    view->stand_ins = text_format("%s/" FOLDER_STAND_INS "/%d", call->workspace->spec.state,
                                  (int)json_integer(answer, "stand_ins", 0));
    call->has_masks = view->masks.count > 0;
    json_get_strings(answer, "warnings", &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        call->spec.on_event(call->spec.context, "file.warning", NULL, warnings.items[i]);
}

struct workspace_call *workspace_call_begin(struct workspace *workspace,
                                            const struct workspace_call_spec *spec)
{
    struct workspace_call *call = NEW(struct workspace_call);

    *call = (struct workspace_call){workspace,
                                    *spec,
                                    {.channel = -1, .setup = -1},
                                    .rules = survey_describe_rules(spec->rules),
                                    .uses_layers = !spec->rules->can_broker};
    LIST_INSERT_HEAD(&workspace->calls, call, siblings);
    workspace_advance(workspace);
    return call;
}

static void view_free(struct workspace_view *view)
{
    fd_drop(&view->channel);
    masks_free(&view->masks);
    strings_free(&view->borrowed);
    strings_free(&view->layered);
    strings_free(&view->layers);
    pointer_drop(&view->outside_git);
    pointer_drop(&view->stand_ins);
}

void call_take_view(struct workspace_call *call, const cJSON *answer)
{
    struct error err = {0};

    json_drop(&call->rules);
    call->updates = cJSON_CreateArray();
    read_view(call, answer);
    if (text_equal(json_text(answer, "type"), "failed"))
        (void)error_say(&err, (int)json_integer(answer, "code", EIO), "%s", json_text_or(answer, "text", ""));
    else if (!call->uses_layers && !call->spec.read_only)
        prepare_broker(call, answer, &err);

    /* The handler may close the call. */
    SCOPED(view_free) struct workspace_view view = call->view;

    call->view = (struct workspace_view){.channel = -1, .setup = view.setup};
    call->spec.on_view(call->spec.context, err.code ? NULL : &view, &err);
}

void workspace_call_started(struct workspace_call *call)
{
    scoped_json updates = TAKE(call->updates);
    const cJSON *update;

    cJSON_ArrayForEach(update, updates)
        call_follow_update(call, update);
}

/* The broker may not have started. One that has a notice waiting needs no other. */
static void notify_broker(const struct workspace_call *call, const char *type)
{
    if (call->broker && (channel_backlog(call->broker) == 0 || text_equal(type, "end")))
        channel_send(call->broker, json_typed(type));
}

void call_follow_update(struct workspace_call *call, const cJSON *update)
{
    SCOPED(masks_free) struct path_masks masks = {0};
    struct error err;

    if (call->updates)
        cJSON_AddItemToArray(call->updates, json_copy(update));
    if (call->rules || call->updates || call->has_ended)
        return;
    read_masks(update, &masks);
    call->has_masks |= masks.count > 0;
    if (masks.count > 0)
        call->spec.on_masks(call->spec.context, &masks);

    const int result = call->view.setup >= 0 ? append_setup(call, json_get(update, "rules")) : 0;

    notify_broker(call, "rules");
    if (result < 0) {
        (void)error_set(&err, -result, "pass new rules to the write broker");
        call->spec.on_failure(call->spec.context, &err);
    }
}

void call_stop_awaiting(struct workspace_call *call, enum awaited what)
{
    const bool was_last = call->awaited == what;

    call->awaited &= ~what;
    if (was_last)
        call->spec.on_done(call->spec.context);
}

bool workspace_call_end(struct workspace_call *call, bool has_broker)
{
    struct workspace *workspace = call->workspace;

    call->has_ended = true;
    if (call->uses_layers)
        layers_apply(workspace);
    notify_broker(call, "end");
    if (call->has_masks && workspace->survey)
        channel_send(workspace->survey, json_typed("sync"));
    call->awaited = (has_broker && call->broker ? AWAITS_BROKER : 0) |
                    (call->has_masks && workspace->survey ? AWAITS_SURVEY : 0) |
                    (call->uses_layers && workspace->applying ? AWAITS_APPLY : 0);
    return call->awaited;
}

void workspace_call_close(struct workspace_call *call)
{
    if (!call)
        return;
    LIST_REMOVE(call, siblings);
    workspace_advance(call->workspace);
    channel_close(call->broker);
    cJSON_Delete(call->rules);
    cJSON_Delete(call->updates);
    fd_drop(&call->view.setup);
    free(call);
}
