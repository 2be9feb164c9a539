/* cli/audit/read/query.h: going through the records of one session or of all, and verifying each log on the
 * way.
 *
 * Distrusts: every record; texts in them come from sandboxes, repositories and models.
 */
#pragma once

#include "cli/audit/check/chain.h"
#include "cli/audit/read/filter.h"
#include "common/flags.h"

struct audit_query {
    char *name; /* The session as typed, or NULL. */
    bool last, follow;
    char *folder;        /* --dir, as a real path. */
    const char *signers; /* --signers */
    const char *head;    /* A hash to look for. */
    struct audit_filter filter;

    struct catalogue catalogue;
    const char *session; /* NULL for all. */
    size_t broken, missing;
    bool damaged; /* A record could not be read. The user has been told. */
};

/* Reads [SESSION], --last, --dir, --signers, the filters unless `unfiltered`, and the command's own flags.
 * Then recovers the logs that a crash left open. Returns 0, or the exit status after telling the user. */
int audit_query_parse(const char *help, const struct flag *own, bool unfiltered, int argc, char **argv,
                      struct audit_query *ret);
void audit_query_free(struct audit_query *query);
#define scoped_query SCOPED(audit_query_free) struct audit_query

/* Borrowed for the length of the visit. */
struct audit_entry {
    const char *line;
    const cJSON *record;
    const char *event;
    const char *session;
    const struct chain_report *verdict; /* With `checks_first`. */
    const cJSON *session_start;         /* With `with_context`; NULL if there is none. */
    const char *command;                /* With `with_context`: that of the record's call, or NULL. */
    bool matches;                       /* False only for what `also` adds. */
};

/* Each function may be NULL. */
struct audit_visitor {
    void (*on_entry)(void *context, const struct audit_entry *entry);
    /* After a log's entries. With `follow`, only once, and only for a log that fails. */
    void (*on_log)(void *context, const struct log_file *log, const struct chain_report *verdict);
    void (*on_caught_up)(void *context); /* After the first pass, and each later one that found something. */
    const char *const *also;             /* Events that it gets whatever the filter. Ends in NULL. */
    bool with_context;
    bool redacts;      /* Logs of earlier releases have secrets. The `line` keeps them. */
    bool checks_first; /* Each log is read twice, so that its entries can have the verdict. */
    void *context;
};

/* Returns the exit status, which is 1 if a log is broken or missing. With `follow`, it returns when the one
 * session has ended or nobody reads stdout.
 */
int audit_query_run(struct audit_query *query, const struct audit_visitor *visitor);
