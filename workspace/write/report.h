/* workspace/write/report.h: reporting a finished journal, for the audit log and the user. */
#pragma once

#include "workspace/write/writer.h"

/* Sends `file.changes`, and `file.quarantine` for each path that was quarantined. Returns how many were. */
size_t report_journal(struct writer *writer, const char *journal);
/* Names the hidden files that a command tried to change. */
void report_hidden(const struct writer *writer);
