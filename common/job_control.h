/* common/job_control.h: stopping as a shell's job. */
#pragma once

#include <signal.h>
#include <uv.h>

/* Returns when the job is continued. Unlike SIGSTOP, this does nothing where no shell could continue it.
 * `whom` is this process, or 0 for its group. */
static inline void stop_as_job(pid_t whom)
{
    struct sigaction watched;

    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &watched);
    kill(whom, SIGTSTP);
    sigaction(SIGTSTP, &watched, NULL);
    uv_update_time(uv_default_loop());
}
