/* batch/tasks.h: the task file. Pure, but for tasks_load.
 *
 * Distrusts: every cell. A task is {name, repository, ref?, command | task}, and its name is one safe part of
 * a path.
 */
#pragma once

#include "common/json.h"

#define BATCH_FILE "batch.json"

enum {
    TASK_FILE_BYTES_MAX = 16 * 1024 * 1024
};

/* Gives an array of tasks, or names the first row that is none. `ret_unused` gets the other columns. */
int tasks_parse(const char *bytes, size_t length, cJSON **ret, struct strings *ret_unused, struct error *err);
/* The same for a file. It tells the user of the other columns. */
int tasks_load(const char *path, cJSON **ret, struct error *err);

int task_check(const cJSON *task, struct error *err);
/* Whether two tasks, or results, are of the same work. */
bool tasks_equal(const cJSON *a, const cJSON *b);
/* The path that the task's repository names, as typed; NULL for an address. */
const char *task_local_path(const cJSON *task);
