/* The life of an agent session: opening, starting, signals, and the ways it ends. */
#include "frontend/driver/driver.h"

#include <errno.h>
#include <signal.h>

#include "agent/agent.h"
#include "common/clock.h"
#include "common/loop.h"
#include "common/status.h"
#include "frontend/driver/agents.h"
#include "frontend/driver/parts.h"
#include "frontend/driver/user_files.h"
#include "frontend/supervisor/link.h"

enum {
    LAST_REPLY_SECONDS = 30,
    GRACE_MS = 10000,
    GRACE_LOOK_MS = 20,
};

/* ---- Ending */

static void end_now(struct driver *driver)
{
    driver->phase = DRIVER_ENDED;
    uv_stop(uv_default_loop());
}

/* Overrides the status: a session that could not be cancelled or suspended has failed. */
static void end_in_failure(struct driver *driver, const char *doing, const char *why)
{
    if (driver->phase == DRIVER_ENDED)
        return;
    if (!driver->failure) {
        driver->failure = text_format("%s%s", doing, why);
        driver->status = EXIT_NO;
    }
    end_now(driver);
}

void driver_on_agent_lost(struct driver *driver, const char *why)
{
    end_in_failure(driver, "", why);
}

static void on_deadline(void *context)
{
    end_in_failure(context, "", "the agent process does not answer, and was ended");
}

static void on_last_reply(void *context, const struct agent_reply *reply)
{
    struct driver *driver = context;

    if (reply->error)
        end_in_failure(driver, driver->status == EXIT_SUSPENDED ? "suspend: " : "cancel: ", reply->error);
    else
        end_now(driver);
}

static void end_after(struct driver *driver, const char *request, int status)
{
    const enum driver_phase phase = driver->phase;

    if (phase >= DRIVER_ENDING)
        return;
    driver->phase = DRIVER_ENDING;
    driver->status = status;
    if (phase == DRIVER_STARTING || !request) {
        end_now(driver);
        return;
    }
    timer_start(driver->deadline, LAST_REPLY_SECONDS * 1000);
    driver_request(driver, request, NULL, on_last_reply, driver);
}

void driver_finish(struct driver *driver, int status)
{
    /* With nothing running, a cancel could only discard turns that wait to be resumed. */
    const bool may_be_running = driver->working || driver->requests.count > 0;

    end_after(driver, may_be_running ? "cancel" : NULL, status);
}

void driver_fail(struct driver *driver, int status, const char *format, ...)
{
    va_list arguments;

    if (driver->phase >= DRIVER_ENDING)
        return;
    va_start(arguments, format);
    driver->failure = text_vformat(format, arguments);
    va_end(arguments);
    driver_finish(driver, status);
}

void driver_park(struct driver *driver)
{
    if (json_flag(session_facts(), "ephemeral") ||
        (driver->phase == DRIVER_STARTING && !json_flag(session_facts(), "resumed")))
        driver_finish(driver, EXIT_CANCELLED);
    else
        end_after(driver, "suspend", EXIT_SUSPENDED);
}

void driver_forget(const char *agent, bool only_asks)
{
    cJSON *message = json_typed("agent.forget");

    json_set_text(message, "agent", agent);
    json_set_flag(message, "only_asks", only_asks);
    supervisor_tell(message);
}

static void on_parked_for_ask(UNUSED void *context, const struct agent_reply *reply)
{
    if (reply->error)
        notice("suspend: %s", reply->error);
}

static void suspend_when_calls_have_ended(void *context)
{
    struct driver *driver = context;

    if (calls_any_acting(driver) && clock_steady_ms() < driver->grace_ends_ms) {
        timer_start(driver->grace, GRACE_LOOK_MS);
        return;
    }
    if (driver->front.outlasts_suspension && driver->phase == DRIVER_READY)
        driver_request(driver, "suspend", NULL, on_parked_for_ask, driver);
    else
        driver_park(driver);
    driver->grace_ends_ms = 0;
    calls_release(driver);
}

/* One agent's ask should not cut short what another was just allowed to do. The wait ends well before the ask
 * would expire. */
static void on_suspend_wanted(void *context, UNUSED const cJSON *news)
{
    struct driver *driver = context;
    const uint64_t half_an_ask_ms = (uint64_t)json_integer(session_facts(), "ask_seconds", 0) * 500;

    if (driver->grace_ends_ms > 0)
        return;
    driver->grace_ends_ms = clock_steady_ms() + (half_an_ask_ms < GRACE_MS ? half_an_ask_ms : GRACE_MS);
    calls_hold(driver);
    supervisor_ask(json_typed("settle"), NULL, &(struct error){0});
    timer_start(driver->grace, GRACE_LOOK_MS);
}

/* ---- The terminal and signals */

static void on_terminal_taken(void *context, UNUSED const cJSON *news)
{
    struct driver *driver = context;

    if (driver->terminal_loans++ == 0 && driver->front.on_terminal)
        driver->front.on_terminal(driver->front.context, false);
    supervisor_tell(json_typed("terminal.released"));
}

