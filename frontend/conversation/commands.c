/* The lines that begin with / or !. */
#include <inttypes.h>
#include <string.h>

#include "frontend/conversation/parts.h"
#include "frontend/supervisor/link.h"
#include "frontend/terminal/editor.h"

static void leave(struct conversation *conversation, UNUSED const char *argument)
{
    conversation_leave(conversation);
}

static void on_compact_reply(void *conversation, const struct agent_reply *reply)
{
    conversation_was_accepted(conversation, reply);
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

static void on_cleared(void *context, const struct agent_reply *reply)
{
    struct conversation *conversation = context;

    if (reply->error) {
        view_say(&conversation->view, STYLE_BAD, "• not cleared: %s", reply->error);
        return;
    }
    conversation->context_percent = 0;
    calls_end_background(conversation->driver); /* Nobody has their handles any more. */
    view_say(&conversation->view, STYLE_DIM, "• the model starts afresh; your files stay as they are");
}

static void clear(struct conversation *conversation, UNUSED const char *argument)
{
    driver_request(conversation->driver, "clear", NULL, on_cleared, conversation);
}

static void show_limit(struct view *view, const cJSON *status, const char *key, const char *unit)
{
    if (json_integer(status, key, 0) > 0)
        view_say(view, STYLE_PLAIN, "  budget     %" PRId64 " %s for each task", json_integer(status, key, 0),
                 unit);
}

static void on_status(void *context, const struct agent_reply *reply)
{
    struct conversation *conversation = context;
    struct view *view = &conversation->view;
    const cJSON *status = reply->result, *usage = json_get(status, "usage"), *server;
    const int64_t used = json_integer(status, "context_tokens", 0),
                  window = json_integer(status, "context_window", 0);
    scoped_text workspace = text_escape(json_text(session_facts(), "workspace"));

    if (!status)
        return;
    view_say(view, STYLE_PLAIN, "  session    %s\n  workspace  %s%s", json_text(session_facts(), "session"),
             workspace, json_flag(conversation->settings, "plan") ? " (plan mode)" : "");
    view_say(view, STYLE_PLAIN, "  model      %s (%s), effort %s", json_text(conversation->settings, "model"),
             json_text_or(session_facts(), "provider", "unknown"), json_text_or(status, "effort", "default"));
    view_say(view, STYLE_PLAIN, "  context    %" PRId64 " of %" PRId64 " tokens (%" PRId64 "%%)", used,
             window, window > 0 ? used * 100 / window : 0);
    view_say(view, STYLE_PLAIN, "  this run   %" PRId64 " tokens in (%" PRId64 " cached), %" PRId64 " out",
             json_integer(usage, "input_tokens", 0), json_integer(usage, "cached_tokens", 0),
             json_integer(usage, "output_tokens", 0));
    show_limit(view, status, "max_steps", "steps");
    show_limit(view, status, "max_tokens", "tokens");
    cJSON_ArrayForEach(server, json_get(status, "mcp_servers"))
        view_say(view, STYLE_PLAIN, "  MCP        %s, with %d tools", server->string, server->valueint);
}

static void show_status(struct conversation *conversation, UNUSED const char *argument)
{
    driver_request(conversation->driver, "status", NULL, on_status, conversation);
}

static void on_action_done(void *context, const struct action_result *result)
{
    struct conversation *conversation = context;
    scoped_text messages = text_copy(result->messages);

    view_output(&conversation->view, result->output, conversation->action == ACTION_DIFF);
    for (char *rest = messages, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            view_say(&conversation->view, result->failed ? STYLE_WARNING : STYLE_DIM, "• %s", line);
    conversation_release(conversation);
}

static void act(struct conversation *conversation, enum action_kind kind, const char *command)
{
    conversation->action = kind;
    conversation_hold(conversation);
    driver_act(conversation->driver, kind, command, on_action_done, conversation);
}

static void diff(struct conversation *conversation, UNUSED const char *argument)
{
    act(conversation, ACTION_DIFF, NULL);
}

static void undo(struct conversation *conversation, UNUSED const char *argument)
{
    act(conversation, ACTION_UNDO, NULL);
}

static void redo(struct conversation *conversation, UNUSED const char *argument)
{
    act(conversation, ACTION_REDO, NULL);
}

static void show_help(struct conversation *conversation, const char *argument);

static const struct slash_command {
    const char *name, *argument, *summary;
    void (*run)(struct conversation *conversation, const char *argument);
} commands[] = {
    {"/diff", "", "what this session has changed", diff},
    {"/undo", "", "put back the last turn's files", undo},
    {"/redo", "", "reverse that", redo},
    {"/status", "", "the context and the tokens used", show_status},
    {"/clear", "", "start afresh, with an empty history", clear},
    {"/resume", "[NUMBER]", "list earlier sessions, or go on with one", resume_session},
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
             "  !COMMAND           run it in the sandbox; the model sees the output\n"
             "  @PATH              attach a file or an image; Tab completes it\n"
             "  Enter              send; while a turn runs, steer it\n"
             "  Alt-Enter, \\Enter  start a new line\n"
             "  Esc                cancel the turn\n"
             "  Ctrl-C             the same, or clear the line\n"
             "  Up, Down, Ctrl-R   earlier messages");
}

/* A first word such as /usr/bin makes a message, not a command. */
bool commands_run(struct conversation *conversation, const char *line)
{
    const size_t length = strcspn(line, " \t\n");
    const char *argument = line + length + strspn(line + length, " \t\n");

    if (*line == '!' && line[1]) {
        act(conversation, ACTION_SHELL, line + 1 + strspn(line + 1, " "));
        return true;
    }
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

char *commands_suggest(const struct conversation *conversation, const char **ret_rest)
{
    scoped_buffer typed = {0};

    editor_text(conversation->editor, &typed);
    for (const struct slash_command *command = commands; command < commands + ARRAY_COUNT(commands);
         command++)
        if (typed.length > 1 && command->summary && text_starts_with(command->name, typed.data)) {
            *ret_rest = command->name + typed.length;
            return text_format("%s%s%s: %s", command->name, *command->argument ? " " : "", command->argument,
                               command->summary);
        }
    return NULL;
}
