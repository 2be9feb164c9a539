#include "frontend/acp/relay/terminals.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/map.h"
#include "frontend/supervisor/call.h"

enum {
    TERMINALS_MAX = 64, /* Released ones are kept for the editor while there is room. */
    WAITERS_MAX = 16,
    SCRIPT_MAX = 128 * 1024 - 1, /* The kernel's limit for one argument. */
    OUTPUT_BYTES_MAX = 1024 * 1024,
    SHOWN_BYTES_MAX = 16 * 1024,
    SHOW_MS = 250,
    LAST_READS = 1024, /* More than a pipe holds. */
};

struct terminal {
    struct terminals *all;
    char *id, *workdir;
    struct rpc_request *creating; /* Until the command rules have decided. */
    struct call *call;            /* NULL once it has ended. */
    int status;
    bool was_killed, is_released;
    struct rpc_request *waiters[WAITERS_MAX];
    size_t waiter_count;

    int pipe;
    struct watch *watch;
    struct buffer output; /* Up to twice the limit, so that old bytes are dropped seldom. */
    size_t limit, total;

    /* The tool call that shows it, with its content as the agent sent it. */
    char *session;
    cJSON *tool_call;
    struct timer *show;
    bool is_show_due;
};

struct terminals {
    const struct editor_link *editor;
    struct map by_id;
    int64_t count;
};

/* ---- Output */

static char *output_tail(const struct terminal *terminal, size_t most)
{
    const char *end = buffer_text(&terminal->output) + terminal->output.length;
    const char *start = terminal->output.length > most ? end - most : buffer_text(&terminal->output);

    while (start < end && (*start & 0xc0) == 0x80) /* The rest of a character that was cut. */
        start++;
    return utf8_repair(start, (size_t)(end - start));
}

static void add_output(struct terminal *terminal, const char *bytes, size_t length)
{
    buffer_append(&terminal->output, bytes, length);
    terminal->total += length;
    if (terminal->output.length > 2 * terminal->limit)
        buffer_consume(&terminal->output, terminal->output.length - terminal->limit);
    if (terminal->tool_call && !terminal->is_show_due)
        timer_start(terminal->show, SHOW_MS);
    terminal->is_show_due = terminal->tool_call != NULL;
}

static bool read_output(struct terminal *terminal)
{
    char bytes[64 * 1024];
    const ssize_t length = read(terminal->pipe, bytes, sizeof bytes);

    if (length > 0)
        add_output(terminal, bytes, (size_t)length);
    else if (length == 0 || (errno != EAGAIN && errno != EINTR))
        watch_set(terminal->watch, 0);
    return length > 0;
}

static void on_readable(void *terminal, UNUSED int events)
{
    read_output(terminal);
}

/* The model learns from these what was refused. */
static void add_notes(struct terminal *terminal, const struct strings *notes)
{
    for (size_t i = 0; i < notes->count; i++) {
        const bool is_mid_line =
            terminal->output.length && terminal->output.data[terminal->output.length - 1] != '\n';
        scoped_text note = text_escape(notes->items[i]);
        scoped_text line = text_format("%spostern: %s\n", is_mid_line ? "\n" : "", note);

        add_output(terminal, line, strlen(line));
    }
}

/* ---- What the editor sees */

static struct terminal *terminal_of_item(const struct terminals *terminals, const cJSON *item)
{
    return map_get(&terminals->by_id, json_text_or(item, "terminalId", ""));
}

static bool names_terminal(const cJSON *item)
{
    return text_equal(json_text(item, "type"), "terminal");
}

static void put_outputs(const struct terminals *terminals, cJSON *tool_call)
{
    cJSON *content = json_get(tool_call, "content");
    size_t shown = 0;

    for (cJSON *item = content->child, *next; item; item = next) {
        next = item->next;
        if (!names_terminal(item))
            continue;

        const struct terminal *terminal = ++shown <= TERMINALS_MAX ? terminal_of_item(terminals, item) : NULL;
        scoped_text text = terminal ? output_tail(terminal, SHOWN_BYTES_MAX) : text_copy("");

        cJSON_ReplaceItemViaPointer(content, item, content_verbatim("", text));
    }
}

static void show(void *context)
{
    struct terminal *terminal = context;

    if (terminal->is_show_due && terminal->tool_call) {
        cJSON *update = update_new("tool_call_update");

        json_set_all(update, terminal->tool_call);
        put_outputs(terminal->all, update);
        editor_update(terminal->all->editor, terminal->session, update);
    }
    terminal->is_show_due = false;
}

