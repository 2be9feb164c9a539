/* workspace/write/report.h: what the supervisor is told of a finished journal, for the audit log and the
 * user. */
#pragma once

#include "workspace/write/writer.h"

/* Sends `file.changes`, and `file.quarantine` for each path that the journal put there. Returns how many it
 * put. */
size_t report_journal(struct writer *writer, const char *journal);
/* Names the hidden files that a command tried to change. */
void report_hidden(const struct writer *writer);
