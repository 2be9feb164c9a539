/* cli/audit/report/report.h: what the HTML report shows, gathered from the logs. */
#pragma once

#include "cli/audit/report/story.h"
#include "common/buffer.h"

enum {
    REPORT_ROWS_MAX = 10000, /* Of asks and of hosts: more would be no page for a person. */
    TIMELINE_BARS = 128,
};

struct bar {
    int64_t allowed, denied, calls;
};

/* Bars of equal length from `start_ms`. They double in length whenever a record falls outside them. */
struct timeline {
    int64_t start_ms, bar_ms; /* bar_ms is 0 while it is empty. */
    struct bar bars[TIMELINE_BARS];
};

struct bar *timeline_bar(struct timeline *timeline, int64_t wall_ms);

struct report {
    struct tally tally;
    struct timeline timeline;
    struct story story; /* Of the log that is being read. */
    struct session_row *sessions;
    size_t session_count, verified, signed_count;
    struct ask_story **asks; /* A ring of the newest closed ones. */
    size_t asks_seen;
    const struct audit_query *query;
};

void report_render(struct report *report, struct buffer *page);
