/* The conversation in a terminal: its lines, its status line and the driver's news. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/flags.h"
#include "common/loop.h"
#include "common/status.h"
#include "frontend/conversation/parts.h"
#include "frontend/front_ends.h"
#include "frontend/supervisor/cli.h"
#include "frontend/supervisor/link.h"
#include "frontend/terminal/console.h"
#include "frontend/terminal/editor.h"

enum {
    TICK_MS = 120,
    BACKGROUND_TICK_MS = 1000,
    CONTEXT_SHOWN_FROM_PERCENT = 50,
};

static void set_busy(struct conversation *conversation, bool busy)
{
    if (busy && !conversation->busy) {
        conversation->busy_since_ms = clock_steady_ms();
        timer_start(conversation->tick, TICK_MS);
    }
    conversation->busy = busy;
    conversation->cancelling = conversation->cancelling && busy;
    console_refresh(conversation->view.console);
}

/* ---- Input */

static const char *refusal_words(const char *reason)
{
    if (text_equal(reason, "not_steerable"))
        return "the history is being compacted";
    if (text_equal(reason, "not_idle"))
        return "a turn is running";
    return text_equal(reason, "pending_mail") ? "a message from a child is about to start a turn" : reason;
}

bool conversation_was_accepted(struct conversation *conversation, const struct agent_reply *reply)
{
    const bool refused = reply->error || text_equal(json_text(reply->result, "status"), "refused");

    if (refused && !conversation->leaving)
        view_say(&conversation->view, STYLE_BAD, "• not sent: %s; the Up key brings it back",
                 reply->error ? reply->error
                              : refusal_words(json_text_or(reply->result, "reason", "refused")));
    if (!refused)
        set_busy(conversation, true);
    return !refused;
}

static void on_submit_reply(void *context, const struct agent_reply *reply)
{
    struct conversation *conversation = context;

    if (conversation_was_accepted(conversation, reply) &&
        text_equal(json_text(reply->result, "status"), "steered"))
        view_say(&conversation->view, STYLE_DIM, "• steering: the model reads this at its next step");
}

void conversation_submit(struct conversation *conversation, const char *text, cJSON *attachments)
{
    cJSON *input = cJSON_CreateObject();

    json_set_text(input, "mode", "start_or_steer");
    json_set_text(input, "text", text);
    json_set(input, "attachments", attachments);
    if (conversation->settings_changed)
        json_set(input, "settings", json_copy(conversation->settings));
    driver_request(conversation->driver, "submit", input, on_submit_reply, conversation);
}

void conversation_leave(struct conversation *conversation)
{
    conversation->leaving = true;
    driver_finish(conversation->driver, conversation->turns_open > 0 ? EXIT_CANCELLED : 0);
}

static void take_waiting_lines(struct conversation *conversation)
{
    while (conversation->ready && !conversation->is_held && !conversation->leaving &&
           conversation->waiting_lines->child) {
        scoped_json line = cJSON_DetachItemFromArray(conversation->waiting_lines, 0);

        view_input(&conversation->view, line->valuestring);
        if (!commands_run(conversation, line->valuestring))
            mentions_submit(conversation, line->valuestring);
    }
}

static void on_tick(void *context)
{
    struct conversation *conversation = context;

    take_waiting_lines(conversation);
    console_refresh(conversation->view.console);
    if (conversation->busy || conversation->is_held)
        timer_start(conversation->tick, TICK_MS);
    else if (conversation->view.transcript.calls.count > 0)
        timer_start(conversation->tick, BACKGROUND_TICK_MS);
}

void conversation_hold(struct conversation *conversation)
{
    conversation->is_held = true;
    timer_start(conversation->tick, TICK_MS);
}

void conversation_release(struct conversation *conversation)
{
    conversation->is_held = false;
    timer_start(conversation->tick, 0);
}

static void on_line(void *context, const char *line)
{
    struct conversation *conversation = context;
    size_t length = line ? strlen(line) : 0;

    while (length > 0 && strchr(" \t\n", line[length - 1]))
        length--;
    if (!line)
        conversation_leave(conversation);
    if (length == 0 || conversation->leaving)
        return;

    scoped_text text = text_copy_part(line, length);

    cJSON_AddItemToArray(conversation->waiting_lines, cJSON_CreateString(text));
    take_waiting_lines(conversation);
}

static void on_hangup(void *context)
{
    driver_park(((struct conversation *)context)->driver);
}

/* ---- The status line, and the driver's news */

