#include "frontend/terminal/transcript.h"

#include <inttypes.h>
#include <string.h>

#include "agent/agent.h"
#include "common/clock.h"
#include "common/json_exact.h"

#define NOTE_PREFIX "postern: "

enum {
    SLOW_MS = 3000,
    DIFF_LINES_MAX = 80,
    LAST_LINES_MAX = 6,
    LIVE_LINES_MAX = 8, /* Of all running calls together. */
    RUNNING_CALLS_MAX = 4096,
    ROOM_AROUND_COMMAND = 26, /* For the mark, the status and the time. */
    COMMAND_COLUMNS_MIN = 24,
    ERROR_COLUMNS_MAX = 400,
};

struct running_call {
    char *label, *output;
    uint64_t began_ms;
    bool mentioned;
};

static const char *const style_codes[] = {
    [STYLE_PLAIN] = "0", [STYLE_BOLD] = "1",     [STYLE_DIM] = "2",     [STYLE_GOOD] = "32",
    [STYLE_BAD] = "31",  [STYLE_WARNING] = "33", [STYLE_ACCENT] = "36",
};

void transcript_put(const struct transcript *transcript, struct buffer *into, enum style style,
                    const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    scoped_text safe = text_escape_lines(text);

    if (transcript->colour && style != STYLE_PLAIN)
        buffer_printf(into, "\033[%sm%s\033[m", style_codes[style], safe);
    else
        buffer_add(into, safe);
}

bool event_is(const cJSON *event, const char *type)
{
    return text_equal(json_text(event, "type"), type);
}

bool event_is_from_root(const cJSON *event)
{
    return text_equal(json_text_or(event, "agent", AGENT_ROOT), AGENT_ROOT);
}

/* One escaped line of at most `most` characters. */
static char *shortened(const char *text, size_t most)
{
    scoped_text head = text_copy_part(text, strnlen(text, 4 * most + 4));
    scoped_text safe = text_escape(head);
    size_t length = 0;

    for (size_t count = 0; safe[length]; length++)
        if ((safe[length] & 0xc0) != 0x80 && count++ == most)
            return text_format("%.*s…", (int)length, safe);
    return TAKE(safe);
}

/* "[root/tests] " for a child, and nothing for the root. */
static char *agent_tag(const cJSON *event)
{
    return event_is_from_root(event) ? text_copy("") : text_format("[%s] ", json_text(event, "agent"));
}

/* ---- Calls */

static char *call_key(const cJSON *event)
{
    return text_format("%s %s %s", json_text_or(event, "agent", ""), json_text_or(event, "step", ""),
                       json_text_or(event, "call", ""));
}

/* The tools of MCP servers and those for agents have only arguments, which read better as plain words. */
static char *command_words(const cJSON *event)
{
    const char *command = json_text_or(event, "arguments", json_text_or(event, "command", ""));
    const bool is_arguments = json_text(event, "arguments") || !json_text(event, "environment");
    scoped_json arguments = NULL;
    scoped_strings words = {0};
    const cJSON *argument;
    struct error ignored;

    if (!is_arguments || json_parse_exact(json_parse, command, strlen(command), &arguments, &ignored) < 0)
        return text_copy(command);
    cJSON_ArrayForEach(argument, arguments)
        strings_add_owned(&words,
                          cJSON_IsString(argument) ? text_copy(argument->valuestring) : json_print(argument));
    return strings_join(&words, " · ");
}

static char *call_label(const struct transcript *transcript, const cJSON *event)
{
    scoped_text tag = agent_tag(event);
    scoped_text command = command_words(event);
    scoped_text whole =
        text_format("%s%s%s%.2000s", tag, json_text_or(event, "tool", "call"), *command ? " " : "", command);
    const size_t least = COMMAND_COLUMNS_MIN + ROOM_AROUND_COMMAND;

    return shortened(whole,
                     (transcript->columns > least ? transcript->columns : least) - ROOM_AROUND_COMMAND);
}

static void running_call_free(void *pointer)
{
    struct running_call *call = pointer;

    if (!call)
        return;
    free(call->label);
    free(call->output);
    free(call);
}

static void on_call_start(struct transcript *transcript, const cJSON *event, UNUSED struct buffer *into)
{
    scoped_text key = call_key(event);

    if (transcript->calls.count >= RUNNING_CALLS_MAX)
        return;

    struct running_call *call = NEW(struct running_call);

    *call = (struct running_call){.label = call_label(transcript, event), .began_ms = clock_steady_ms()};
    running_call_free(map_put(&transcript->calls, key, call));
}

