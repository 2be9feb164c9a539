/* The agent process: starting it, requests and their replies, and the table of what it may send. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/channel.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/shorten.h"
#include "frontend/driver/agents.h"
#include "frontend/driver/parts.h"
#include "frontend/driver/user_files.h"
#include "frontend/supervisor/link.h"

enum {
    EXIT_WAIT_MS = 2000,
    TASK_BYTES_MAX = 64 * 1024, /* In the audit log. The journal has all of it. */
    ATTACHED_BYTES_MAX = 12 * 1024 * 1024,
};

struct request {
    struct driver *driver;
    int64_t id;
    char *agent, *task; /* For a submit. */
    bool sets_plan, plan;
    bool suspends;
    agent_reply_handler *on_reply;
    void *context;
};

void link_send(struct driver *driver, cJSON *message, const int *fds, size_t fd_count)
{
    if (driver->channel) {
        if (channel_send_fds(driver->channel, message, fds, fd_count) < 0)
            driver_on_agent_lost(driver, "a message for the agent is longer than the limit of 16 MiB");
        return;
    }
    cJSON_Delete(message);
    for (size_t i = 0; i < fd_count; i++)
        close(fds[i]);
}

/* ---- Requests */

static void settle(struct request *request, const struct agent_reply *reply)
{
    if (request->suspends)
        calls_release(request->driver);
    if (request->on_reply)
        request->on_reply(request->context, reply);
    free(request->agent);
    free(request->task);
    free(request);
}

/* One message has to hold them all. */
static void limit_attachments(cJSON *attachments)
{
    size_t room = ATTACHED_BYTES_MAX;

    for (cJSON *attachment = attachments ? attachments->child : NULL, *next; attachment; attachment = next) {
        const size_t size = strlen(json_text_or(attachment, "data", ""));

        next = attachment->next;
        if (size <= room) {
            room -= size;
            continue;
        }
        notice("%s is left out: one message takes at most 9 MiB of images",
               json_text_or(attachment, "name", ""));
        cJSON_Delete(cJSON_DetachItemViaPointer(attachments, attachment));
    }
}

static void prepare_submit(struct request *request, cJSON *input)
{
    const cJSON *plan = json_get(json_get(input, "settings"), "plan");
    const char *text = json_text(input, "text");

    request->agent = text_copy(json_text_or(input, "agent", AGENT_ROOT));
    request->task = text ? text_shorten(text, TASK_BYTES_MAX) : NULL;
    request->sets_plan = cJSON_IsBool(plan);
    request->plan = cJSON_IsTrue(plan);
    if (text)
        user_files_attach_images(input);
    limit_attachments(json_get(input, "attachments"));
}

void driver_request(struct driver *driver, const char *type, cJSON *params, agent_reply_handler *on_reply,
                    void *context)
{
    struct request *request = NEW(struct request);
    scoped_json message = params ? params : cJSON_CreateObject();

    *request = (struct request){
        .driver = driver, .id = ++driver->last_request, .on_reply = on_reply, .context = context};
    request->suspends = text_equal(type, "suspend");
    if (request->suspends)
        calls_hold(driver);
    if (text_equal(type, "submit"))
        prepare_submit(request, message);
    json_set_text(message, "type", type);
    json_set_integer(message, "id", request->id);
    if (!driver->channel)
        settle(request, &(struct agent_reply){.error = "the agent has ended"});
    else if (channel_send(driver->channel, TAKE(message)) < 0)
        settle(request, &(struct agent_reply){.error = "the input is longer than the limit of 16 MiB",
                                              .invalid = true});
    else
        map_store(&driver->requests, &request->id, sizeof request->id, request);
}

static void note_plan(struct driver *driver, const struct request *request, const char *status)
{
    if (text_equal(status, "steered"))
        plan_set_for_next_turn(driver->modes, request->agent, request->plan);
    else
        plan_set(driver->modes, request->agent, request->plan);
    mcp_servers_follow_plan(driver);
}

static void record_words(const char *agent, const char *task, const cJSON *about, bool steers)
{
    scoped_text turn = text_shorten(json_text_or(about, "turn", ""), LABEL_MAX / 2);
    scoped_text model = steers ? NULL : text_shorten(json_text_or(about, "model", ""), LABEL_MAX / 2);
    cJSON *record = json_typed("turn.record");

    json_set_text(record, "agent", agent);
    json_set_text(record, "turn", turn);
    json_set_text(record, "task", json_flag(session_facts(), "ephemeral") ? "" : task);
    json_set_text(record, "model", model);
    json_set_flag(record, "steers", steers);
    supervisor_tell(record);
}

