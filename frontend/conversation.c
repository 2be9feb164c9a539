/* The conversation in a terminal: what typed lines and keys do. terminal/view.h has what it looks like. */
#include <inttypes.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ttydefaults.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/flags.h"
#include "common/loop.h"
#include "common/status.h"
#include "frontend/front_ends.h"
#include "frontend/supervisor/link.h"
#include "frontend/terminal/console.h"
#include "frontend/terminal/editor.h"
#include "frontend/terminal/view.h"

enum {
    TICK_MS = 120
};

struct conversation {
    struct driver *driver;
    struct view view;
    struct editor *editor;
    struct timer *tick;
    cJSON *settings; /* model and plan, as the next turn will have them. */
    bool settings_changed;
    bool ready, busy, cancelling, leaving;
    bool interrupted_while_idle; /* The last key was a Ctrl-C with nothing to cancel. */
    int turns_open;              /* The agent stays busy for a moment after the last, to sync its journal. */
    uint64_t busy_since_ms;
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

static void on_tick(void *context)
{
    struct conversation *conversation = context;

    console_refresh(conversation->view.console);
    if (conversation->busy)
        timer_start(conversation->tick, TICK_MS);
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

static bool was_accepted(struct conversation *conversation, const struct agent_reply *reply)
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

static void on_compact_reply(void *context, const struct agent_reply *reply)
{
    was_accepted(context, reply);
}

static void on_submit_reply(void *context, const struct agent_reply *reply)
{
    struct conversation *conversation = context;

    if (was_accepted(conversation, reply) && text_equal(json_text(reply->result, "status"), "steered"))
        view_say(&conversation->view, STYLE_DIM, "• steering: the model reads this at its next step");
}

static void submit(struct conversation *conversation, const char *text)
{
    cJSON *input = cJSON_CreateObject();

    json_set_text(input, "mode", "start_or_steer");
    json_set_text(input, "text", text);
    if (conversation->settings_changed)
        json_set(input, "settings", json_copy(conversation->settings));
    driver_request(conversation->driver, "submit", input, on_submit_reply, conversation);
}

/* ---- Commands */

static void leave(struct conversation *conversation, UNUSED const char *argument)
{
    conversation->leaving = true;
    driver_finish(conversation->driver, conversation->turns_open > 0 ? EXIT_CANCELLED : 0);
}

static void compact(struct conversation *conversation, UNUSED const char *argument)
{
    driver_request(conversation->driver, "compact", NULL, on_compact_reply, conversation);
}

static const char *when_settings_apply(const struct conversation *conversation)
{
    return conversation->busy ? "from the turn that your next message starts; this one goes on as it is"
                              : "from your next message";
}

static void choose_model(struct conversation *conversation, const char *name)
{
    if (!*name) {
        view_say(&conversation->view, STYLE_DIM, "• the model is %s; /model NAME changes it",
                 json_text(conversation->settings, "model"));
        return;
    }
    json_set_text(conversation->settings, "model", name);
    conversation->settings_changed = true;
    view_say(&conversation->view, STYLE_DIM, "• the model is %s %s", name, when_settings_apply(conversation));
}

static void choose_plan(struct conversation *conversation, const char *word)
{
    const bool plan = *word ? strcasecmp(word, "on") == 0 : !json_flag(conversation->settings, "plan");

    if (*word && !plan && strcasecmp(word, "off") != 0) {
        view_say(&conversation->view, STYLE_BAD, "• /plan takes on, off or nothing");
        return;
    }
    json_set_flag(conversation->settings, "plan", plan);
    conversation->settings_changed = true;
    view_say(&conversation->view, STYLE_DIM, "• plan mode is %s %s",
             plan ? "on, and the workspace read-only," : "off", when_settings_apply(conversation));
}

static void show_help(struct conversation *conversation, const char *argument);

static const struct slash_command {
    const char *name, *argument, *summary;
    void (*run)(struct conversation *conversation, const char *argument);
} commands[] = {
    {"/compact", "", "replace the history with a summary", compact},
    {"/model", "[NAME]", "show or change the model", choose_model},
    {"/plan", "[on|off]", "plan mode, in which the workspace is read-only", choose_plan},
    {"/help", "", "this list", show_help},
    {"/quit", "", "leave, as do /exit and Ctrl-D", leave},
    {"/exit", "", NULL, leave},
};

static void show_help(struct conversation *conversation, UNUSED const char *argument)
{
    for (const struct slash_command *command = commands; command < commands + ARRAY_COUNT(commands);
         command++)
        if (command->summary)
            view_say(&conversation->view, STYLE_PLAIN, "  %-8s %-9s %s", command->name, command->argument,
                     command->summary);
    view_say(&conversation->view, STYLE_PLAIN,
             "  Enter              send; while a turn runs, steer it\n"
             "  Alt-Enter, \\Enter  start a new line\n"
             "  Ctrl-C             cancel the turn, or clear the line\n"
             "  Up, Down, Ctrl-R   earlier messages");
}

/* A first word such as /usr/bin makes a message, not a command. */
static bool run_command(struct conversation *conversation, const char *line)
{
    const size_t length = strcspn(line, " \t\n");
    const char *argument = line + length + strspn(line + length, " \t\n");

    if (*line != '/' || strcspn(line + 1, "/. \t\n") != length - 1)
        return false;
    for (const struct slash_command *command = commands; command < commands + ARRAY_COUNT(commands);
         command++) {
        if (strlen(command->name) != length || strncasecmp(command->name, line, length) != 0)
            continue;
        if (*argument && (!*command->argument || strpbrk(argument, " \t\n")))
            view_say(&conversation->view, STYLE_BAD, "• usage: %s %s", command->name, command->argument);
        else
            command->run(conversation, argument);
        return true;
    }
    view_say(&conversation->view, STYLE_BAD, "• there is no command %.*s; /help lists them", (int)length,
             line);
    return true;
}

/* The first command that begins with what has been typed, and in *ret_rest what is left of its name. */
static const struct slash_command *command_begun(const struct conversation *conversation,
                                                 const char **ret_rest)
{
    scoped_buffer typed = {0};

    editor_text(conversation->editor, &typed);
    for (size_t i = 0; typed.length > 1 && i < ARRAY_COUNT(commands); i++)
        if (commands[i].summary && text_starts_with(commands[i].name, typed.data)) {
            *ret_rest = commands[i].name + typed.length;
            return &commands[i];
        }
    return NULL;
}

static void on_line(void *context, const char *line)
{
    struct conversation *conversation = context;
    size_t length = line ? strlen(line) : 0;

    while (length > 0 && strchr(" \t\n", line[length - 1]))
        length--;
    if (!line)
        leave(conversation, "");
    if (length == 0 || conversation->leaving)
        return;

    scoped_text text = text_copy_part(line, length);

    view_input(&conversation->view, text);
    if (!run_command(conversation, text))
        submit(conversation, text);
}

/* ---- Keys */

static void on_interrupt(void *context)
{
    struct conversation *conversation = context;
    scoped_buffer typed = {0};

    editor_text(conversation->editor, &typed);
    if (conversation->busy) {
        conversation->cancelling = true;
        driver_request(conversation->driver, "cancel", NULL, NULL, NULL);
    } else if (conversation->interrupted_while_idle) {
        leave(conversation, "");
    } else {
        conversation->interrupted_while_idle = typed.length == 0;
        editor_discard_line(conversation->editor);
    }
    console_refresh(conversation->view.console);
}

static void take_special_key(struct conversation *conversation, char key)
{
    const char *rest = NULL;

    if (key == CTRL('c'))
        on_interrupt(conversation);
    else if (key == CTRL('z'))
        supervisor_tell(json_typed("stop"));
    else if (key == CTRL('l'))
        console_clear(conversation->view.console);
    else if (command_begun(conversation, &rest))
        editor_feed(conversation->editor, rest, strlen(rest));
    else
        editor_feed(conversation->editor, &key, 1);
}

static void on_keys(void *context, const char *bytes, size_t length)
{
    static const char special[] = {CTRL('c'), CTRL('z'), CTRL('l'), '\t'};
    struct conversation *conversation = context;

    for (size_t at = 0, plain; at<length; at += plain> 0 ? plain : 1) {
        for (plain = 0; at + plain < length && !memchr(special, bytes[at + plain], sizeof special);)
            plain++;
        if (bytes[at] != CTRL('c'))
            conversation->interrupted_while_idle = false;
        if (plain > 0)
            editor_feed(conversation->editor, bytes + at, plain);
        else
            take_special_key(conversation, bytes[at]);
    }
    console_refresh(conversation->view.console);
}

static void on_hangup(void *context)
{
    driver_park(((struct conversation *)context)->driver);
}

/* ---- The status line, and the driver's news */

static char *status_text(const struct conversation *conversation)
{
    const char *rest = NULL;
    const struct slash_command *begun = command_begun(conversation, &rest);

    if (!conversation->ready)
        return text_copy("starting");
    if (begun)
        return text_format("%s%s%s: %s", begun->name, *begun->argument ? " " : "", begun->argument,
                           begun->summary);
    if (conversation->cancelling)
        return text_copy("cancelling");
    if (conversation->busy)
        return text_format("working, %" PRIu64 " s · type to steer · Ctrl-C cancels",
                           (clock_steady_ms() - conversation->busy_since_ms) / 1000);
    if (conversation->interrupted_while_idle)
        return text_copy("Ctrl-C again, or Ctrl-D, leaves");
    return text_format("%s%s · /help", json_text(conversation->settings, "model"),
                       json_flag(conversation->settings, "plan") ? " · plan mode" : "");
}

static size_t compose(void *context, struct buffer *into)
{
    struct conversation *conversation = context;
    scoped_text text = status_text(conversation);
    const struct view_status status = {
        .editor = conversation->editor, .busy = conversation->busy, .text = text};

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
    conversation->turns_open += event_is(event, "turn.start") - event_is(event, "turn.end");
    view_event(&conversation->view, event);
}

static void on_ready(void *context, const cJSON *start)
{
    struct conversation *conversation = context;

    conversation->ready = true;
    if (json_flag(start, "resumed"))
        driver_request(conversation->driver, "continue", NULL, NULL, NULL);
    console_listen(conversation->view.console);
}

static void on_idle(void *context, UNUSED const cJSON *idle)
{
    set_busy(context, false);
}

static void on_terminal(void *context, bool ours)
{
    console_own(((struct conversation *)context)->view.console, ours);
}

int conversation_run(struct driver *driver, struct editor *editor)
{
    scoped_json settings = cJSON_CreateObject();
    struct conversation conversation = {.driver = driver, .editor = editor, .settings = settings};
    const struct console_spec console = {
        .compose = compose, .on_keys = on_keys, .on_hangup = on_hangup, .context = &conversation};
    const struct driver_front front = {.on_ready = on_ready,
                                       .on_event = on_event,
                                       .on_idle = on_idle,
                                       .on_interrupt = on_interrupt,
                                       .on_terminal = on_terminal,
                                       .context = &conversation};

    editor_listen(editor, on_line, &conversation);
    conversation.tick = timer_new(uv_default_loop(), on_tick, &conversation);
    conversation.view.transcript.colour = wants_colour(STDOUT_FILENO);
    conversation.view.transcript.has_prompt = json_flag(session_facts(), "has_prompt");
    conversation.view.console = console_open(uv_default_loop(), &console);

    const int status = driver_run(driver, &front);

    if (conversation.leaving && !json_flag(session_facts(), "ephemeral"))
        view_say(&conversation.view, STYLE_DIM, "• go on later with `postern resume %s`",
                 json_text(session_facts(), "session"));
    timer_close(conversation.tick);
    view_close(&conversation.view);
    editor_close(conversation.editor);
    return status;
}
