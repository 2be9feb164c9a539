/* The agent's calls of tools that run in a sandbox. What a call claims for its step can only narrow what it
 * gets. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "frontend/driver/agents.h"
#include "frontend/driver/parts.h"

struct agent_call {
    struct driver *driver;
    int64_t handle;
    cJSON *labels; /* agent, turn, step, call and tool, as its events have them. */
    cJSON *held;   /* Its message, until it has a run. */
    struct tool_run *run;

    /* The tool of an MCP server has these in place of a run. */
    struct call *mcp_call;
    char *mcp_server, *mcp_arguments;
};

static void call_free(void *pointer)
{
    struct agent_call *call = pointer;

    cJSON_Delete(call->labels);
    cJSON_Delete(call->held);
    free(call->mcp_server);
    free(call->mcp_arguments);
    free(call);
}

/* Takes the result, and fd unless it is -1. */
static void finish(struct agent_call *call, cJSON *result, int fd)
{
    struct driver *driver = call->driver;

    json_set_integer(result, "handle", call->handle);
    link_send(driver, result, &fd, fd >= 0 ? 1 : 0);
    call_free(map_delete(&driver->calls, &call->handle, sizeof call->handle));
}

static int memfd_with(const struct buffer *bytes)
{
    scoped_fd fd = memfd_create("file", MFD_CLOEXEC);

    if (fd < 0 || fd_write_all(fd, buffer_text(bytes), bytes->length) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return fd_take(&fd);
}

static cJSON *describe_rights(const struct file_rights *granted)
{
    cJSON *rights = cJSON_CreateObject();

    json_set_strings(rights, "read", &granted->read);
    json_set_strings(rights, "write", &granted->write);
    return rights;
}

static void on_done(void *context, const struct tool_result *done)
{
    struct agent_call *call = context;
    const bool has_bytes = done->bytes && !done->failed;
    const int fd = has_bytes ? memfd_with(done->bytes) : -1;
    const bool bytes_lost = has_bytes && fd < 0;
    cJSON *result = json_typed("call.result");

    json_set_text(result, "text", bytes_lost ? "There is no memory to hold the file." : done->text);
    json_set_flag(result, "failed", done->failed || bytes_lost);

    cJSON *event = json_copy(result);

    json_set_all(event, call->labels);
    json_set_text(event, "diff", done->diff);
    events_emit(call->driver, event);
    if (done->image)
        cJSON_AddItemToArray(cJSON_AddArrayToObject(result, "images"), json_copy(done->image));
    if (done->granted)
        json_set(result, "granted", describe_rights(done->granted));
    finish(call, result, fd);
}

static void on_output(void *context, const char *tail)
{
    const struct agent_call *call = context;
    cJSON *event = json_typed("call.output");

    json_set_all(event, call->labels);
    json_set_text(event, "text", tail);
    events_emit(call->driver, event);
}

static cJSON *labels_of(const cJSON *body)
{
    static const char *const keys[] = {"agent", "turn", "step", "call", "tool"};
    scoped_json labels = cJSON_CreateObject();

    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        const char *text = json_text(body, keys[i]);
        scoped_text label = text ? utf8_repair(text, strnlen(text, LABEL_MAX)) : NULL;

        if (!label)
            return NULL;
        json_set_text(labels, keys[i], label);
    }
    return TAKE(labels);
}

static void keep_ready(const struct driver *driver, const cJSON *names, struct strings *into)
{
    const cJSON *name;

    cJSON_ArrayForEach(name, names)
        if (cJSON_IsString(name) && environments_has_ready(driver, name->valuestring) &&
            !strings_contain(into, name->valuestring))
            strings_add(into, name->valuestring);
}

/* The agent talks to the server itself, once the call is allowed and on record. */
static void begin_mcp_call(struct agent_call *call, const char *server, const struct tool_request *request)
{
    struct error err;

    call->mcp_server = text_copy(server);
    if (mcp_servers_begin_call(call->driver, server, request, &call->mcp_call, &err) < 0) {
        scoped_text text = text_format("Error: %s", err.text);

        on_done(call, &(struct tool_result){.text = text, .failed = true});
        return;
    }

    cJSON *begun = json_typed("call.begun");

    json_set_integer(begun, "handle", call->handle);
    link_send(call->driver, begun, NULL, 0);
}

static struct agent_call *call_named(const struct driver *driver, const struct message *message)
{
    const int64_t handle = json_integer(message->body, "handle", -1);

    return map_find(&driver->calls, &handle, sizeof handle);
}

int calls_done(void *context, struct message *message, UNUSED struct error *err)
{
    struct agent_call *call = call_named(context, message);
    const bool failed = json_flag(message->body, "failed");
    scoped_buffer text = {0};

    if (!call || !call->mcp_call)
        return 0;
    buffer_add(&text, json_text_or(message->body, "text", ""));
    mcp_servers_add_notes(call->driver, call->mcp_server, &text);
    call->mcp_call->status = failed;
    call_close(TAKE(call->mcp_call), CALL_ABANDONED, NULL);
    on_done(call, &(struct tool_result){.text = buffer_text(&text), .failed = failed});
    return 0;
}