static void on_call_output(struct transcript *transcript, const cJSON *event, UNUSED struct buffer *into)
{
    scoped_text key = call_key(event);
    struct running_call *call = map_get(&transcript->calls, key);

    if (!call)
        return;
    free(call->output);
    call->output = text_copy(json_text(event, "text"));
}

static bool found_nothing(const cJSON *end)
{
    return text_equal(json_text(end, "tool"), "search") && json_integer(end, "status", 0) == 1;
}

static char *ending_words(const cJSON *event)
{
    const int64_t status = json_integer(event, "status", 0);

    if (json_text(event, "interrupted"))
        return text_format("%s, ", json_text(event, "interrupted"));
    if (text_equal(json_text(event, "limit"), "seconds"))
        return text_copy("timed out, ");
    if (text_equal(json_text(event, "tool"), "shell"))
        return text_format("exit %" PRId64 ", ", status);
    return text_copy(status == 0 ? "" : found_nothing(event) ? "no match, " : "failed, ");
}

static void on_call_end(struct transcript *transcript, const cJSON *event, struct buffer *into)
{
    scoped_text key = call_key(event);
    struct running_call *call = map_remove(&transcript->calls, key);
    scoped_text label = call ? TAKE(call->label) : call_label(transcript, event);
    scoped_text ending = ending_words(event);
    scoped_text time = duration_in_words(json_integer(event, "duration_ms", 0));
    const bool succeeded = json_integer(event, "status", 0) == 0 || found_nothing(event);

    transcript_put(transcript, into, succeeded ? STYLE_GOOD : STYLE_BAD, "%s", succeeded ? "✓" : "✗");
    transcript_put(transcript, into, STYLE_PLAIN, " %s ", label);
    transcript_put(transcript, into, STYLE_DIM, "(%s%s)", ending, time);
    buffer_add(into, "\n");
    if (json_text(event, "error")) {
        scoped_text error = shortened(json_text(event, "error"), ERROR_COLUMNS_MAX);

        transcript_put(transcript, into, STYLE_DIM, "    %s", error);
        buffer_add(into, "\n");
    }
    running_call_free(call);
    if (transcript->ended.count >= RUNNING_CALLS_MAX) /* Not every call has a result. */
        map_free(&transcript->ended, free);
    free(map_put(&transcript->ended, key, TAKE(label)));
    free(transcript->last_ended);
    transcript->last_ended = TAKE(key);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; *text; count++) {
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return count;
}

static enum style diff_style(const char *line)
{
    if (text_starts_with(line, "+++ ") || text_starts_with(line, "--- "))
        return STYLE_BOLD;
    return *line == '+' ? STYLE_GOOD : *line == '-' ? STYLE_BAD : *line == '@' ? STYLE_ACCENT : STYLE_DIM;
}

/* Shows lines first to end - 1 of a text, indented. */
static void put_lines(const struct transcript *transcript, const char *text, size_t first, size_t end,
                      bool is_diff, struct buffer *into)
{
    for (size_t index = 0; *text && index < end; index++) {
        const size_t length = strcspn(text, "\n");
        const size_t without_return = length - (length > 0 && text[length - 1] == '\r');
        const size_t shown =
            without_return < 4 * transcript->columns ? without_return : 4 * transcript->columns;

        if (index >= first) {
            transcript_put(transcript, into, is_diff ? diff_style(text) : STYLE_DIM, "    %.*s%s", (int)shown,
                           text, shown < without_return ? "…" : "");
            buffer_add(into, "\n");
        }
        text += length + (text[length] == '\n');
    }
}

static void put_left_out(const struct transcript *transcript, size_t count, struct buffer *into)
{
    transcript_put(transcript, into, STYLE_DIM, "    … %zu more line%s", count, count == 1 ? "" : "s");
    buffer_add(into, "\n");
}

void transcript_lines(const struct transcript *transcript, const char *text, bool is_diff, size_t most,
                      struct buffer *into)
{
    const size_t count = count_lines(text);

    put_lines(transcript, text, 0, most, is_diff, into);
    if (count > most)
        put_left_out(transcript, count - most, into);
}

