/* batch/child.h: running `postern`, with bounded output, until it ends or this process is told to stop.
 *
 * Distrusts: what it prints. Promises: it has no terminal, and does not outlive this process.
 */
#pragma once

#include <signal.h>

#include "common/text.h"

struct sink {
    int fd;
    size_t room; /* What comes past it is dropped. */
    bool was_cut;
    int failure; /* The errno of a write that failed. */
};

struct child {
    const struct strings *arguments; /* After `postern`. */
    const char *input;               /* May be NULL. */
    struct sink *output, *errors;    /* NULL drops it. */
};

/* Blocks SIGCHLD and the signals that stop a batch, and gives that set. Call it before the rest. */
void signals_block(sigset_t *ret);
/* Returns the exit status, or 128 + N for signal N. Fails with -EINTR if a stop signal came, even earlier. */
int child_run(const struct child *child, struct error *err);
/* Runs a short command to its end, whatever signal has come, and drops its output. */
int child_run_quietly(const char *const *arguments, struct error *err);
/* Waits a little for the helpers that outlive a session by a moment. */
void child_await_helpers(void);
