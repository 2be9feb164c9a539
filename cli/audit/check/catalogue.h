/* cli/audit/check/catalogue.h: which logs there are, and which there should be: the user's own, or those that
 * were collected in a folder.
 *
 * Distrusts: every name and byte.
 */
#pragma once

#include <sys/types.h>

#include "common/digest.h"
#include "common/json.h"
#include "common/map.h"

/* A record's hash, as something outside its log has it. */
struct pin {
    int64_t seq;
    char hash[DIGEST_SIZE];
    char *source; /* Such as "session X". */
};

struct log_file {
    char *session;
    char *path;        /* NULL for one that is missing. */
    char *absence;     /* Why it is missing. */
    char *place;       /* Where it lies below the folder; NULL for one of the user's own. */
    char *outcome;     /* Of its task, as a batch's result has it. */
    bool is_task;      /* It belongs to a batch, and `place` is the task's name. */
    bool is_copy;      /* Another file has at least as much of the same session. */
    bool begins_chain; /* What came before it is not known, although something did. */
    bool is_prune;
    off_t size;
    cJSON *previous; /* As in state/audit_chain.h. */
    struct pin *pins;
    size_t pin_count;
};

/* A zeroed one is empty. */
struct catalogue {
    struct log_file **logs; /* Oldest first, with copies before what they copy. */
    size_t count;
    struct map by_session; /* Without the copies. */
    cJSON *newest;         /* An array of what each audit.last holds. */
    struct map pruned;     /* The sessions that `audit prune` has accounted for. Only its keys count. */
};

/* With NULL, the user's own. */
int catalogue_open(struct catalogue *catalogue, const char *folder, struct error *err);
/* Adds the user's sessions that have begun since. */
int catalogue_refresh(struct catalogue *catalogue, struct error *err);
/* The session that a user named by its id, a start of that, its task, or with NULL the newest. */
int catalogue_find(const struct catalogue *catalogue, const char *name, const char **ret, struct error *err);
void catalogue_free(struct catalogue *catalogue);

/* The file beside the log with another ending, such as ".head". The caller owns it. */
char *log_file_beside(const struct log_file *log, const char *ending);
/* The session, and where it was found. The caller owns it. */
char *log_file_name(const struct log_file *log);
void log_file_pin(struct log_file *log, int64_t seq, const char *hash, const char *source);

/* ---- For this folder's own files */

/* Takes `path`, and reads its first record. With a NULL session, that record names it. */
struct log_file *catalogue_add(struct catalogue *catalogue, const char *session, char *path);
void catalogue_add_newest(struct catalogue *catalogue, const char *folder);
int catalogue_add_collected(struct catalogue *catalogue, const char *folder, struct error *err);
/* Follows the chain of sessions: pins what each log names, and adds what is missing. */
void catalogue_link(struct catalogue *catalogue);
