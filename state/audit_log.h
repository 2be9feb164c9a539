/* state/audit_log.h: writing a session's hash-chained audit log.
 *
 * Promises: a record that was written survives a killed process. Closing the log syncs it.
 */
#pragma once

#include "common/json.h"

#define AUDIT_FILE "audit.jsonl"
#define AUDIT_SIGNATURE_FILE "audit.sig"
/* Ends the id of a log that only records a change between sessions, such as a grant. --last passes over it.
 */
#define AUDIT_ADMIN_SUFFIX "-admin"

enum {
    AUDIT_VERSION = 1,
    AUDIT_LINE_MAX = 1024 * 1024, /* Longer texts in a record are cut to fit, and the record says so. */
};

struct audit_log;

/* Creates the session's log, or carries on its chain. Fails with -EWOULDBLOCK while another process has it.
 */
int audit_log_open(const char *session, struct audit_log **ret, struct error *err);
/* Has postern-audit copy later records to the system log, and sign the log when it is closed. Waits until it
 * has tried both. Does nothing if neither is wanted. */
int audit_log_protect(struct audit_log *log, const char *signing_key, bool syslog, struct error *err);
/* Writes v, seq, time, session, event and prev, then `fields` without their secrets. It leaves `fields`
 * empty. The caller owns *ret_record, which still has the secrets, if it asks for it. */
int audit_log_append(struct audit_log *log, const char *event, cJSON *fields, cJSON **ret_record,
                     struct error *err);
int64_t audit_log_next_seq(const struct audit_log *log);
size_t audit_log_torn_bytes(const struct audit_log *log); /* What opening it cut from an unfinished record. */
/* A log that is not `complete` is left for audit_recover to close. With `detach`, which a process may ask for
 * once, the sync is left to a child. Accepts NULL. */
void audit_log_close(struct audit_log *log, bool complete, bool detach);