static void put_last_lines(const struct transcript *transcript, const char *text, struct buffer *into)
{
    const size_t count = count_lines(text);
    const size_t first = count > LAST_LINES_MAX ? count - LAST_LINES_MAX : 0;

    if (first > 0)
        put_left_out(transcript, first, into);
    put_lines(transcript, text, first, count, false, into);
}

/* A command that succeeded may still have been refused something, which its result says near the end. */
static const char *closing_notes(const cJSON *event)
{
    const char *text = json_text_or(event, "text", "");
    const char *tool = json_text_or(event, "tool", "");
    const char *line = strstr(text, "\n" NOTE_PREFIX);

    if (!text_starts_with(tool, "shell") && !text_starts_with(tool, "mcp__"))
        return NULL;
    return text_starts_with(text, NOTE_PREFIX) ? text : line ? line + 1 : NULL;
}

static void on_call_result(struct transcript *transcript, const cJSON *event, struct buffer *into)
{
    scoped_text key = call_key(event);
    const char *diff = json_text(event, "diff");
    const char *notes = closing_notes(event);
    const bool failed = json_flag(event, "failed");
    scoped_text known = map_remove(&transcript->ended, key);

    if ((failed || diff || notes) &&
        !text_equal(key, transcript->last_ended)) { /* The last line is not its own. */
        scoped_text label = known ? TAKE(known) : call_label(transcript, event);

        transcript_put(transcript, into, failed ? STYLE_BAD : STYLE_GOOD, "%s", failed ? "✗" : "✓");
        transcript_put(transcript, into, STYLE_PLAIN, " %s\n", label);
        pointer_drop(&transcript->last_ended);
    }
    if (failed)
        put_last_lines(transcript, json_text_or(event, "text", ""), into);
    else if (diff)
        transcript_lines(transcript, diff, true, DIFF_LINES_MAX, into);
    else if (notes)
        put_last_lines(transcript, notes, into);
}

static void put_running(const struct transcript *transcript, const struct running_call *call,
                        const char *mark, struct buffer *into)
{
    transcript_put(transcript, into, STYLE_ACCENT, "%s", mark);
    transcript_put(transcript, into, STYLE_PLAIN, " %s ", call->label);
    transcript_put(transcript, into, STYLE_DIM, "(running, %" PRIu64 " s)",
                   (clock_steady_ms() - call->began_ms) / 1000);
    buffer_add(into, "\n");
}

/* What a terminal would leave of a line: the text after its last carriage return, without colour sequences.
 */
static char *line_as_seen(const char *line, size_t length)
{
    scoped_buffer seen = {0};

    for (const char *at = line, *end = line + length; at < end; at++) {
        if (*at == '\033' && at[1] == '[')
            at += 2 + strspn(at + 2, "0123456789;?");
        else if (*at == '\r')
            buffer_truncate(&seen, at + 1 < end ? 0 : seen.length);
        else
            buffer_append(&seen, *at == '\t' ? " " : at, 1);
    }
    return text_copy(buffer_text(&seen));
}

static void put_live_output(const struct transcript *transcript, const char *text, size_t most,
                            struct buffer *into)
{
    const size_t columns =
        transcript->columns > COMMAND_COLUMNS_MIN ? transcript->columns : COMMAND_COLUMNS_MIN;

    for (size_t left = count_lines(text), length; left > 0; left--, text += length + 1) {
        length = strcspn(text, "\n");
        if (left > most)
            continue;

        scoped_text seen = line_as_seen(text, length);
        scoped_text line = shortened(seen, columns - strlen("    …"));

        transcript_put(transcript, into, STYLE_DIM, "    %s", line);
        buffer_add(into, "\n");
    }
}

void transcript_running(const struct transcript *transcript, const char *mark, size_t most,
                        struct buffer *into)
{
    size_t shown = 0;

    MAP_FOREACH(entry, &transcript->calls) {
        const struct running_call *call = entry->value;

        if (shown++ >= most)
            continue;
        put_running(transcript, call, mark, into);
        if (call->output)
            put_live_output(transcript, call->output, LIVE_LINES_MAX / transcript->calls.count, into);
    }
    if (shown > most) {
        transcript_put(transcript, into, STYLE_DIM, "  and %zu more", shown - most);
        buffer_add(into, "\n");
    }
}

void transcript_slow_calls(struct transcript *transcript, struct buffer *into)
{
    MAP_FOREACH(entry, &transcript->calls) {
        struct running_call *call = entry->value;

        if (!call->mentioned && clock_steady_ms() - call->began_ms >= SLOW_MS) {
            call->mentioned = true;
            put_running(transcript, call, "•", into);
        }
    }
}

