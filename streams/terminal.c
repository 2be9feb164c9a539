#include "streams/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/loop.h"
#include "common/message.h"
#include "streams/relay.h"

enum {
    LOOK_AGAIN_MS = 100,
    REDRAW_MS = 500, /* Some programs heed a new size only once it has lasted for 100 ms. */
    JUST_NOW_MS = 3000,
};

struct terminal {
    uv_loop_t *loop;
    int inner, screen, keyboard;
    struct relay *output, *input; /* There is input only while the keyboard is taken. */
    struct timer *look_again;
    struct signal_watch *resized;
    struct termios as_found;
    bool interactive, paused, input_stopped;
    uint64_t typed_ms;
};

static int screen_of(const struct stream_plan *plan)
{
    return plan->on_terminal[STDOUT_FILENO] ? STDOUT_FILENO : STDERR_FILENO;
}

/* With 2>&1, two pipes would lose the order of the lines. */
static bool outputs_are_one(void)
{
    struct stat out, err;

    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev &&
           out.st_ino == err.st_ino;
}

struct stream_plan terminal_plan(void)
{
    const bool shows_output = isatty(STDOUT_FILENO);
    struct stream_plan plan = {{shows_output && isatty(STDIN_FILENO), shows_output, isatty(STDERR_FILENO)},
                               .merge_output = !shows_output && outputs_are_one()};

    ioctl(screen_of(&plan), TIOCGWINSZ, &plan.window);
    return plan;
}

/* A terminal that is not the controlling one has no foreground to lose. */
static bool in_foreground(int fd)
{
    const pid_t group = tcgetpgrp(fd);

    return group <= 0 || group == getpgrp();
}

static bool edits_lines(int fd)
{
    struct termios mode;

    return tcgetattr(fd, &mode) < 0 || (mode.c_lflag & (ICANON | ECHO)) == (ICANON | ECHO);
}

bool terminal_offers_lines(int fd)
{
    return in_foreground(fd) && edits_lines(fd);
}

static void copy_size(struct terminal *terminal)
{
    struct winsize size, inner;

    /* A needless SIGWINCH interrupts a program's first read, which less takes for the end of its input. */
    if (ioctl(terminal->screen, TIOCGWINSZ, &size) == 0 && ioctl(terminal->inner, TIOCGWINSZ, &inner) == 0 &&
        (size.ws_row != inner.ws_row || size.ws_col != inner.ws_col))
        ioctl(terminal->inner, TIOCSWINSZ, &size);
}

static void on_resized(void *context, UNUSED int signal)
{
    copy_size(context);
}

static size_t note_typing(void *context, UNUSED char *bytes, size_t length)
{
    ((struct terminal *)context)->typed_ms = clock_steady_ms();
    return length;
}

static bool may_read_keys(void *context)
{
    return in_foreground(((struct terminal *)context)->keyboard);
}

static void take_keyboard(struct terminal *terminal)
{
    if (tcgetattr(terminal->keyboard, &terminal->as_found) < 0)
        return;

    struct termios raw = terminal->as_found;

    cfmakeraw(&raw);
    tcsetattr(terminal->keyboard, TCSANOW, &raw);
    terminal->input = relay_open(terminal->loop, &(struct relay_spec){.from = terminal->keyboard,
                                                                      .to = terminal->inner,
                                                                      .may_read = may_read_keys,
                                                                      .filter = note_typing,
                                                                      .context = terminal});
}

static void give_keyboard_back(struct terminal *terminal)
{
    if (terminal->input && in_foreground(terminal->keyboard))
        tcsetattr(terminal->keyboard, TCSANOW, &terminal->as_found);
    relay_close(TAKE(terminal->input));
}

/* Nothing announces a change of mode, or a running job's return to the foreground, so this looks. */
static void follow_command(void *context)
{
    struct terminal *terminal = context;

    if (terminal->paused || terminal->input_stopped)
        return;

    const bool wanted = terminal->interactive || !edits_lines(terminal->inner);

    copy_size(terminal);
    if (!wanted)
        give_keyboard_back(terminal);
    else if (!terminal->input && in_foreground(terminal->keyboard))
        take_keyboard(terminal);
    if (!terminal->interactive || !terminal->input)
        timer_start(terminal->look_again, LOOK_AGAIN_MS);
}

