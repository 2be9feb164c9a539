/* cli/audit/report/story.h: what one session did, gathered from its records and then told as one row of the
 * page. */
#pragma once

#include "cli/audit/read/tally.h"

/* Rows of markup, of which only the first are kept. */
struct rows {
    struct buffer html;
    size_t count;
};

struct story {
    size_t rows_max; /* For each table. Set it, and zero the rest. */

    cJSON *start;
    char *task, *first_command, *model;
    struct tally tally;
    cJSON **calls; /* Each call.start, with the fields of its later records. */
    size_t call_count;
    struct map open_calls; /* Points into `calls`. */
    struct map files;      /* How each path last changed: a constant text. */
    struct rows tasks, asks, quarantined, identities, events;
    size_t files_left_out;
    int64_t refusals, marked, approved, limits, policy_changes;
};

/* An audit_visitor's `also`, beside the tally's. */
#define STORY_NEEDS "session.start", "turn.start"
void story_add(struct story *story, const struct audit_entry *entry);
void story_free(struct story *story);

struct session_row {
    char *html;
    unsigned weight; /* How unusual it is. */
    size_t position;
};

enum {
    WEIGHT_UNUSUAL = 10
};

struct session_row story_tell(const struct story *story, const struct log_file *log,
                              const struct chain_report *verdict);
