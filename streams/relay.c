#include "streams/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/work.h"
#include "common/write_queue.h"

enum {
    CHUNK = 64 * 1024,
    ASK_AGAIN_MS = 100,
};

struct relay {
    struct relay_spec spec;
    struct watch *readable, *writable; /* NULL for a file, which is always both. */
    struct timer *ask_again;
    bool paused, refused, ended, is_copying, is_closed;
    int failure;
    char *bytes;
    size_t sent, length;
};

static void wait_for_next(struct relay *relay)
{
    const bool writing = !relay->paused && relay->sent < relay->length;
    const bool reading = !relay->paused && !writing && !relay->refused;

    if (relay->readable)
        watch_set(relay->readable, reading ? UV_READABLE : 0);
    if (relay->writable)
        watch_set(relay->writable, writing || (reading && !relay->readable) ? UV_WRITABLE : 0);
}

size_t relay_unwritten(const struct relay *relay)
{
    return relay ? relay->length - relay->sent : 0;
}

static void release(struct relay *relay)
{
    relay->ended = true;
    watch_close(TAKE(relay->readable));
    watch_close(TAKE(relay->writable));
    timer_close(TAKE(relay->ask_again));
    fd_drop(&relay->spec.from);
    fd_drop(&relay->spec.to);
}

static bool fill(struct relay *relay)
{
    relay->refused = relay->spec.may_read && !relay->spec.may_read(relay->spec.context);
    if (relay->refused) {
        timer_start(relay->ask_again, ASK_AGAIN_MS);
        return true;
    }
    if (!relay->bytes)
        relay->bytes = must_have(malloc(CHUNK));

    const ssize_t got = read(relay->spec.from, relay->bytes, CHUNK);

    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    relay->sent = 0;
    relay->length =
        relay->spec.filter ? relay->spec.filter(relay->spec.context, relay->bytes, (size_t)got) : (size_t)got;
    return true;
}

static bool flush(struct relay *relay)
{
    while (relay->sent < relay->length) {
        const ssize_t written =
            fd_write_now(relay->spec.to, relay->bytes + relay->sent, relay->length - relay->sent);

        if (written == -EAGAIN || written == -EINTR)
            break;
        if (written < 0 && written != -EPIPE && written != -EIO && written != -ECONNRESET)
            relay->failure = (int)-written;
        if (written < 0)
            return false;
        relay->sent += (size_t)written;
    }
    return true;
}

static void on_ready(void *context, UNUSED int events)
{
    struct relay *relay = context;

    if ((relay->sent < relay->length || fill(relay)) && flush(relay)) {
        wait_for_next(relay);
        return;
    }
    release(relay);
    if (relay->spec.on_end)
        relay->spec.on_end(relay->spec.context, relay->failure);
}

static void on_ask_again(void *context)
{
    struct relay *relay = context;

    relay->refused = false;
    wait_for_next(relay);
}

/* A disk can keep a writer waiting, and gives no sign when it won't. So a thread does all of the copying. */
static void copy_to_file(void *context)
{
    struct relay *relay = context;
    char *bytes = must_have(malloc(CHUNK));

    relay->failure = 0;
    fcntl(relay->spec.from, F_SETFL, 0);
    for (ssize_t got;
         !relay->failure && (got = TEMP_FAILURE_RETRY(read(relay->spec.from, bytes, CHUNK))) > 0;)
        relay->failure = -fd_write_all(relay->spec.to, bytes, (size_t)got);
    free(bytes);
}

static void on_copied(void *context)
{
    struct relay *relay = context;

    relay->is_copying = false;
    release(relay);
    if (relay->is_closed)
        free(relay);
    else if (relay->spec.on_end)
        relay->spec.on_end(relay->spec.context, relay->failure);
}

static bool is_of_type(int fd, mode_t type)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

struct relay *relay_open(uv_loop_t *loop, const struct relay_spec *spec)
{
    struct relay *relay = NEW(struct relay);

    relay->spec = *spec;
    relay->spec.from = fcntl(spec->from, F_DUPFD_CLOEXEC, 0);
    relay->spec.to = shared_copy_for_writing(spec->to);
    relay->is_copying = is_of_type(relay->spec.to, S_IFREG) && is_of_type(relay->spec.from, S_IFIFO);
    if (relay->is_copying) {
        relay->failure = EAGAIN; /* Unless a thread can be had. */
        work_start(copy_to_file, on_copied, relay);
        return relay;
    }
    relay->readable = watch_shared(loop, relay->spec.from, 0, on_ready, relay);
    relay->writable = watch_shared(loop, relay->spec.to, 0, on_ready, relay);
    relay->ask_again = timer_new(loop, on_ask_again, relay);
    if (relay->spec.from < 0 || relay->spec.to < 0)
        release(relay);
    wait_for_next(relay);
    return relay;
}

void relay_pause(struct relay *relay, bool paused)
{
    if (relay) {
        relay->paused = paused;
        wait_for_next(relay);
    }
}

bool relay_has_ended(const struct relay *relay)
{
    return !relay || relay->ended;
}

void relay_close(struct relay *relay)
{
    if (relay)
        relay->is_closed = true;
    if (!relay || relay->is_copying)
        return;
    release(relay);
    free(relay->bytes);
    free(relay);
}
