/* cli/audit/read/query.h: going through the records of one session or of all, in constant memory.
 *
 * Distrusts: every record; texts in them come from sandboxes, repositories and models.
 */
#pragma once

#include "cli/audit/read/filter.h"
#include "common/flags.h"

struct audit_query {
    char *session; /* NULL for all. */
    struct audit_filter filter;
    bool follow;
    bool damaged; /* A log or a record could not be read. The user has been told. */
};

/* Reads [SESSION], --last, the filters unless `unfiltered`, and the command's own flags. Then recovers the
 * logs that a crash left open. Returns 0, or the exit status after telling the user. */
int audit_query_parse(const char *help, const struct flag *own, bool unfiltered, int argc, char **argv,
                      struct audit_query *ret);
void audit_query_free(struct audit_query *query);
#define scoped_query SCOPED(audit_query_free) struct audit_query

int audit_query_sessions(const struct audit_query *query, struct strings *ret, struct error *err);

/* Borrowed for the length of the visit. */
struct audit_entry {
    const char *line;
    const cJSON *record;
    const char *event;
    const char *session;
    const cJSON *session_start; /* With `with_context`; NULL if there is none. */
    const char *command;        /* With `with_context`: that of the record's call, or NULL. */
    bool matches;               /* False only for what `with_all_asks` adds. */
};

struct audit_visitor {
    void (*on_entry)(void *context, const struct audit_entry *entry);
    void (*on_caught_up)(
        void *context); /* After the first pass, and after each later one that found something. */
    bool with_context, with_all_asks;
    void *context;
};

/* Returns the exit status. With `follow`, it returns when the one session has ended or nobody reads stdout.
 */
int audit_query_run(struct audit_query *query, const struct audit_visitor *visitor);
