/* cli/layers/own_files.h: policy files that lie in the workspace, where a sandbox could write its own rules.
 */
#pragma once

#include "state/policy_job.h"

/* Sends a sandbox's writes to them to quarantine, and fills in the result's `placements`. */
void own_files_protect(const struct sources *sources, struct policy_result *result);
