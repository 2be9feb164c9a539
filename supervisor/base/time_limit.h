/* supervisor/base/time_limit.h: a timer that can be paused, by several parties at once. */
#pragma once

#include <stdint.h>

struct timer;

/* A zeroed one never fires. */
struct time_limit {
    struct timer *timer;
    uint64_t left_ms, running_since;
    unsigned pauses;
};

void time_limit_start(struct time_limit *limit, uint64_t ms, void (*on_time)(void *context), void *context);
void time_limit_pause(struct time_limit *limit);
void time_limit_resume(struct time_limit *limit);
void time_limit_stop(struct time_limit *limit);
