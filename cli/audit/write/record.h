/* cli/audit/write/record.h: audit records from commands that open no session. They are signed and copied to
 * the system log as the system's and the user's policy say. */
#pragma once

#include "state/audit_log.h"

/* Carries on a session's log. Where signing or copying can't be had, it warns: the record matters more. */
int audit_reopen(const char *session, struct audit_log **ret, struct error *err);

/* Begins a log of its own for what has been done to a session's files, with the same warning. `fields` go
 * into its session.start. */
int audit_begin(const char *mode, const cJSON *fields, struct audit_log **ret, struct error *err);
/* Begins the log of a change that is yet to be made, and fails if it can't be signed or copied. */
int audit_begin_change(const char *mode, const char *workspace, struct audit_log **ret, struct error *err);
/* Writes session.end to either, syncs it and closes it. */
int audit_end(struct audit_log *log, int status, struct error *err);

/* Records a policy.change that the user is about to make between sessions. */
int audit_record_change(const char *change, const cJSON *fields, struct error *err);
