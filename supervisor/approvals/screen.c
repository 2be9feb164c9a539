#include "supervisor/approvals/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/flags.h"

enum {
    COLUMNS_MIN = 24,
    CONTINUATION_INDENT = 12,
};

static const char plain_state[] = "\x18\x1b\\"  /* End an unfinished sequence or string. */
                                  "\x1b[?2026l" /* Show what is drawn. */
                                  "\x1b"
                                  "7\x1b[?69l\x1b[r\x1b"
                                  "8"                 /* Scroll the whole screen. */
                                  "\x1b[0m\x1b(B\x0f" /* Plain colours and letters. */
                                  "\x1b[4l\x1b[?25h"  /* Overwrite, with a cursor. */
                                  "\r\n\x1b[J";

int screen_open(struct screen *screen, struct error *err)
{
    scoped_fd fd = open("/dev/tty", O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return error_set(err, errno, "open the terminal");

    const pid_t foreground = tcgetpgrp(fd);

    if (foreground < 0)
        return error_set(err, errno, "use the terminal");
    if (foreground != getpgrp()) /* Touching it would stop the supervisor, and every deadline with it. */
        return error_say(err, EBUSY, "Postern is in the background");
    *screen = (struct screen){.colour = wants_colour(fd)};
    screen->fd = fd_take(&fd);
    return 0;
}

void screen_take(struct screen *screen, watch_handler *on_ready, void *context)
{
    tcgetattr(screen->fd, &screen->before);

    struct termios raw = screen->before;

    cfmakeraw(&raw);
    raw.c_oflag = screen->before.c_oflag; /* Postern's own messages may still be printed. */
    tcsetattr(screen->fd, TCSANOW, &raw);
    screen->watch = watch_new(uv_default_loop(), screen->fd, UV_READABLE, on_ready, context);
    buffer_add(&screen->unsent, plain_state);
    screen_flush(screen);
}

void screen_flush(struct screen *screen)
{
    const ssize_t sent =
        screen->unsent.length ? write(screen->fd, screen->unsent.data, screen->unsent.length) : 0;

    if (sent > 0 || (sent < 0 && errno != EAGAIN))
        buffer_consume(&screen->unsent, sent > 0 ? (size_t)sent : screen->unsent.length);
    watch_set(screen->watch, screen->unsent.length ? UV_READABLE | UV_WRITABLE : UV_READABLE);
}

void screen_close(struct screen *screen)
{
    if (screen->watch)
        screen_flush(screen);
    if (screen->watch && tcgetpgrp(screen->fd) == getpgrp())
        tcsetattr(screen->fd, TCSANOW, &screen->before);
    watch_close(TAKE(screen->watch));
    fd_drop(&screen->fd);
    buffer_free(&screen->unsent);
}

struct screen_size screen_size(const struct screen *screen)
{
    struct winsize size;

    if (ioctl(screen->fd, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 || size.ws_col < COLUMNS_MIN)
        return (struct screen_size){24, 80};
    return (struct screen_size){size.ws_row, size.ws_col};
}

/* How many bytes of the line fit. Anything but ASCII may be two cells wide. */
static size_t fitting_length(const char *line, size_t length, size_t cells)
{
    size_t end = 0;

    while (end < length) {
        const size_t size = utf8_decode(line + end, length - end, NULL), width = size > 1 ? 2 : 1;

        if (width > cells)
            break;
        cells -= width;
        end += size ? size : 1;
    }
    return end;
}

void screen_wrap(const struct screen *screen, const char *text, struct strings *rows)
{
    const size_t columns = screen_size(screen).columns - 1;

    while (*text) {
        const char *end = strchrnul(text, '\n');

        for (size_t indent = 0; text < end; indent = CONTINUATION_INDENT) {
            const size_t length = fitting_length(text, (size_t)(end - text), columns - indent);

            strings_add_owned(rows, text_format("%*s%.*s", (int)indent, "", (int)length, text));
            text += length;
        }
        text += *text == '\n';
    }
}

void screen_row(struct screen *screen, const char *row, bool bold)
{
    bold = bold && screen->colour;
    buffer_printf(&screen->unsent, "\r\x1b[K%s%s%s\r\n", bold ? "\x1b[1;33m" : "", row,
                  bold ? "\x1b[0m" : "");
    screen->rows_drawn++;
}

void screen_last_row(struct screen *screen, const char *row)
{
    const size_t length = fitting_length(row, strlen(row), screen_size(screen).columns - 1);

    buffer_printf(&screen->unsent, "\r\x1b[K%.*s", (int)length, row);
    screen_flush(screen);
}

void screen_erase(struct screen *screen)
{
    if (screen->rows_drawn > 0)
        buffer_printf(&screen->unsent, "\x1b[%zuA", screen->rows_drawn);
    buffer_add(&screen->unsent, "\r\x1b[J");
    screen->rows_drawn = 0;
}

void screen_keep(struct screen *screen)
{
    screen->rows_drawn = 0;
    screen_flush(screen);
}
