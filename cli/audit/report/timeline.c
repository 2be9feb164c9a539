#include <string.h>

#include "cli/audit/report/report.h"

/* The old bars become the first half of the new ones, or the second. */
static void widen(struct timeline *timeline, bool backwards)
{
    struct bar wider[TIMELINE_BARS] = {0};

    for (size_t i = 0; i < TIMELINE_BARS; i++) {
        struct bar *bar = &wider[i / 2 + (backwards ? TIMELINE_BARS / 2 : 0)];

        bar->allowed += timeline->bars[i].allowed;
        bar->denied += timeline->bars[i].denied;
        bar->calls += timeline->bars[i].calls;
    }
    memcpy(timeline->bars, wider, sizeof wider);
    if (backwards)
        timeline->start_ms -= TIMELINE_BARS * timeline->bar_ms;
    timeline->bar_ms *= 2;
}

struct bar *timeline_bar(struct timeline *timeline, int64_t wall_ms)
{
    if (timeline->bar_ms == 0) {
        timeline->start_ms = wall_ms;
        timeline->bar_ms = 10;
    }
    while (wall_ms < timeline->start_ms || wall_ms >= timeline->start_ms + TIMELINE_BARS * timeline->bar_ms)
        widen(timeline, wall_ms < timeline->start_ms);
    return &timeline->bars[(wall_ms - timeline->start_ms) / timeline->bar_ms];
}
