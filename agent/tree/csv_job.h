/* agent/tree/csv_job.h: spawn_agents_on_csv, as the parts of a struct tool_kind.
 *
 * The table and each row's outcome are in the journal, so a job goes on after a suspension or a crash, and
 * gives no row to a second worker. Both files are reached through the sandbox.
 */
#pragma once

#include "agent/turn/tool_call.h"

int csv_job_start(struct tool_call *call, struct error *err);
int csv_job_poll(struct tool_call *call, struct error *err);
void csv_job_release(struct tool_call *call);
