/* supervisor/base/recorder.h: the session's audit records, and its sentences for the user.
 *
 * Promises:  a record is in the log before its call returns, and on disk within a second. Nothing here waits
 *            for the disk or for a reader of stderr.
 */
#pragma once

#include "supervisor/base/owner.h"

/* Hears each record once it is written, and takes over the notices. It must not call back into the session.
 */
struct recorder_listener {
    void (*on_record)(void *context, const cJSON *record);
    void (*on_notice)(void *context, const char *text);
    void *context;
};

/* A process has one session, so it has one recorder. */
void recorder_name_session(const char *session);
int recorder_open(struct error *err);
int recorder_protect(const char *signing_key, bool syslog, struct error *err); /* As audit_log_protect. */
const char *recorder_session(void);
void recorder_listen(const struct recorder_listener *listener); /* NULL removes it. */
/* A log that is not `complete` is left for audit_recover to close. */
void recorder_close(bool complete);

/* Takes `fields`, and adds those that name the owner. `environment` and `call` may be NULL. After a failure
 * the user is told, and whatever was being decided must be denied. */
int record_event(const char *event, const struct environment *environment, const struct call *call,
                 cJSON *fields);
void record_set_owner(cJSON *fields, const struct environment *environment, const struct call *call);
/* Puts a sync in the disk's queue. If that fails, records fail until a later sync succeeds. */
void record_sync(void);
bool record_sync_failed(void);

PRINTF_LIKE(1, 2) void notice(const char *format, ...);
/* Waits until stderr has taken the notices, unless it takes nothing for patience_ms (negative: no bound). */
void notices_flush(int patience_ms);

/* Queues store_write, and takes `content`. After a failure the user is told `consequence`, and the file is
 * removed, because an older one could bring back what has been taken away. */
void disk_store(const char *path, cJSON *content, const char *consequence);

/* Takes the file, and copies it to `path` for the next start. If that fails, only time is lost. */
void disk_keep(const char *path, int file);