static char *status_text(const struct conversation *conversation)
{
    char *help = commands_suggest(conversation, &(const char *){NULL});

    if (help || conversation->candidates)
        return help ? help : text_copy(conversation->candidates);
    if (!conversation->ready || conversation->cancelling)
        return text_copy(conversation->ready ? "cancelling" : "starting");
    if (conversation->is_held)
        return text_copy("working · Esc cancels");
    if (conversation->busy)
        return text_format("working, %" PRIu64 " s · type to steer · Esc cancels",
                           (clock_steady_ms() - conversation->busy_since_ms) / 1000);
    if (conversation->interrupted_while_idle)
        return text_copy("Ctrl-C again, or Ctrl-D, leaves");

    scoped_text context = text_format(" · context %" PRId64 "%% full", conversation->context_percent);

    return text_format("%s%s%s · /help", json_text(conversation->settings, "model"),
                       conversation->context_percent >= CONTEXT_SHOWN_FROM_PERCENT ? context : "",
                       json_flag(conversation->settings, "plan") ? " · plan mode" : "");
}

static size_t compose(void *context, struct buffer *into)
{
    struct conversation *conversation = context;
    scoped_text text = status_text(conversation);
    const struct view_status status = {
        .editor = conversation->editor, .busy = conversation->busy || conversation->is_held, .text = text};

    return view_compose(&conversation->view, &status, into);
}

/* The agent has the last word on its settings: a compaction may have moved it to the fallback model. */
static void adopt_settings(struct conversation *conversation, const cJSON *event)
{
    const bool names_mode = cJSON_IsBool(json_get(event, "plan"));

    if (conversation->settings_changed &&
        !(names_mode && json_flag(event, "plan") == json_flag(conversation->settings, "plan") &&
          text_equal(json_text(event, "model"), json_text(conversation->settings, "model"))))
        return;
    conversation->settings_changed = false;
    json_set_text(conversation->settings, "model", json_text_or(event, "model", ""));
    if (names_mode)
        json_set_flag(conversation->settings, "plan", json_flag(event, "plan"));
}

static void on_event(void *context, const cJSON *event)
{
    struct conversation *conversation = context;

    if (event_is_from_root(event) &&
        (event_is(event, "session.start") || event_is(event, "turn.start") || event_is(event, "compaction")))
        adopt_settings(conversation, event);
    if (event_is(event, "turn.start"))
        set_busy(conversation, true);
    if (event_is_from_root(event) && json_integer(event, "context_window", 0) > 0)
        conversation->context_percent =
            json_integer(event, "context_tokens", 0) * 100 / json_integer(event, "context_window", 1);
    conversation->turns_open += event_is(event, "turn.start") - event_is(event, "turn.end");
    view_event(&conversation->view, event);
}

static void on_ready(void *context, const cJSON *start)
{
    struct conversation *conversation = context;

    conversation->ready = true;
    if (json_flag(start, "resumed"))
        driver_request(conversation->driver, "continue", NULL, NULL, NULL);
    take_waiting_lines(conversation);
}

static void on_idle(void *context, UNUSED const cJSON *idle)
{
    set_busy(context, false);
}

static void on_terminal(void *context, bool ours)
{
    console_own(((struct conversation *)context)->view.console, ours);
}

static void conversation_close(struct conversation *conversation)
{
    mentions_close(conversation);
    cli_abandon(conversation->listing);
    free(conversation->wanted_session);
    cJSON_Delete(conversation->waiting_lines);
    timer_close(conversation->tick);
    timer_close(conversation->escape_timer);
    view_close(&conversation->view);
    editor_close(conversation->editor);
}

int conversation_run(struct driver *driver, struct editor *editor)
{
    scoped_json settings = cJSON_CreateObject();
    struct conversation conversation = {
        .driver = driver, .editor = editor, .settings = settings, .waiting_lines = cJSON_CreateArray()};
    const struct console_spec console = {
        .compose = compose, .on_keys = keys_take, .on_hangup = on_hangup, .context = &conversation};
    const struct driver_front front = {.on_ready = on_ready,
                                       .on_event = on_event,
                                       .on_idle = on_idle,
                                       .on_interrupt = keys_interrupt,
                                       .wants_output = true,
                                       .on_terminal = on_terminal,
                                       .context = &conversation};

    editor_listen(editor, on_line, &conversation);
    conversation.tick = timer_new(uv_default_loop(), on_tick, &conversation);
    conversation.escape_timer = timer_new(uv_default_loop(), keys_escape_alone, &conversation);
    conversation.view.transcript.colour = wants_colour(STDOUT_FILENO);
    conversation.view.transcript.has_prompt = json_flag(session_facts(), "has_prompt");
    conversation.view.console = console_open(uv_default_loop(), &console);

    const int status = driver_run(driver, &front);

    if (conversation.leaving && !conversation.has_next_session && !json_flag(session_facts(), "ephemeral"))
        view_say(&conversation.view, STYLE_DIM, "• go on later with `postern resume %s`",
                 json_text(session_facts(), "session"));
    conversation_close(&conversation);
    return status;
}
