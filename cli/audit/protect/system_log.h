/* cli/audit/protect/system_log.h: sending records to the system log. Unlike syslog(3), it reports a failure.
 */
#pragma once

#include <stddef.h>

#include "common/error.h"

/* Returns a socket. */
int system_log_open(struct error *err);
/* Sends one record as one message, or a long one in numbered parts. While the daemon is away it tries again
 * for some seconds, and replaces *socket. */
int system_log_send(int *socket, const char *line, size_t length, struct error *err);
