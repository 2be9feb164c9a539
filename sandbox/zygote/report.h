/* sandbox/zygote/report.h: the "ended" message. A call's init sends it, or the zygote if that was killed. */
#pragma once

#include "common/activity.h"
#include "common/json.h"

struct ending {
    int status;
    unsigned limits_hit; /* Bits of enum sandbox_limit. */
    unsigned left_behind;
    bool has_broker;
    struct strings notes; /* Sentences for whoever wanted the call. report_end adds its own, and frees all. */
};

void report_end(int supervisor, struct ending *ending, struct activity *activity);
