/* batch/results.h: the folder of results, which many machines may share.
 *
 *   FOLDER/batch.json            the name of every task that it was ever given
 *   FOLDER/NAME/                 a task's result
 *   FOLDER/.attempts/NAME.ID/    an attempt that is running, was interrupted, or whose result was replaced
 *
 * Promises: an attempt becomes the result by one rename, so a result is whole, and the first one stays.
 * No result is removed.
 */
#pragma once

#include "common/json.h"

#define RESULT_FILE "result.json"
#define PATCH_FILE "changes.patch"
#define OUTPUT_FILE "stdout.txt"
#define ERRORS_FILE "stderr.txt"

#define OUTCOME_OK "ok"
#define OUTCOME_NOT_CLONED "not cloned"
#define OUTCOME_NOT_RUN "not run"

struct results {
    const char *folder;
    const char *run; /* Tells this run, or this Job, from earlier ones. */
    bool retries_failed;
};

/* Makes the folder, and adds the tasks to its list. */
int results_announce(const struct results *results, const cJSON *tasks, struct error *err);
/* Gives NULL if the task has none. */
int results_read(const struct results *results, const cJSON *task, cJSON **ret, struct error *err);
/* Whether `result`, which may be NULL, means that the task is not to run again. */
bool results_settle(const struct results *results, const cJSON *task, const cJSON *result);
/* Fails if something other than a result has the task's name. */
int results_check_place(const struct results *results, const cJSON *task, struct error *err);

/* Makes an attempt's folder. The caller owns *ret. */
int results_begin(const struct results *results, const cJSON *task, char **ret, struct error *err);
/* Writes `result` into the attempt, and makes that the task's result unless another attempt was first. */
int results_commit(const struct results *results, const char *attempt, cJSON *result, struct error *err);