void terminals_embed(struct terminals *terminals, const char *session, cJSON *tool_call)
{
    const cJSON *content = json_get(tool_call, "content"), *item;
    const char *id = json_text(tool_call, "toolCallId");

    if (!cJSON_IsArray(content))
        return;
    MAP_FOREACH(entry, &terminals->by_id) {
        struct terminal *terminal = entry->value;

        if (text_equal(terminal->session, session) &&
            text_equal(json_text(terminal->tool_call, "toolCallId"), id))
            json_drop(&terminal->tool_call);
    }
    cJSON_ArrayForEach(item, content) {
        struct terminal *terminal = names_terminal(item) ? terminal_of_item(terminals, item) : NULL;

        if (!terminal || terminal->tool_call)
            continue;
        free(terminal->session);
        terminal->session = text_copy(session);
        terminal->tool_call = cJSON_CreateObject();
        json_set_text(terminal->tool_call, "toolCallId", id);
        json_set(terminal->tool_call, "content", json_copy(content));
    }
    put_outputs(terminals, tool_call);
}

/* ---- A terminal's life */

static cJSON *exit_status(const struct terminal *terminal)
{
    cJSON *status = cJSON_CreateObject();

    json_set(status, "exitCode",
             terminal->was_killed ? cJSON_CreateNull() : cJSON_CreateNumber(terminal->status));
    json_set(status, "signal", terminal->was_killed ? cJSON_CreateString("SIGKILL") : cJSON_CreateNull());
    return status;
}

static void end(struct terminal *terminal, enum call_end why)
{
    scoped_strings notes = {0};

    if (!terminal->call)
        return;
    terminal->was_killed = !terminal->call->has_ended;
    call_close(TAKE(terminal->call), why, &notes);
    for (int i = 0; terminal->watch && i < LAST_READS && read_output(terminal); i++)
        continue;
    watch_close(TAKE(terminal->watch));
    fd_drop(&terminal->pipe);
    add_notes(terminal, &notes);
    show(terminal);
    for (size_t i = 0; i < terminal->waiter_count; i++)
        rpc_reply(terminal->waiters[i], exit_status(terminal));
    terminal->waiter_count = 0;
}

static void terminal_free(void *pointer)
{
    struct terminal *terminal = pointer;

    timer_close(terminal->show);
    buffer_free(&terminal->output);
    cJSON_Delete(terminal->tool_call);
    free(terminal->session);
    free(terminal->workdir);
    free(terminal->id);
    free(terminal);
}

static void on_exit_of(void *context, int status)
{
    struct terminal *terminal = context;

    terminal->status = status;
    end(terminal, CALL_ABANDONED);
}

static int launch(struct terminal *terminal, const cJSON *verdict, struct error *err)
{
    int fds[3];

    if (!json_flag(verdict, "allowed"))
        return error_say(err, EPERM, "Postern refused the command (%s, by %s), and it did not run: %s",
                         json_text_or(verdict, "outcome", "denied"), json_text_or(verdict, "by", "system"),
                         json_text_or(verdict, "reason", ""));

    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "workdir", terminal->workdir);
    if (call_launch(terminal->call, fields, fds, err) < 0)
        return error_result(err);
    close(fds[STDIN_FILENO]); /* The protocol has no way to type into a terminal. */
    terminal->pipe = fds[STDOUT_FILENO];
    terminal->watch = watch_new(uv_default_loop(), terminal->pipe, UV_READABLE, on_readable, terminal);
    return 0;
}

static void on_verdict(void *context, const cJSON *verdict)
{
    struct terminal *terminal = context;
    struct error err;

    if (launch(terminal, verdict, &err) < 0) {
        end(terminal, CALL_ABANDONED);
        rpc_refuse(terminal->creating, RPC_INTERNAL_ERROR, "%s", err.text);
        terminal_free(map_remove(&terminal->all->by_id, terminal->id));
        return;
    }

    cJSON *result = cJSON_CreateObject();

    json_set_text(result, "terminalId", terminal->id);
    rpc_reply(TAKE(terminal->creating), result);
}

/* ---- Requests */

static bool is_variable_name(const char *name)
{
    return name && *name && !strchr("0123456789", *name) &&
           !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")];
}

/* The variables are part of the script, so the command rules and the user see them. Without arguments, the
 * command is a line for the shell, as it is in editors. */
static int write_script(const cJSON *params, struct buffer *script, struct error *err)
{
    scoped_strings words = {0};
    const cJSON *variable;

    if (!*json_text_or(params, "command", ""))
        return error_say(err, EINVAL, "\"command\" must be a string that is not empty");
    cJSON_ArrayForEach(variable, json_get(params, "env")) {
        if (!is_variable_name(json_text(variable, "name")) || !json_text(variable, "value"))
            return error_say(err, EINVAL, "each of \"env\" must have a variable's \"name\" and a \"value\"");

        scoped_text value = shell_quote((const char *const[]){json_text(variable, "value"), NULL});

        buffer_printf(script, "export %s=%s; ", json_text(variable, "name"), value);
    }
    strings_add(&words, json_text(params, "command"));
    json_get_strings(params, "args", &words);
    if (words.count != 1 + (size_t)cJSON_GetArraySize(json_get(params, "args")))
        return error_say(err, EINVAL, "\"args\" must be a list of strings");

    scoped_text quoted = words.count > 1 ? shell_quote((const char *const *)words.items) : NULL;

    buffer_add(script, quoted ? quoted : words.items[0]);
    if (script->length > SCRIPT_MAX || strlen(json_text_or(params, "cwd", "")) >= PATH_BYTES_MAX)
        return error_say(err, EINVAL,
                         "the command is past the limit of 128 KiB, or \"cwd\" is longer than a path");
    return 0;
}

