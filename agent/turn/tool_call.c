#include "agent/turn/tool_call.h"

#include <errno.h>
#include <string.h>

#include "agent/turn/remote.h"
#include "agent/values.h"
#include "common/clock.h"
#include "common/json_exact.h"
#include "common/shorten.h"

enum {
    PARALLEL_CALLS_MAX = 32,
    COMMAND_BYTES_MAX = 400,
};

static const struct tool_kind sandboxed_kind, mcp_kind;

/* The supervisor records these, and makes their events. */
static bool is_supervised(const struct tool_call *call)
{
    return call->kind == &sandboxed_kind || call->kind == &mcp_kind;
}

int tool_call_text(const struct tool_call *call, const char *key, const char **ret, struct error *err)
{
    const char *text = json_text(call->arguments, key);

    if (text_is_blank(text))
        return error_say(err, EINVAL, "`%s` must be a text that is not empty", key);
    *ret = text;
    return 0;
}

int tool_call_number(const struct tool_call *call, const char *key, int64_t least, int64_t most,
                     int64_t *value, struct error *err)
{
    const cJSON *given = json_get(call->arguments, key);
    const int64_t number = json_integer(call->arguments, key, least - 1);

    if (!given || cJSON_IsNull(given))
        return 0;
    if (number < least || number > most)
        return error_say(err, EINVAL, "`%s` must be a whole number from %lld to %lld", key, (long long)least,
                         (long long)most);
    *value = number;
    return 0;
}

/* ---- Ending */

static cJSON *call_event(const struct tool_call *call, const char *type)
{
    cJSON *event = turn_event(call->turn, type, call->step);

    json_set_text(event, "call", call->id);
    json_set_text(event, "tool", call->tool);
    return event;
}

/* `failure` is NULL after a success, and for a call that was cut short. */
static void emit_end(const struct tool_call *call, const char *failure)
{
    const enum stop_reason stopped = call->turn->token.stopped;
    scoped_text error = failure ? text_shorten(failure, COMMAND_BYTES_MAX) : NULL;
    cJSON *event = call_event(call, "call.end");

    json_set_integer(event, "status", failure || stopped);
    json_set_integer(event, "duration_ms", (int64_t)(clock_steady_ms() - call->started_ms));
    json_set_text(event, "error", error);
    if (stopped)
        json_set_text(event, "interrupted", stopped == STOP_SUSPENDED ? "suspended" : "cancelled");
    runtime_emit(call->turn->runtime, event);
}

static void tool_call_free(struct tool_call *call, const char *failure)
{
    struct turn *turn = call->turn;

    if (call->handle)
        remote_call_drop(call, turn->token.stopped);
    if (call->kind && call->kind->release)
        call->kind->release(call);
    if (!is_supervised(call))
        emit_end(call, failure);
    map_remove(&turn->calls, call->id);
    token_release(&call->hold);
    step_unref(call->step);
    cJSON_Delete(call->arguments);
    cJSON_Delete(call->images);
    free(call->id);
    free(call->tool);
    free(call);
    runtime_schedule(turn->runtime);
}

static cJSON *call_record(const struct tool_call *call, const char *type)
{
    cJSON *record = record_new(type, call->turn->agent);

    json_set_text(record, "call", call->id);
    return record;
}

void tool_call_finish(struct tool_call *call, const char *text, bool failed, cJSON *extra)
{
    cJSON *record = call_record(call, "result");

    json_set_text(record, "text", text);
    if (failed)
        json_set_flag(record, "failed", true);
    json_set_all(record, extra);
    cJSON_Delete(extra);
    store_fact(&call->turn->runtime->store, record);
    tool_call_free(call, failed ? text : NULL);
}

static void finish_with_error(struct tool_call *call, const struct error *err)
{
    scoped_text text = text_format("Error: %s", err->text);

    tool_call_finish(call, text, true, NULL);
}

/* The record that ends the turn gives the call its result. Only the supervisor knows whether a sandboxed call
 * has acted yet, so a suspension waits for its word. */
