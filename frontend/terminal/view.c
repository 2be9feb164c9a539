#include "frontend/terminal/view.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "frontend/terminal/console.h"
#include "frontend/terminal/editor.h"

enum {
    RUNNING_ROWS_MAX = 6,
    OUTPUT_LINES_MAX = 5000,
    SPINNER_FRAME_MS = 120,
};

static void print(struct view *view, enum block block, const struct buffer *lines)
{
    console_refresh(view->console);
    if (lines->length == 0)
        return;
    if (view->last_block != BLOCK_NONE && view->last_block != block)
        console_print(view->console, "\n");
    view->last_block = block;
    console_print(view->console, lines->data);
}

void view_say(struct view *view, enum style style, const char *format, ...)
{
    scoped_buffer lines = {0};
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    transcript_put(&view->transcript, &lines, style, "%s", text);
    buffer_add(&lines, "\n");
    print(view, BLOCK_EVENTS, &lines);
}

void view_output(struct view *view, const char *text, bool is_diff)
{
    scoped_buffer lines = {0};

    transcript_lines(&view->transcript, text, is_diff, OUTPUT_LINES_MAX, &lines);
    print(view, BLOCK_EVENTS, &lines);
}

/* Later lines of a message line up with the first. */
static void put_typed(const struct view *view, const char *text, size_t length, enum style style,
                      struct buffer *into)
{
    for (const char *end = text + length, *feed;; text = feed + 1) {
        feed = memchr(text, '\n', (size_t)(end - text));
        transcript_put(&view->transcript, into, style, "%.*s", (int)((feed ? feed : end) - text), text);
        if (!feed)
            return;
        buffer_add(into, "\n  ");
    }
}

void view_input(struct view *view, const char *line)
{
    scoped_buffer lines = {0};

    transcript_put(&view->transcript, &lines, STYLE_ACCENT, "> ");
    put_typed(view, line, strlen(line), STYLE_BOLD, &lines);
    buffer_add(&lines, "\n");
    print(view, BLOCK_INPUT, &lines);
}

static void show_prose(struct view *view, const cJSON *event)
{
    scoped_buffer lines = {0};

    /* A message repeats its deltas, so it is shown only if there were none. */
    if (event_is(event, "text.delta") || (event_is(event, "message") && !view->prose.begun))
        prose_add(&view->prose, &view->transcript, json_text_or(event, "text", ""), &lines);
    if (event_is(event, "message") || event_is(event, "retry") || event_is(event, "turn.end"))
        prose_end(&view->prose, &view->transcript, &lines);
    print(view, BLOCK_PROSE, &lines);
}

static void show_turn_end(struct view *view, const cJSON *event)
{
    const char *status = json_text_or(event, "status", "ended");
    const cJSON *usage = json_get(event, "usage");
    scoped_text time = duration_in_words((int64_t)(clock_steady_ms() - view->turn_began_ms));
    scoped_text error = text_escape(json_text_or(event, "error", "no reason given"));

    if (text_equal(status, "failed"))
        view_say(view, STYLE_BAD, "• failed: %s", error);
    else if (!text_equal(status, "completed"))
        view_say(view, STYLE_WARNING, "• %s after %s", status, time);
    else
        view_say(view, STYLE_DIM,
                 "• done in %s · %" PRId64 " tokens in (%" PRId64 " cached), %" PRId64 " out", time,
                 json_integer(usage, "input_tokens", 0), json_integer(usage, "cached_tokens", 0),
                 json_integer(usage, "output_tokens", 0));
}

static void show_start(struct view *view, const cJSON *start)
{
    const cJSON *recap = json_get(start, "recap");
    scoped_text workspace = text_escape(json_text(start, "workspace"));
    scoped_buffer lines = {0};

    view_say(view, STYLE_BOLD, "Postern in %s", workspace);
    view_say(view, STYLE_DIM, "%s %s", json_flag(start, "resumed") ? "resumed" : "session",
             json_text(start, "session"));
    if (json_text(recap, "input"))
        view_input(view, json_text(recap, "input"));
    prose_add(&view->prose, &view->transcript, json_text_or(recap, "answer", ""), &lines);
    prose_end(&view->prose, &view->transcript, &lines);
    print(view, BLOCK_PROSE, &lines);
}

void view_event(struct view *view, const cJSON *event)
{
    const bool from_root = event_is_from_root(event);
    scoped_buffer lines = {0};

    view->transcript.columns = terminal_size(STDOUT_FILENO).ws_col;
    if (event_is(event, "session.start"))
        show_start(view, event);
    if (from_root)
        show_prose(view, event);
    transcript_event(&view->transcript, event, &lines);
    print(view, BLOCK_EVENTS, &lines);
    if (from_root && event_is(event, "turn.start"))
        view->turn_began_ms = clock_steady_ms();
    if (from_root && event_is(event, "turn.end"))
        show_turn_end(view, event);
}

static const char *spinner(void)
{
    static const char *const frames[] = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};

    return frames[clock_steady_ms() / SPINNER_FRAME_MS % ARRAY_COUNT(frames)];
}

size_t view_compose(struct view *view, const struct view_status *status, struct buffer *into)
{
    const struct transcript *transcript = &view->transcript;
    scoped_buffer typed = {0};
    scoped_buffer preview = {0};
    const size_t before_cursor = editor_text(status->editor, &typed);

    view->transcript.columns = terminal_size(STDOUT_FILENO).ws_col;
    prose_preview(&view->prose, transcript, &preview);
    if (preview.length > 0)
        buffer_printf(into, "%s%s", view->last_block == BLOCK_PROSE ? "" : "\n", preview.data);
    if (transcript->calls.count > 0 && (view->last_block != BLOCK_EVENTS || preview.length > 0))
        buffer_add(into, "\n");
    transcript_running(transcript, spinner(), RUNNING_ROWS_MAX, into);
    buffer_add(into, "\n");
    if (status->busy)
        transcript_put(transcript, into, STYLE_ACCENT, "%s ", spinner());
    transcript_put(transcript, into, STYLE_DIM, "%s", status->text);
    buffer_add(into, "\n");
    transcript_put(transcript, into, STYLE_ACCENT, "> ");
    put_typed(view, buffer_text(&typed), before_cursor, STYLE_PLAIN, into);

    const size_t cursor = into->length;

    put_typed(view, buffer_text(&typed) + before_cursor, typed.length - before_cursor, STYLE_PLAIN, into);
    return cursor;
}

void view_close(struct view *view)
{
    scoped_buffer lines = {0};

    prose_end(&view->prose, &view->transcript, &lines);
    print(view, BLOCK_PROSE, &lines);
    console_close(view->console);
    transcript_free(&view->transcript);
}