static bool make_room(struct terminals *terminals)
{
    for (struct map_entry *entry = terminals->by_id.first;
         entry && terminals->by_id.count >= TERMINALS_MAX;) {
        struct terminal *terminal = entry->value;

        entry = entry->later;
        if (terminal->is_released)
            terminal_free(map_remove(&terminals->by_id, terminal->id));
    }
    return terminals->by_id.count < TERMINALS_MAX;
}

static void create(struct terminals *terminals, struct rpc_request *request, const cJSON *params)
{
    const int64_t limit = json_integer(params, "outputByteLimit", OUTPUT_BYTES_MAX);
    scoped_buffer script = {0};
    struct error err = {EINVAL, "a command can't hold NUL or a broken character"};

    if (rpc_request_was_repaired(request) || write_script(params, &script, &err) < 0) {
        rpc_refuse(request, RPC_INVALID_PARAMS, "%s", err.text);
        return;
    }
    if (!make_room(terminals)) {
        rpc_refuse(request, RPC_INTERNAL_ERROR, "the limit is %d terminals; release one", TERMINALS_MAX);
        return;
    }

    struct terminal *terminal = NEW(struct terminal);

    *terminal =
        (struct terminal){.all = terminals,
                          .id = text_format("terminal-%" PRId64, ++terminals->count),
                          .workdir = text_copy(json_text(params, "cwd")),
                          .creating = request,
                          .pipe = -1,
                          .limit = limit < 0 || limit > OUTPUT_BYTES_MAX ? OUTPUT_BYTES_MAX : (size_t)limit,
                          .show = timer_new(uv_default_loop(), show, terminal)};
    map_put(&terminals->by_id, terminal->id, terminal);
    terminal->call =
        call_open("main", &(struct call_origin){.id = terminal->id, .tool = "shell", .command = script.data});
    terminal->call->on_verdict = on_verdict;
    terminal->call->on_exit = on_exit_of;
    terminal->call->context = terminal;
    call_ask_command(terminal->call, script.data);
}

static cJSON *describe_output(struct terminal *terminal)
{
    cJSON *result = cJSON_CreateObject();
    scoped_strings notes = {0};

    if (terminal->call)
        call_drain_notes(terminal->call, &notes);
    add_notes(terminal, &notes);

    scoped_text text = output_tail(terminal, terminal->limit);

    json_set_text(result, "output", text);
    json_set_flag(result, "truncated", terminal->total > terminal->limit);
    if (!terminal->call)
        json_set(result, "exitStatus", exit_status(terminal));
    return result;
}

static void wait_for_exit(struct terminal *terminal, struct rpc_request *request)
{
    if (!terminal->call)
        rpc_reply(request, exit_status(terminal));
    else if (terminal->waiter_count < WAITERS_MAX)
        terminal->waiters[terminal->waiter_count++] = request;
    else
        rpc_refuse(request, RPC_INTERNAL_ERROR, "at most %d requests can wait for one terminal", WAITERS_MAX);
}

void terminals_serve(struct terminals *terminals, struct rpc_request *request, const cJSON *params)
{
    const char *method = rpc_request_method(request);
    struct terminal *terminal = terminal_of_item(terminals, params);

    if (text_equal(method, "terminal/create")) {
        create(terminals, request, params);
    } else if (!terminal || terminal->creating || terminal->is_released) {
        rpc_refuse(request, (enum rpc_code)ACP_NOT_FOUND, "Resource not found: there is no such terminal");
    } else if (text_equal(method, "terminal/output")) {
        rpc_reply(request, describe_output(terminal));
    } else if (text_equal(method, "terminal/wait_for_exit")) {
        wait_for_exit(terminal, request);
    } else {
        end(terminal, CALL_CANCELLED);
        terminal->is_released = text_equal(method, "terminal/release");
        rpc_reply(request, NULL);
    }
}

struct terminals *terminals_open(const struct editor_link *editor)
{
    struct terminals *terminals = NEW(struct terminals);

    terminals->editor = editor;
    return terminals;
}

void terminals_close(struct terminals *terminals)
{
    if (!terminals)
        return;
    MAP_FOREACH(entry, &terminals->by_id)
        end(entry->value, CALL_CANCELLED);
    map_free(&terminals->by_id, terminal_free);
    free(terminals);
}
