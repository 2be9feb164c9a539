/* cli/recover.h: closing the logs that a crash left open. */
#pragma once

/* Repairs the logs of sessions whose supervisor was killed: cuts a torn last record, closes open asks as
 * `lost`, and writes `session.recover`. Looks only at STATE/live. */
void audit_recover(void);
