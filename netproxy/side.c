#include "netproxy/side.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    /* More than a TLS record, so that none stays half-read where the loop can't see it. */
    READ_SIZE = 32 * 1024,
    TURNS_MAX = 16, /* Reads in a row, before other connections have their turn. */
    PIPE_SIZE = 1024 * 1024,
    PIPES_MAX = 16, /* A quarter of what Linux grants one user before it shrinks all their new pipes. */
};

/* Bulk data is spliced through a pipe, which a side borrows only while bytes are in it. When all are lent
 * out, bytes are copied instead. */
static struct relay_pipe {
    int fds[2];
    bool made, lent;
} pipes[PIPES_MAX];

static bool borrow_pipe(struct side *side)
{
    for (struct relay_pipe *pipe = pipes; pipe < pipes + PIPES_MAX; pipe++) {
        if (pipe->lent)
            continue;
        if (!pipe->made) {
            if (pipe2(pipe->fds, O_NONBLOCK | O_CLOEXEC) < 0)
                return false;
            fcntl(pipe->fds[0], F_SETPIPE_SZ, PIPE_SIZE); /* A smaller one is only slower. */
        }
        pipe->made = pipe->lent = true;
        side->pipe = pipe;
        return true;
    }
    return false;
}

static bool has_spare_pipe(void)
{
    for (const struct relay_pipe *pipe = pipes; pipe < pipes + PIPES_MAX; pipe++)
        if (pipe->made && !pipe->lent)
            return true;
    return false;
}

static void return_pipe(struct side *side)
{
    struct relay_pipe *pipe = TAKE(side->pipe);

    if (!pipe)
        return;
    /* Bytes left in it must never reach another connection, and even an empty one counts against the user. */
    if (side->piped > 0 || has_spare_pipe()) {
        fd_drop(&pipe->fds[0]);
        fd_drop(&pipe->fds[1]);
        pipe->made = false;
    }
    pipe->lent = false;
    side->piped = 0;
}

/* A new watch costs libuv three system calls, so the one for each descriptor's number is kept for its next
 * socket. */
static struct slot {
    struct watch *watch;
    struct side *side;
} * slots;
static size_t slot_count;

void side_open(struct side *side, uv_loop_t *loop, int fd, void (*on_ready)(void *context), void *context)
{
    *side =
        (struct side){.fd = fd, .loop = loop, .on_ready = on_ready, .context = context, .ready = UV_WRITABLE};
}

void side_close(struct side *side)
{
    if (side->layer)
        side->layer->free(side);
    return_pipe(side);
    batching_end(&side->batching);
    if (side->is_watched)
        watch_set(slots[side->fd].watch, 0);
    fd_drop(&side->fd);
    buffer_free(&side->in);
    buffer_free(&side->out);
    free(side->meters);
    *side = (struct side){.fd = -1};
}

void side_wait(struct side *side, int event)
{
    side->ready &= ~event;
    side->wanted |= event;
}

void side_expect_input(struct side *side)
{
    side->ready |= UV_READABLE;
}

static void on_events(void *context, int events)
{
    struct side *side = slots[(intptr_t)context].side;

    side->ready |= events;
    side->on_ready(side->context);
}

static void watch_side(struct side *side)
{
    void *number = (void *)(intptr_t)side->fd; /* NOLINT(performance-no-int-to-ptr) */

    while (slot_count <= (size_t)side->fd)
        (void)ARRAY_APPEND(slots, slot_count);

    struct slot *slot = &slots[side->fd];

    slot->side = side;
    side->is_watched = true;
    if (slot->watch)
        watch_set(slot->watch, side->armed);
    else
        slot->watch = must_have(watch_new(side->loop, side->fd, side->armed, on_events, number));
}

void side_arm(struct side *side)
{
    /* An event that is no longer wanted stays armed until it fires, as it is mostly wanted again by then. */
    side->armed = side->wanted | (side->armed & ~side->ready);
    side->wanted = 0;
    side->turns = 0;
    if (side->is_watched || side->armed)
        watch_side(side);
    if (side->in.length == 0)
        buffer_free(&side->in);
    if (side->out.length == 0)
        buffer_free(&side->out);
}

/* Turns a system call's result into bytes or a negative errno, and waits where it would have blocked. */
static ssize_t outcome(struct side *side, ssize_t result, int event)
{
    if (result < 0 && errno == EAGAIN)
        side_wait(side, event);
    return result < 0 ? -errno : result;
}

