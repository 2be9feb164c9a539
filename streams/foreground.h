/* streams/foreground.h: a call that stands where this process does, with its streams, its signals and its
 * place as a shell's job. */
#pragma once

#include "common/text.h"
#include "streams/terminal.h"

struct foreground_call {
    void (*signal)(void *context, int signal);
    void (*cancel)(void *context); /* Before it has started. */
    /* This process is about to stop as a job, or has been continued. May be NULL. */
    void (*on_suspension)(void *context, bool begins);
    void *context;
};

struct foreground;

/* Plans the call's streams from where our own lead. */
struct foreground *foreground_open(const struct foreground_call *call, struct stream_plan *ret_plan);
/* Takes the descriptors. One that does not apply is -1. */
void foreground_started(struct foreground *foreground, const int stdio[3], int terminal);
void foreground_stopped(struct foreground *foreground);
/* A negative status leaves the one that a signal gave. */
void foreground_ended(struct foreground *foreground, int status);
/* While paused, the terminal is free for a prompt. */
void foreground_pause(struct foreground *foreground, bool paused);
/* Runs the loop until the call has ended and its output is out, frees `foreground`, and returns the exit
 * status. `ret_in_a_hurry` says whether a signal asked for the end. */
int foreground_wait(struct foreground *foreground, struct strings *notes, bool *ret_in_a_hurry);
