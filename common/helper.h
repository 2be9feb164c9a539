/* common/helper.h: starting one of the programs in libexec, with a socket to it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

enum {
    HELPER_CHANNEL_FD = 3
};

struct helper_spec {
    const char *const *argv; /* The first word names the program. Ends in NULL. */
    const char *const
        *variables; /* It gets the variables that begin with one of these. Ends in NULL, or is NULL. */
    /* It is part of the user's command: it has the standard streams, and the terminal's signals reach it. */
    bool in_foreground;
};

/* Returns the socket. With `ret_pid`, the id stays the helper's until helper_release. */
int helper_start(const struct helper_spec *spec, pid_t *ret_pid, struct error *err);
/* A helper can take milliseconds to end, so nobody waits for it: it is reaped by a later call. */
void helper_release(pid_t pid);
