#include "frontend/terminal/console.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "common/clock.h"
#include "common/write_queue.h"

#define PASTE_MARKS_ON "\033[?2004h"
#define PASTE_MARKS_OFF "\033[?2004l"

enum {
    FRAME_MS = 10,
    TAB_COLUMNS = 8,
    CLOSE_PATIENCE_MS = 2000,
};

/* The live region, broken into rows by hand: a terminal's own wrapping can't be followed. */
struct layout {
    struct strings rows;
    size_t *widths;
    size_t cursor_row, cursor_column;
};

struct console {
    struct console_spec spec;
    struct write_queue *write_queue;
    struct watch *keys;
    struct timer *frame;
    struct signal_watch *resize;
    struct termios old_mode;
    struct buffer lines; /* Printed, and not yet drawn. */
    struct layout drawn;
    size_t first_drawn_row;
    uint64_t drawn_ms;
    bool ours, listening, frame_due;
};

struct winsize terminal_size(int fd)
{
    struct winsize size = {0};

    if (ioctl(fd, TIOCGWINSZ, &size) < 0 || size.ws_col < 4 || size.ws_row < 2)
        return (struct winsize){.ws_col = 80, .ws_row = 24};
    return size;
}

size_t console_measure(const char *text, size_t column, size_t *ret_width)
{
    uint32_t code = 0;
    const size_t length = utf8_decode(text, strnlen(text, 4), &code);
    const int width = wcwidth((wchar_t)code);

    if (*text == '\033') {
        *ret_width = 0;
        return 3 + strspn(text + 2, "0123456789;");
    }
    *ret_width = *text == '\t' ? TAB_COLUMNS - column % TAB_COLUMNS : width < 0 ? 1 : (size_t)width;
    return length > 0 ? length : 1;
}

static void end_row(struct layout *layout, struct buffer *row, size_t *width)
{
    layout->widths = array_grow(layout->widths, layout->rows.count, sizeof *layout->widths);
    layout->widths[layout->rows.count] = *width;
    strings_add(&layout->rows, buffer_text(row));
    buffer_truncate(row, 0);
    *width = 0;
}

static struct layout lay_out(const char *text, size_t cursor, size_t columns)
{
    struct layout layout = {0};
    scoped_buffer row = {0};
    size_t column = 0;

    for (size_t at = 0, length, width = 0;; at += length) {
        length = text[at] && text[at] != '\n' ? console_measure(text + at, column, &width) : (width = 0, 1);
        if (column > 0 && column + width >= columns) /* The last column stays free for the cursor. */
            end_row(&layout, &row, &column);
        if (at == cursor) {
            layout.cursor_row = layout.rows.count;
            layout.cursor_column = column;
        }
        if (text[at] == '\t')
            buffer_printf(&row, "%*s", (int)width, "");
        else if (text[at] && text[at] != '\n')
            buffer_append(&row, text + at, length);
        else
            end_row(&layout, &row, &column);
        column += width;
        if (!text[at])
            return layout;
    }
}

static void erase_live_region(struct console *console, size_t columns, struct buffer *into)
{
    struct layout *drawn = &console->drawn;
    size_t up = drawn->cursor_column / columns;

    /* A terminal that has become narrower has folded the rows. */
    for (size_t row = console->first_drawn_row; row < drawn->cursor_row; row++)
        up += drawn->widths[row] > 0 ? (drawn->widths[row] + columns - 1) / columns : 1;
    if (up > 0)
        buffer_printf(into, "\033[%zuA", up);
    /* Some terminals take an erase from the top corner for a clear, and save the screen; hence two steps. */
    if (drawn->rows.count > 0)
        buffer_add(into, "\r\033[C\033[J\r\033[K");
    strings_free(&drawn->rows);
    free(drawn->widths);
    *drawn = (struct layout){0};
    console->first_drawn_row = 0;
}

static void draw_live_region(struct console *console, struct winsize size, struct buffer *into)
{
    scoped_buffer text = {0};
    const size_t cursor = console->spec.compose(console->spec.context, &text);
    const struct layout layout = lay_out(buffer_text(&text), cursor, size.ws_col);
    const size_t room = size.ws_row - 1U; /* What scrolls off the top could never be erased. */
    const size_t first = layout.cursor_row >= room ? layout.cursor_row + 1 - room : 0;
    const size_t end = layout.rows.count < first + room ? layout.rows.count : first + room;

    for (size_t row = first; row < end; row++)
        buffer_printf(into, "%s%s", row > first ? "\n" : "", layout.rows.items[row]);
    if (end - 1 > layout.cursor_row)
        buffer_printf(into, "\033[%zuA", end - 1 - layout.cursor_row);
    buffer_printf(into, "\033[%zuG", layout.cursor_column + 1);
    console->drawn = layout;
    console->first_drawn_row = first;
}

