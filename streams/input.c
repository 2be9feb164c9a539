#include "streams/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/write_queue.h"
#include "streams/relay.h"
#include "streams/terminal.h"

enum {
    LOAN_MAX = 4096,
    PIPE_SIZE = 64 * 1024,
};

struct input {
    uv_loop_t *loop;
    int inner;           /* -1 once the relay has it. */
    struct relay *relay; /* NULL during a loan. */
    struct watch *watch; /* For something to lend, then for the command to take it. */
    size_t lent;         /* Bytes that are in both pipes. */
    int peek_end;        /* For a file: a reading end of the command's pipe, to see what stayed in it. */
    off_t start;
};

static size_t bytes_in(int pipe)
{
    int count = 0;

    return ioctl(pipe, FIONREAD, &count) == 0 ? (size_t)count : 0;
}

static bool may_read_terminal(UNUSED void *context)
{
    return terminal_offers_lines(STDIN_FILENO);
}

static void start_relay(struct input *input)
{
    watch_close(TAKE(input->watch));
    input->relay = relay_open(
        input->loop, &(struct relay_spec){.from = STDIN_FILENO,
                                          .to = input->inner,
                                          .may_read = isatty(STDIN_FILENO) ? may_read_terminal : NULL});
    fd_drop(&input->inner);
}

/* Takes the lent bytes out of our own pipe, but for the last `unread` of them. */
static void end_loan(struct input *input, size_t unread)
{
    char taken[LOAN_MAX];
    const size_t waiting = bytes_in(STDIN_FILENO);
    const size_t length = MIN(input->lent - MIN(unread, input->lent), waiting);

    input->lent = 0;
    while (length > 0 && read(STDIN_FILENO, taken, length) < 0 && errno == EINTR)
        continue;
}

static void on_loan_taken(void *context, UNUSED int events)
{
    struct input *input = context;

    if (poll(&(struct pollfd){.fd = input->inner}, 1, 0) > 0) { /* The command has closed its end. */
        watch_close(TAKE(input->watch));
        return;
    }
    end_loan(input, 0);
    fcntl(input->inner, F_SETPIPE_SZ, PIPE_SIZE);
    start_relay(input);
}

/* A pipe of one page is full after any write, so it becomes writable just when the command has emptied it. */
static void on_first_bytes(void *context, UNUSED int events)
{
    struct input *input = context;

    fcntl(input->inner, F_SETPIPE_SZ, LOAN_MAX);

    const ssize_t lent = tee(STDIN_FILENO, input->inner, LOAN_MAX, SPLICE_F_NONBLOCK);

    input->lent = lent > 0 ? (size_t)lent : 0;
    watch_close(input->watch);
    input->watch = watch_new(input->loop, input->inner, UV_WRITABLE, on_loan_taken, input);
}

static void remember_place(struct input *input)
{
    scoped_text pipe = text_format("/proc/self/fd/%d", input->inner);

    input->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    input->peek_end = open(pipe, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static void wind_back(const struct input *input)
{
    const off_t unread = (off_t)(relay_unwritten(input->relay) + bytes_in(input->peek_end));
    const off_t place = lseek(STDIN_FILENO, 0, SEEK_CUR) - unread;

    /* The command can put bytes of its own into its pipe. */
    lseek(STDIN_FILENO, place > input->start ? place : input->start, SEEK_SET);
}

struct input *input_open(uv_loop_t *loop, int inner)
{
    struct input *input = NEW(struct input);
    struct stat status = {0};

    *input = (struct input){.loop = loop, .inner = inner, .peek_end = -1};
    fstat(STDIN_FILENO, &status);
    if (S_ISREG(status.st_mode))
        remember_place(input);
    if (S_ISFIFO(status.st_mode))
        input->watch = watch_shared(loop, STDIN_FILENO, UV_READABLE, on_first_bytes, input);
    if (!input->watch)
        start_relay(input);
    return input;
}

void input_pause(struct input *input, bool paused)
{
    if (input)
        relay_pause(input->relay, paused);
}

void input_close(struct input *input)
{
    if (!input)
        return;
    if (input->lent > 0)
        end_loan(input, bytes_in(input->inner));
    if (input->peek_end >= 0)
        wind_back(input);
    watch_close(input->watch);
    relay_close(input->relay);
    fd_drop(&input->inner);
    fd_drop(&input->peek_end);
    free(input);
}