static void on_terminal_returned(void *context, UNUSED const cJSON *news)
{
    struct driver *driver = context;

    if (--driver->terminal_loans == 0 && driver->front.on_terminal)
        driver->front.on_terminal(driver->front.context, true);
}

static void on_signal(void *context, const cJSON *news)
{
    struct driver *driver = context;

    if (json_integer(news, "number", 0) != SIGINT)
        driver_park(driver);
    else if (driver->phase == DRIVER_READY && driver->front.on_interrupt)
        driver->front.on_interrupt(driver->front.context);
    else
        driver_finish(driver, EXIT_CANCELLED);
}

static void on_loss(void *context, const cJSON *news)
{
    driver_on_agent_lost(context, json_text_or(news, "why", "the supervisor has gone"));
}

/* ---- Starting */

static void on_started(void *context, const struct agent_reply *reply)
{
    struct driver *driver = context;

    if (reply->error)
        driver_fail(driver, reply->invalid ? EXIT_USAGE : EXIT_NO, "start the agent: %s", reply->error);
    if (driver->phase != DRIVER_STARTING)
        return;

    scoped_json start = cJSON_CreateObject();

    json_set_all(start, reply->result);
    json_set_text(start, "type", "session.start");
    json_set_text(start, "session", json_text(session_facts(), "session"));
    json_set_text(start, "workspace", json_text(session_facts(), "workspace"));
    json_set_text(start, "provider", json_text(session_facts(), "provider"));
    json_set_flag(start, "resumed", json_flag(session_facts(), "resumed"));
    driver->phase = DRIVER_READY;
    events_begin(driver, start);
    driver->front.on_ready(driver->front.context, start);
}

void driver_on_environments_settled(struct driver *driver)
{
    if (driver->phase != DRIVER_STARTING)
        return;

    cJSON *start = cJSON_CreateObject();
    cJSON *settings = cJSON_CreateObject();

    json_set_text(settings, "model", json_text(session_facts(), "model"));
    json_set(settings, "plan", json_copy(json_get(session_facts(), "plan")));
    json_set(start, "settings", settings);
    json_set(start, "tools", tools_describe());
    json_set_text(start, "effort", json_text(session_facts(), "effort"));
    json_set_integer(start, "max_steps", json_integer(session_facts(), "max_steps", 0));
    json_set_integer(start, "max_tokens", json_integer(session_facts(), "max_tokens", 0));
    json_set(start, "user", user_files_take_words());
    if (!json_flag(session_facts(), "ephemeral"))
        json_set_text(start, "folder", AGENT_FOLDER);
    json_set_integer(start, "starting_servers", mcp_servers_start(driver));
    driver_request(driver, "start", start, on_started, driver);
}

struct driver *driver_open(void)
{
    struct driver *driver = NEW(struct driver);

    driver->modes = json_copy(json_get(session_facts(), "agents"));
    if (json_get(session_facts(), "plan"))
        plan_set(driver->modes, AGENT_ROOT, json_flag(session_facts(), "plan"));
    return driver;
}

static void end_parts(struct driver *driver)
{
    const char *why = driver->failure ? driver->failure : "the session has ended";

    actions_close(driver);
    link_close(driver, why);
    calls_close(driver);
    environments_close(driver);
    mcp_servers_close(driver);
    tools_close(TAKE(driver->tools));
    events_fail_turns(driver, why);
    events_begin(driver, NULL);
    timer_close(TAKE(driver->deadline));
    timer_close(TAKE(driver->grace));
    supervisor_end(driver->status);
}

int driver_run(struct driver *driver, const struct driver_front *front)
{
    struct error err;

    driver->front = *front;
    driver->early_events = cJSON_CreateArray();
    driver->deadline = timer_new(uv_default_loop(), on_deadline, driver);
    driver->grace = timer_new(uv_default_loop(), suspend_when_calls_have_ended, driver);
    driver->tools = tools_open();
    supervisor_listen("record", events_from_record, driver);
    supervisor_listen("notice", events_from_notice, driver);
    supervisor_listen("signal", on_signal, driver);
    supervisor_listen("suspend", on_suspend_wanted, driver);
    supervisor_listen("terminal.release", on_terminal_taken, driver);
    supervisor_listen("terminal.return", on_terminal_returned, driver);
    supervisor_listen("agent.ended", on_loss, driver);
    supervisor_listen("lost", on_loss, driver);
    if (link_open(driver, &err) < 0)
        driver_fail(driver, EXIT_NO, "start the agent: %s", err.text);
    else
        environments_begin(driver);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    end_parts(driver);
    driver->front = (struct driver_front){0};
    return driver->status;
}

void driver_close(struct driver *driver, int status)
{
    if (driver->failure)
        tell_user("%s", driver->failure);
    if (status == EXIT_SUSPENDED)
        tell_user("suspended; go on with `postern resume %s`", json_text(session_facts(), "session"));
    cJSON_Delete(driver->modes);
    free(driver->failure);
    free(driver);
}
