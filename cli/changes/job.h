/* cli/changes/job.h: running a review in postern-workspace, and putting what it did on record. */
#pragma once

#include <stdbool.h>

#include "common/json.h"

struct job_outcome {
    int status;
    bool acted; /* Some job had something to act on. */
};

void review_run(const cJSON *request, struct job_outcome *outcome);
/* Runs a copy of `fields` once for each workspace of the session. */
void review_run_for_session(const char *type, const char *session, const cJSON *fields,
                            struct job_outcome *outcome);
