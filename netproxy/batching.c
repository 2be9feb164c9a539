#include "netproxy/batching.h"

#include <sched.h>
#include <stdbool.h>
#include <sys/socket.h>

enum {
    BEGINS_AFTER_BYTES = 16 * 1024 * 1024,
    BATCH_BYTES = 512 * 1024,
    PAUSE_MS = 2, /* Also the longest that the last, short batch waits. */
};

static unsigned batching_total;

static void wake_at(int fd, int bytes)
{
    setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

/* A policy that the user chose stays. Always waiting one's turn would slow requests on a busy machine. */
static void wait_turn(bool waits)
{
    static bool changed;

    if (waits ? sched_getscheduler(0) == SCHED_OTHER : changed)
        sched_setscheduler(0, (changed = waits) ? SCHED_BATCH : SCHED_OTHER, &(struct sched_param){0});
}

static void on_pause(void *context)
{
    batching_end(context);
}

void batching_count(struct batching *batching, uv_loop_t *loop, int fd, size_t bytes)
{
    const uint64_t now = uv_now(loop);

    batching->bytes = bytes + (now - batching->last_ms <= PAUSE_MS ? batching->bytes : 0);
    batching->last_ms = now;
    if (!batching->pause && batching->bytes >= BEGINS_AFTER_BYTES) {
        batching->fd = fd;
        batching->pause = timer_new(loop, on_pause, batching);
        wake_at(fd, BATCH_BYTES);
        if (++batching_total == 1)
            wait_turn(true);
    }
    if (batching->pause)
        timer_start(batching->pause, PAUSE_MS);
}

void batching_end(struct batching *batching)
{
    if (batching->pause) {
        timer_close(batching->pause);
        wake_at(batching->fd, 1);
        if (--batching_total == 0)
            wait_turn(false);
    }
    *batching = (struct batching){0};
}
