#include "supervisor/base/time_limit.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/loop.h"
#include "common/memory.h"

static void run_unless_paused(struct time_limit *limit)
{
    limit->running_since = clock_steady_ms();
    if (limit->timer && limit->pauses == 0)
        timer_start(limit->timer, limit->left_ms);
}

void time_limit_start(struct time_limit *limit, uint64_t ms, void (*on_time)(void *context), void *context)
{
    limit->timer = timer_new(uv_default_loop(), on_time, context);
    limit->left_ms = ms;
    run_unless_paused(limit);
}

void time_limit_pause(struct time_limit *limit)
{
    if (limit->pauses++ == 0 && limit->timer) {
        limit->left_ms -= MIN(clock_steady_ms() - limit->running_since, limit->left_ms);
        timer_stop(limit->timer);
    }
}

void time_limit_resume(struct time_limit *limit)
{
    limit->pauses--;
    run_unless_paused(limit);
}

void time_limit_stop(struct time_limit *limit)
{
    timer_close(TAKE(limit->timer));
}
