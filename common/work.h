/* common/work.h: doing what may wait on a thread, so that the loop does not.
 *
 * `run` shares only its context with the loop, and `on_done` follows from the loop. The context must last
 * until then.
 */
#pragma once

#include <stdbool.h>

typedef void work_function(void *context);

/* On a thread of its own, which does not hold up the exit. If none can be had, on_done comes without a run.
 */
void work_start(work_function *run, work_function *on_done, void *context);

/* For Postern's own files: one piece of work after the other, in order. Either function may be NULL. */
void disk_queue(work_function *run, work_function *on_done, void *context);
bool disk_is_idle(void);
