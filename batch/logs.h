/* batch/logs.h: the audit log of a session that a task has just had.
 *
 * The session stays in the user's own trail, and the results get a copy.
 */
#pragma once

#include "common/json.h"

struct log_summary {
    bool has_changes, has_quarantined, timed_out;
    struct strings refused; /* The first few hosts. */
};

/* The first session in `workspace` whose id sorts after `mark`; NULL if none started. The caller owns it. */
char *log_find_session(const char *workspace, const char *mark);
int log_summarise(const char *session, struct log_summary *into, struct error *err);
/* Has the log closed first, if its supervisor was killed. */
int log_copy(const char *session, const char *folder, struct error *err);