/* ---- The rest */

/* One line about the event's agent. Line breaks in it are escaped, so that no text can forge the next line.
 */
PRINTF_LIKE(5, 6)
static void put_line(const struct transcript *transcript, const cJSON *event, struct buffer *into,
                     enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    scoped_text tag = agent_tag(event);
    scoped_text line = shortened(text, 2000);

    transcript_put(transcript, into, style, "• %s%s", tag, line);
    buffer_add(into, "\n");
}

static char *ask_subject(const cJSON *event)
{
    if (json_text(event, "host"))
        return text_format("%s:%" PRId64, json_text(event, "host"), json_integer(event, "port", 0));
    if (text_equal(json_text(event, "kind"), "command"))
        return shortened(json_text_or(event, "command", "a command"), 200);
    return text_copy("the request for permissions");
}

static void on_ask_open(struct transcript *transcript, const cJSON *event, UNUSED struct buffer *into)
{
    free(map_put(&transcript->asks, json_text_or(event, "ask", ""), ask_subject(event)));
}

static void on_ask_close(struct transcript *transcript, const cJSON *event, struct buffer *into)
{
    const char *ask = json_text_or(event, "ask", "");
    const char *outcome = json_text_or(event, "outcome", "");
    scoped_text subject = map_remove(&transcript->asks, ask);
    const char *by = json_text_or(event, "by", "system");
    const bool prompt_has_told =
        transcript->has_prompt && (text_equal(by, "user") || text_equal(outcome, "expired"));
    const bool notice_will_tell = text_equal(by, "guardian") && text_equal(outcome, "allowed");

    if (!subject || prompt_has_told || notice_will_tell || text_equal(outcome, "cancelled"))
        return;
    if (text_equal(outcome, "suspended"))
        put_line(transcript, event, into, STYLE_WARNING, "%s was not decided; see `postern approvals list`",
                 subject);
    else
        put_line(transcript, event, into, text_equal(outcome, "allowed") ? STYLE_DIM : STYLE_WARNING,
                 "%s: %s by %s (%s)", subject, outcome, by, json_text_or(event, "reason", "no reason given"));
}

static void on_notice(struct transcript *transcript, const cJSON *event, struct buffer *into)
{
    put_line(transcript, event, into, STYLE_WARNING, "%s", json_text_or(event, "text", ""));
}

static void on_retry(struct transcript *transcript, const cJSON *event, struct buffer *into)
{
    scoped_text wait = duration_in_words(json_integer(event, "wait_ms", 0));

    put_line(transcript, event, into, STYLE_WARNING, "%s; trying again in %s",
             json_text_or(event, "reason", ""), wait);
}

static void on_compaction(struct transcript *transcript, const cJSON *event, struct buffer *into)
{
    put_line(transcript, event, into, STYLE_DIM, "compacted the history with %s",
             json_text_or(event, "model", ""));
}

static void on_turn_end(struct transcript *transcript, const cJSON *event, struct buffer *into)
{
    const char *error = json_text(event, "error");

    if (!event_is_from_root(event))
        put_line(transcript, event, into, error ? STYLE_BAD : STYLE_DIM, "%s%s%s",
                 json_text_or(event, "status", "ended"), error ? ": " : "", error ? error : "");
}

void transcript_event(struct transcript *transcript, const cJSON *event, struct buffer *into)
{
    static const struct {
        const char *type;
        void (*show)(struct transcript *transcript, const cJSON *event, struct buffer *into);
    } shown[] = {
        {"call.start", on_call_start}, {"call.output", on_call_output},
        {"call.end", on_call_end},     {"call.result", on_call_result},
        {"ask.open", on_ask_open},     {"ask.close", on_ask_close},
        {"notice", on_notice},         {"retry", on_retry},
        {"compaction", on_compaction}, {"turn.end", on_turn_end},
    };

    for (size_t i = 0; i < ARRAY_COUNT(shown); i++)
        if (event_is(event, shown[i].type))
            shown[i].show(transcript, event, into);
}

void transcript_free(struct transcript *transcript)
{
    map_free(&transcript->calls, running_call_free);
    map_free(&transcript->ended, free);
    map_free(&transcript->asks, free);
    pointer_drop(&transcript->last_ended);
}