void record_task(struct driver *driver, const cJSON *turn_start)
{
    const char *agent = json_text_or(turn_start, "agent", AGENT_ROOT);
    scoped_text task = map_remove(&driver->tasks, agent);

    if (task)
        record_words(agent, task, turn_start, false);
}

/* Only its turn.start says which model a task has. */
static void note_input(struct driver *driver, struct request *request, const cJSON *result)
{
    const char *status = json_text(result, "status");

    if (!agent_path_is_valid(request->agent) || text_equal(status, "refused"))
        return;
    if (request->sets_plan)
        note_plan(driver, request, status);
    if (request->task && text_equal(status, "steered"))
        record_words(request->agent, request->task, result, true);
    else if (request->task)
        free(map_put(&driver->tasks, request->agent, TAKE(request->task)));
}

static void note_suspension(struct driver *driver, const cJSON *result)
{
    cJSON *event = cJSON_CreateObject();

    driver->working = false;
    calls_end_background(driver);
    json_set_all(event, result);
    json_set_text(event, "type", "session.suspend");
    events_emit(driver, event);
}

static int on_reply(void *context, struct message *message, struct error *err)
{
    struct driver *driver = context;
    const int64_t id = json_integer(message->body, "id", 0);
    const char *error = json_text(message->body, "error");
    const struct agent_reply reply = {.result = error ? NULL : json_get(message->body, "result"),
                                      .error = error,
                                      .invalid = json_flag(message->body, "invalid")};

    if (!map_find(&driver->requests, &id, sizeof id) || (!error && !cJSON_IsObject(reply.result)))
        return error_say(err, EPROTO, "a reply that fits no request");

    struct request *request = map_delete(&driver->requests, &id, sizeof id);

    if (text_equal(json_text(reply.result, "status"), "started") ||
        json_integer(reply.result, "continued", 0))
        driver->working = true;
    if (reply.result)
        note_input(driver, request, reply.result);
    if (reply.result && request->suspends)
        note_suspension(driver, reply.result);
    settle(request, &reply);
    return 0;
}

/* ---- News from the agent */

static int on_agent_closed(void *context, struct message *message, struct error *err)
{
    struct driver *driver = context;
    const char *agent = json_text(message->body, "agent");

    /* Closing the root would make us forget that it is in plan mode. */
    if (!agent_path_is_valid(agent) || text_equal(agent, AGENT_ROOT))
        return error_say(err, EPROTO, "it closed an agent that can't be closed");
    if (map_remove(&driver->agents_with_calls, agent))
        tools_end_background(driver->tools, agent);
    agents_forget(driver->modes, agent);
    driver_forget(agent, false);
    return 0;
}

static int on_idle(void *context, struct message *message, UNUSED struct error *err)
{
    struct driver *driver = context;

    driver->working = false;
    if (driver->phase == DRIVER_READY && driver->front.on_idle)
        driver->front.on_idle(driver->front.context, message->body);
    return 0;
}

static const struct channel_route routes[] = {
    {"reply", on_reply},
    {"call", calls_start},
    {"call.stop", calls_stop},
    {"call.done", calls_done},
    {"mcp.restart", mcp_servers_restart},
    {"agent.closed", on_agent_closed},
    {"idle", on_idle},
    {"event", events_from_agent},
    {0},
};

/* ---- The process */

static void on_exit_unexplained(void *context)
{
    driver_on_agent_lost(context, "the agent process has closed its channel");
}

static void on_channel_end(void *context, const struct error *why)
{
    struct driver *driver = context;
    scoped_text text = text_format("the agent process broke the protocol, and was ended: %s", why->text);

    if (why->code == ECONNRESET)
        timer_start(driver->exit_wait, EXIT_WAIT_MS); /* Its exit is about to say more. */
    else
        driver_on_agent_lost(driver, text);
}

int link_open(struct driver *driver, struct error *err)
{
    scoped_message reply = {0};

    if (supervisor_ask(json_typed("agent.start"), &reply, err) < 0)
        return error_result(err);
    driver->channel = channel_open(uv_default_loop(), fd_take(&reply.fds[0]), routes, on_channel_end, driver);
    driver->exit_wait = timer_new(uv_default_loop(), on_exit_unexplained, driver);
    return 0;
}

void link_close(struct driver *driver, const char *why)
{
    channel_close(TAKE(driver->channel));
    timer_close(TAKE(driver->exit_wait));
    MAP_FOREACH(entry, &driver->requests)
        settle(entry->value, &(struct agent_reply){.error = why});
    map_free(&driver->requests, NULL);
    map_free(&driver->tasks, free);
}