static bool may_read(struct side *side)
{
    if (side->ended)
        return false;
    if ((side->layer || side->ready & UV_READABLE) && side->turns++ < TURNS_MAX)
        return true;
    side_wait(side, UV_READABLE);
    return false;
}

bool side_fill(struct side *side)
{
    static char bytes[READ_SIZE];

    if (!may_read(side))
        return false;

    const ssize_t got = side->layer ? side->layer->read(side, bytes, sizeof bytes)
                                    : outcome(side, read(side->fd, bytes, sizeof bytes), UV_READABLE);

    if (got == -EAGAIN)
        return false;
    if (got > 0)
        buffer_append(&side->in, bytes, (size_t)got);
    side->ended = got <= 0;
    side->broken |= got < 0;
    side->bulk = got == sizeof bytes;
    if (!side->bulk)
        side->ready &= ~UV_READABLE; /* Saves the read that would say so. */
    return true;
}

static size_t at_most(uint64_t limit, size_t size)
{
    return limit < size ? (size_t)limit : size;
}

static ssize_t write_once(struct side *side, size_t length)
{
    if (side->layer)
        return side->layer->write(side, side->out.data, length);
    if (!(side->ready & UV_WRITABLE)) {
        side_wait(side, UV_WRITABLE);
        return -EAGAIN;
    }
    return outcome(side,
                   side->pipe ? splice(side->pipe->fds[0], NULL, side->fd, NULL, length, SPLICE_F_NONBLOCK)
                              : write(side->fd, side->out.data, length),
                   UV_WRITABLE);
}

static ssize_t write_metered(struct side *side)
{
    size_t length = side->pipe ? side->piped : side->out.length;

    for (size_t i = 0; i < side->meter_count; i++)
        length = at_most(*side->meters[i], length);
    side->is_over_limit = length == 0;

    const ssize_t sent = length > 0 ? write_once(side, length) : -EDQUOT;

    for (size_t i = 0; i < side->meter_count && sent > 0; i++)
        *side->meters[i] -= at_most(*side->meters[i], (size_t)sent);
    return sent;
}

bool side_flush(struct side *side)
{
    while (!side->unwritable && (side->pipe || side->out.length > 0)) {
        const ssize_t sent = write_metered(side);

        if (sent == -EAGAIN)
            return false;
        if (sent <= 0)
            side->unwritable = side->broken = true;
        else if (!side->pipe)
            buffer_consume(&side->out, (size_t)sent);
        else if ((side->piped -= (size_t)sent) == 0)
            return_pipe(side);
    }
    return_pipe(side);
    buffer_truncate(&side->out, 0);
    return true;
}

bool side_finish(struct side *side)
{
    if (!side_flush(side))
        return false;
    if (side->unwritable)
        return true;
    if (side->layer && side->layer->finish(side) == -EAGAIN)
        return false;
    shutdown(side->fd, SHUT_WR);
    side->unwritable = true;
    return true;
}

/* Returns 0 for anything but progress, and leaves it to a plain read to say why. */
static size_t splice_in(struct side *from, struct side *to, uint64_t limit)
{
    if (!from->bulk || from->layer || to->layer || !may_read(from) || !borrow_pipe(to))
        return 0;

    const ssize_t got =
        splice(from->fd, NULL, to->pipe->fds[1], NULL, at_most(limit, PIPE_SIZE), SPLICE_F_NONBLOCK);

    to->piped = got > 0 ? (size_t)got : 0;
    if (got > 0)
        batching_count(&from->batching, from->loop, from->fd, to->piped);
    else
        return_pipe(to);
    return to->piped;
}

uint64_t side_pass(struct side *from, struct side *to, uint64_t limit)
{
    for (uint64_t moved = 0;;) {
        const size_t held = to->out.length < READ_SIZE ? at_most(limit - moved, from->in.length) : 0;

        if (held > 0) {
            buffer_append(&to->out, from->in.data, held);
            buffer_consume(&from->in, held);
            moved += held;
        }
        if (!side_flush(to) || to->unwritable || moved == limit)
            return moved;
        if (from->in.length > 0)
            continue;

        const size_t spliced = splice_in(from, to, limit - moved);

        moved += spliced;
        if (spliced == 0 && !side_fill(from))
            return moved;
    }
}

bool side_is_exhausted(const struct side *side)
{
    return side->ended && side->in.length == 0;
}

int side_undelivered(const struct side *side)
{
    int waiting = 0;

    return ioctl(side->fd, SIOCOUTQ, &waiting) < 0 ? 0 : waiting;
}

void side_reset_on_close(const struct side *side)
{
    setsockopt(side->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}
