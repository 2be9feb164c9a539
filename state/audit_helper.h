/* state/audit_helper.h: talking to postern-audit, which copies a log to the system log and signs it.
 *
 *   to it:    a line {session, offset, signing_key?, syslog}; an empty line after each record; {records,
 * head} from it:  an empty line after the first and the last of those; or, before it exits, what went wrong
 *
 * All but the first take -1 for a log without a helper.
 */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "state/audit_head.h"

/* Returns its socket, once it has tried the key and the system log. */
int audit_helper_start(const char *session, off_t offset, const char *signing_key, bool syslog,
                       struct error *err);
int audit_helper_check(int helper, struct error *err); /* Fails if it has given up. */
void audit_helper_wake(int helper);
/* Waits until the rest is copied and `head`, unless it is NULL, is signed. Tells the user of a failure. */
void audit_helper_finish(int helper, const struct audit_head *head);
