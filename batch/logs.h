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

/* Gives the session that the next one will follow, in any workspace, or NULL. The caller owns it. */
int log_mark(char **ret, struct error *err);
/* Adds, in order, the sessions in `workspace` that started after `mark`. Fails if it might miss one. */
int log_find_sessions(const char *workspace, const char *mark, struct strings *into, struct error *err);
int log_summarise(const char *session, struct log_summary *into, struct error *err);
/* Has the log closed first, if its supervisor was killed. */
int log_copy(const char *session, const char *folder, struct error *err);
