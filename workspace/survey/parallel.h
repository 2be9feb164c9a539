/* workspace/survey/parallel.h: spreading many small jobs over the processors. */
#pragma once

#include <stddef.h>

/* Calls `job` once for each index below `count`, in any order, and returns when all are done. */
void run_in_parallel(void (*job)(void *context, size_t index), void *context, size_t count);
