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

/* The last one to have started, in any workspace, or NULL. The caller owns it. */
char *log_newest_session(void);
/* Adds, in order, the sessions in `workspace` that started after `mark`, which that gave. */
void log_find_sessions(const char *workspace, const char *mark, struct strings *into);
int log_summarise(const char *session, struct log_summary *into, struct error *err);
/* Has the log closed first, if its supervisor was killed. */
int log_copy(const char *session, const char *folder, struct error *err);