static void draw(struct console *console, bool with_live_region)
{
    const struct winsize size = terminal_size(STDOUT_FILENO);
    scoped_buffer frame = {0};

    erase_live_region(console, size.ws_col, &frame);
    buffer_add(&frame, buffer_text(&console->lines));
    buffer_free(&console->lines);
    if (with_live_region)
        draw_live_region(console, size, &frame);
    write_queue_write(console->write_queue, buffer_text(&frame), frame.length);
}

static void on_frame(void *context)
{
    struct console *console = context;

    console->frame_due = false;
    console->drawn_ms = clock_steady_ms();
    if (console->ours && write_queue_backlog(console->write_queue) == 0) /* A slow terminal skips frames. */
        draw(console, true);
}

void console_refresh(struct console *console)
{
    const uint64_t age_ms = clock_steady_ms() - console->drawn_ms;

    if (!console->frame_due)
        timer_start(console->frame, age_ms < FRAME_MS ? FRAME_MS - age_ms : 0);
    console->frame_due = true;
}

void console_print(struct console *console, const char *lines)
{
    buffer_add(&console->lines, lines);
    console_refresh(console);
}

static void write_text(struct console *console, const char *text)
{
    write_queue_write(console->write_queue, text, strlen(text));
}

void console_clear(struct console *console)
{
    draw(console, false);
    write_text(console, "\033[H\033[2J");
    console_refresh(console);
}

static void pace_keys(struct console *console)
{
    watch_set(console->keys, console->ours && console->listening ? UV_READABLE : 0);
}

static void enter_raw_mode(struct console *console)
{
    tcgetattr(STDIN_FILENO, &console->old_mode);

    struct termios raw = console->old_mode;

    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG | IEXTEN);
    raw.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IXON);
    raw.c_oflag |= OPOST | ONLCR;
    raw.c_cc[VMIN] = 0; /* Should another reader take a key first, read returns at once. */
    raw.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

void console_own(struct console *console, bool ours)
{
    if (ours == console->ours)
        return;
    if (ours) {
        enter_raw_mode(console);
        write_queue_hold(console->write_queue, false);
        write_text(console, PASTE_MARKS_ON);
        console_refresh(console);
    } else {
        draw(console, false);
        write_text(console, PASTE_MARKS_OFF);
        write_queue_hold(console->write_queue, true);
        tcsetattr(STDIN_FILENO, TCSANOW, &console->old_mode);
    }
    console->ours = ours;
    pace_keys(console);
}

static void on_readable(void *context, UNUSED int events)
{
    struct console *console = context;
    char bytes[4096];
    const ssize_t length = read(STDIN_FILENO, bytes, sizeof bytes);

    if (length > 0) {
        console->spec.on_keys(console->spec.context, bytes, (size_t)length);
    } else if (!isatty(STDIN_FILENO) || (length < 0 && errno == EIO)) {
        console->listening = false;
        pace_keys(console);
        console->spec.on_hangup(console->spec.context);
    }
}

static void on_write_queue_news(void *context, UNUSED enum write_queue_news news)
{
    console_refresh(context);
}

static void on_resize(void *context, UNUSED int signal)
{
    console_refresh(context);
}

struct console *console_open(uv_loop_t *loop, const struct console_spec *spec)
{
    struct console *console = NEW(struct console);

    console->spec = *spec;
    console->listening = true;
    console->write_queue = write_queue_open(loop, STDOUT_FILENO, on_write_queue_news, console);
    console->keys = watch_shared(loop, STDIN_FILENO, 0, on_readable, console);
    console->frame = timer_new(loop, on_frame, console);
    console->resize = signal_watch_new(loop, SIGWINCH, on_resize, console);
    console_own(console, true);
    return console;
}

void console_close(struct console *console)
{
    console_own(console, false);
    draw(console, false);
    write_queue_close(console->write_queue, CLOSE_PATIENCE_MS);
    watch_close(console->keys);
    timer_close(console->frame);
    signal_watch_close(console->resize);
    free(console);
}
