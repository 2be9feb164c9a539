/* batch/attempt.h: one task, from its clone to its result. The same on one machine and in a pod. */
#pragma once

#include "batch/results.h"
#include "batch/settings.h"

struct batch {
    const struct settings *settings;
    struct results results;
    const char *base;           /* Where relative paths of repositories start. */
    void (*on_work_done)(void); /* May be NULL. No sandbox starts after it. */
};

/* Starts one sandbox with the batch's options, and lets Postern say why if it can't. Fails with -EINVAL then.
 */
int attempt_check_sandbox(const struct batch *batch, struct error *err);
/* A task that fails is a result, and no error. After -EINTR the attempt keeps its output and its logs. */
int attempt_task(const struct batch *batch, const cJSON *task, struct error *err);