static void on_stop(void *context, enum stop_reason why)
{
    struct tool_call *call = context;

    if (why == STOP_SUSPENDED && is_supervised(call))
        remote_call_stop(call, why);
    else
        tool_call_free(call, NULL);
}

/* ---- Sandboxed tools */

static void on_sandboxed_result(struct tool_call *call, struct message *result)
{
    if (!json_flag(result->body, "stopped")) {
        cJSON *extra = cJSON_CreateObject();

        json_set(extra, "granted", json_copy(json_get(result->body, "granted")));
        json_set(extra, "images",
                 call->images ? TAKE(call->images) : json_copy(json_get(result->body, "images")));
        tool_call_finish(call, json_text_or(result->body, "text", ""), json_flag(result->body, "failed"),
                         extra);
    } else if (call->turn->token.stopped != STOP_SUSPENDED) {
        tool_call_finish(call, "This call was interrupted.", true, NULL);
    } else {
        if (!json_flag(result->body, "acted"))
            store_fact(&call->turn->runtime->store, call_record(call, "park"));
        tool_call_free(call, NULL);
    }
}

static int start_sandboxed(struct tool_call *call, struct error *err)
{
    return remote_call_start(
        call, &(struct remote_request){.id = call->id, .tool = call->tool, .arguments = call->arguments},
        on_sandboxed_result, err);
}

static const struct tool_kind sandboxed_kind = {.start = start_sandboxed};

/* ---- Tools of MCP servers */

static void on_mcp_result(void *context, const char *text, const cJSON *images, bool failed)
{
    struct tool_call *call = context;

    call->state = NULL;
    call->images = json_copy(images);
    remote_call_report(call, text, failed);
}

static const struct tool_server *server_of(const struct tool_call *call)
{
    return catalogue_server_of(&call->turn->runtime->catalogue, call->tool);
}

static void on_mcp_begun(struct tool_call *call)
{
    call->state = mcp_call_start(server_of(call)->client, call->tool, call->arguments, on_mcp_result, call);
}

static int start_mcp(struct tool_call *call, struct error *err)
{
    const struct remote_request request = {.id = call->id,
                                           .tool = call->tool,
                                           .arguments = call->arguments,
                                           .server = server_of(call)->name,
                                           .on_begun = on_mcp_begun};

    return remote_call_start(call, &request, on_sandboxed_result, err);
}

static void release_mcp(struct tool_call *call)
{
    mcp_call_cancel(call->state);
}

static const struct tool_kind mcp_kind = {.start = start_mcp, .release = release_mcp};

/* ---- Starting */

/* A server's tool gets its numbers with every digit. */
static int read_arguments(struct tool_call *call, const char *text, struct error *err)
{
    const bool is_passed_on = server_of(call) || text_equal(call->tool, "call_tool");

    if (text_is_blank(text))
        text = "{}";
    json_drop(&call->arguments);
    if ((is_passed_on ? json_parse_exact(json_parse, text, strlen(text), &call->arguments, err)
                      : json_parse(text, strlen(text), &call->arguments, err)) < 0)
        return error_wrap(err, "the arguments");
    if (!cJSON_IsObject(call->arguments) || !json_can_nest(call->arguments))
        return error_say(err, EINVAL, "the arguments must be a JSON object, nested at most 60 levels deep");
    return 0;
}

static int check_offered(const struct tool_call *call, struct error *err)
{
    const struct tool_server *server = server_of(call);

    return step_has_tool(call->step, call->tool) || (server && json_lists(call->step->unlisted, server->name))
               ? 0
               : error_say(err, EINVAL, "there is no tool named \"%.64s\"", call->tool);
}