/* Both terminals turn LF into CR LF, unless the user's is raw; once is enough. */
static size_t drop_doubled_returns(void *context, char *bytes, size_t length)
{
    struct terminal *terminal = context;

    if (!terminal->input && !terminal->paused && !terminal->input_stopped && !edits_lines(terminal->inner))
        follow_command(terminal);
    return terminal->input ? length : text_drop_returns(bytes, length);
}

/* Returns where the filtered output comes from. */
static int start_filter(int inner, struct error *err)
{
    scoped_fd filter =
        helper_start(&(struct helper_spec){(const char *const[]){"postern-terminal", NULL}}, NULL, err);

    scoped_json order = json_typed("filter");

    if (filter < 0 || message_send(filter, order, &inner, 1, err) < 0)
        return error_result(err);
    return fd_take(&filter);
}

/* The keyboard is read through a descriptor of its own where possible, so that a read can never block. */
static int open_keyboard(const struct stream_plan *plan)
{
    const int given = plan->on_terminal[STDIN_FILENO] ? STDIN_FILENO : screen_of(plan);
    const int own = tcgetpgrp(given) > 0 ? open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;

    return own >= 0 ? own : fcntl(given, F_DUPFD_CLOEXEC, 0);
}

struct terminal *terminal_open(uv_loop_t *loop, int inner, const struct stream_plan *plan, int *ret_failure)
{
    struct terminal *terminal = NEW(struct terminal);

    *terminal = (struct terminal){.loop = loop,
                                  .inner = inner,
                                  .screen = screen_of(plan),
                                  .keyboard = open_keyboard(plan),
                                  .interactive = plan->on_terminal[STDIN_FILENO]};
    fd_set_nonblocking(inner);
    terminal->look_again = timer_new(loop, follow_command, terminal);
    terminal->resized = signal_watch_new(loop, SIGWINCH, on_resized, terminal);

    struct error err;
    scoped_fd filtered = start_filter(inner, &err);

    if (filtered < 0) {
        *ret_failure = err.code;
        terminal->input_stopped = true;
        fd_drop(&terminal->inner); /* That hangs the command up. */
    }
    terminal->output = relay_open(loop, &(struct relay_spec){.from = filtered,
                                                             .to = terminal->screen,
                                                             .filter = drop_doubled_returns,

                                                             .context = terminal});
    follow_command(terminal);
    return terminal;
}

/* A full-screen program redraws only when its size changes, so it gets a wrong one until the next look. */
static void provoke_redraw(struct terminal *terminal)
{
    struct winsize size;

    if (edits_lines(terminal->inner) || ioctl(terminal->inner, TIOCGWINSZ, &size) < 0 || size.ws_col < 2)
        return;
    size.ws_col--;
    ioctl(terminal->inner, TIOCSWINSZ, &size);
    timer_start(terminal->look_again, REDRAW_MS);
}

void terminal_pause(struct terminal *terminal, bool paused)
{
    if (!terminal || terminal->paused == paused)
        return;
    terminal->paused = paused;
    relay_pause(terminal->output, paused);
    if (paused) {
        give_keyboard_back(terminal);
    } else {
        follow_command(terminal);
        provoke_redraw(terminal);
    }
}

bool terminal_has_keyboard(const struct terminal *terminal)
{
    return terminal && terminal->input;
}

bool terminal_was_just_typed_on(const struct terminal *terminal)
{
    return terminal_has_keyboard(terminal) && terminal->typed_ms &&
           clock_steady_ms() - terminal->typed_ms < JUST_NOW_MS;
}

bool terminal_is_drained(const struct terminal *terminal)
{
    return !terminal || relay_has_ended(terminal->output);
}

void terminal_stop_input(struct terminal *terminal)
{
    if (terminal) {
        terminal->input_stopped = true;
        give_keyboard_back(terminal);
    }
}

void terminal_close(struct terminal *terminal)
{
    if (!terminal)
        return;
    give_keyboard_back(terminal);
    relay_close(terminal->output);
    timer_close(terminal->look_again);
    signal_watch_close(terminal->resized);
    fd_drop(&terminal->keyboard);
    fd_drop(&terminal->inner);
    free(terminal);
}