static void run(struct agent_call *call, const cJSON *body)
{
    struct driver *driver = call->driver;
    const char *agent = json_text(call->labels, "agent");
    scoped_strings environments = {0};
    SCOPED(file_rights_free) struct file_rights rights = {0};
    const struct tool_request request = {
        .origin = {.id = json_text(call->labels, "call"),
                   .tool = json_text(call->labels, "tool"),
                   .agent = agent,
                   .step = json_text(call->labels, "step"),
                   .evidence = json_get(body, "evidence")},
        .arguments = json_get(body, "arguments"),
        .environments = &environments,
        .rights = &rights,
        .plan = json_flag(body, "plan") || plan_holds(driver->modes, agent),
        .whole_file = json_flag(body, "whole_file"),
        .on_output = driver->front.wants_output ? on_output : NULL,
    };

    if (json_text(body, "server")) {
        call->mcp_arguments = text_copy(json_text(body, "shown"));
        begin_mcp_call(call, json_text(body, "server"), &request);
        return;
    }
    keep_ready(driver, json_get(body, "environments"), &environments);
    if (environments.count == 0) {
        on_done(call, &(struct tool_result){.text = "No environment of this step is ready.", .failed = true});
        return;
    }
    json_get_strings(json_get(body, "rights"), "read",
                     &rights.read); /* The supervisor keeps those that were granted. */
    json_get_strings(json_get(body, "rights"), "write", &rights.write);
    map_put(&driver->agents_with_calls, agent, driver);
    call->run = tools_start(driver->tools, &request, on_done, call);
}

static bool names_a_tool(const cJSON *body)
{
    const char *tool = json_text(body, "tool");

    return json_text(body, "server") ? text_starts_with(tool, MCP_TOOL_PREFIX) : tools_has(tool);
}

int calls_start(void *context, struct message *message, struct error *err)
{
    struct driver *driver = context;
    const cJSON *body = message->body;
    const int64_t handle = json_integer(body, "handle", -1);
    scoped_json labels = labels_of(body);

    if (!labels || handle < 0 || map_find(&driver->calls, &handle, sizeof handle) ||
        !agent_path_is_valid(json_text(body, "agent")) || !names_a_tool(body) ||
        !cJSON_IsObject(json_get(body, "arguments")))
        return error_say(err, EPROTO, "a malformed call");
    if (driver->phase == DRIVER_ENDED)
        return 0;

    struct agent_call *call = NEW(struct agent_call);

    *call = (struct agent_call){.driver = driver, .handle = handle, .labels = TAKE(labels)};
    map_store(&driver->calls, &handle, sizeof handle, call);
    if (driver->call_holds > 0)
        call->held = json_copy(body);
    else
        run(call, body);
    return 0;
}

void calls_hold(struct driver *driver)
{
    driver->call_holds++;
}

void calls_release(struct driver *driver)
{
    if (--driver->call_holds > 0 || driver->phase != DRIVER_READY)
        return;
    for (struct map_entry *entry = driver->calls.first, *next; entry; entry = next) {
        struct agent_call *call = entry->value;
        scoped_json body = TAKE(call->held);

        next = entry->later;
        if (body)
            run(call, body);
    }
}

static bool has_acted(const struct agent_call *call)
{
    return call->mcp_call || (call->run && tool_run_has_acted(call->run));
}

bool calls_any_acting(const struct driver *driver)
{
    MAP_FOREACH(entry, &driver->calls)
        if (has_acted(entry->value))
            return true;
    return false;
}

static void cancel(struct agent_call *call, enum call_end why)
{
    if (call->run)
        tool_run_cancel(TAKE(call->run), why);
    if (call->mcp_call)
        call_close(TAKE(call->mcp_call), why, NULL);
}

int calls_stop(void *context, struct message *message, UNUSED struct error *err)
{
    struct agent_call *call = call_named(context, message);

    if (!call)
        return 0;

    cJSON *result = json_typed("call.result");

    json_set_flag(result, "stopped", true);
    json_set_flag(result, "acted", has_acted(call));
    cancel(call, text_equal(json_text(message->body, "why"), "suspended") ? CALL_SUSPENDED : CALL_CANCELLED);
    finish(call, result, -1);
    return 0;
}

void calls_complete_event(const struct driver *driver, cJSON *event)
{
    MAP_FOREACH(entry, &driver->calls) {
        const struct agent_call *call = entry->value;

        if (!text_equal(json_text(call->labels, "step"), json_text(event, "step")))
            continue;
        json_set_text(event, "turn", json_text(call->labels, "turn"));
        if (text_equal(json_text(call->labels, "call"), json_text(event, "call")))
            json_set_text(event, "arguments", call->mcp_arguments);
    }
}

void calls_end_background(struct driver *driver)
{
    MAP_FOREACH(entry, &driver->agents_with_calls)
        tools_end_background(driver->tools, entry->key);
    map_free(&driver->agents_with_calls, NULL);
}

void calls_close(struct driver *driver)
{
    MAP_FOREACH(entry, &driver->calls)
        cancel(entry->value, CALL_CANCELLED);
    map_free(&driver->calls, call_free);
    map_free(&driver->agents_with_calls, NULL);
}