/* From here on it is a call of the tool that it names, in events and in the audit log too. */
static int unwrap(struct tool_call *call, struct error *err)
{
    const cJSON *inner = json_get(call->arguments, "arguments");
    scoped_text arguments =
        cJSON_IsObject(inner) ? json_print(inner) : text_copy(cJSON_GetStringValue(inner));
    const char *name;

    if (tool_call_text(call, "name", &name, err) < 0)
        return error_result(err);
    if (!catalogue_server_of(&call->turn->runtime->catalogue, name))
        return error_say(err, EINVAL, "there is no tool named \"%.64s\"; look with find_tools", name);
    free(call->tool);
    call->tool = text_copy(name);
    return check_offered(call, err) < 0 ? error_result(err) : read_arguments(call, arguments, err);
}

static int examine(struct tool_call *call, const char *arguments, const struct tool_kind *builtins,
                   struct error *err)
{
    if (check_offered(call, err) < 0 || read_arguments(call, arguments, err) < 0 ||
        (text_equal(call->tool, "call_tool") && unwrap(call, err) < 0))
        return error_result(err);
    while (builtins->name && !text_equal(builtins->name, call->tool))
        builtins++;
    call->kind = builtins->name ? builtins : server_of(call) ? &mcp_kind : &sandboxed_kind;
    return 0;
}

static void emit_start(const struct tool_call *call, const char *arguments)
{
    scoped_text command = text_shorten(arguments, COMMAND_BYTES_MAX);
    cJSON *event = call_event(call, "call.start");

    json_set_text(event, "command", command);
    runtime_emit(call->turn->runtime, event);
}

/* The record is on disk before the call can act, so not even a power cut makes it run twice. */
static int journal_start(const struct tool_call *call, struct error *err)
{
    struct store *store = &call->turn->runtime->store;

    return store_intent(store, call_record(call, "call"), err) < 0 ? error_result(err)
                                                                   : store_sync(store, err);
}

static void start_call(struct turn *turn, const cJSON *item, const struct tool_kind *builtins)
{
    struct tool_call *call = NEW(struct tool_call);
    struct error err;

    *call = (struct tool_call){.turn = turn,
                               .step = step_ref(turn->cause),
                               .id = text_copy(json_text(item, "id")),
                               .tool = text_copy(json_text(item, "name")),
                               .started_ms = clock_steady_ms()};
    token_hold(&turn->token, &call->hold, on_stop, call);
    map_put(&turn->calls, call->id, call);

    const bool sound = examine(call, json_text(item, "arguments"), builtins, &err) == 0;

    if (!is_supervised(call))
        emit_start(call, json_text(item, "arguments"));
    if (sound && !call->kind->resumable && journal_start(call, &err) < 0)
        turn_fail(turn, err.text);
    else if (!sound || call->kind->start(call, &err) < 0)
        finish_with_error(call, &err);
}

/* Two edits of one file would lose one, and a command that follows an edit means to see it. */
static bool runs_alone(const cJSON *item)
{
    const char *tool = json_text(item, "name");

    return text_equal(tool, "write_file") || text_equal(tool, "edit_file") || text_equal(tool, "apply_patch");
}

static void start_calls(struct turn *turn, const struct tool_kind *builtins)
{
    const struct map *open_calls = &turn->agent->history.open_calls;

    if (open_calls->count > 0 && !turn->cause)
        turn->cause = step_restore(turn->runtime, turn->agent);
    for (struct map_entry *entry = open_calls->first, *later; entry && !turn->token.stopped; entry = later) {
        const cJSON *item = ((const struct open_call *)entry->value)->item;
        const bool alone = runs_alone(item);

        later = entry->later;
        if (!map_get(&turn->calls, entry->key) && turn->calls.count < (alone ? 1 : PARALLEL_CALLS_MAX))
            start_call(turn, item, builtins);
        if (alone || turn->calls.count == PARALLEL_CALLS_MAX)
            break;
    }
}

void tool_calls_advance(struct turn *turn, const struct tool_kind *builtins)
{
    start_calls(turn, builtins);
    for (struct map_entry *entry = turn->calls.first, *later; entry; entry = later) {
        struct tool_call *call = entry->value;
        struct error err;

        later = entry->later;
        if (call->kind->poll && call->kind->poll(call, &err) < 0)
            finish_with_error(call, &err);
    }
}
