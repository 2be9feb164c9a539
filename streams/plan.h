/* streams/plan.h: how a call's streams are to be made, for them to stand in for a process's own. */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>

struct stream_plan {
    bool on_terminal[3];   /* Which of descriptors 0 to 2 are the call's new terminal; the rest are pipes. */
    struct winsize window; /* That terminal's first size. */
    bool merge_output;     /* Descriptors 1 and 2 share one pipe. */
};
