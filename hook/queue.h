/* hook/queue.h: a session's queue of hooks, of which a bounded number run at once. */
#pragma once

enum {
    HOOKS_REVIEWING_MAX = 16,
    HOOKS_REPORTING_MAX = 4,
    HOOK_REPORTS_QUEUED_MAX = 1024,
};

/* Serves the supervisor until it has gone. */
void hook_queue_serve(void);
