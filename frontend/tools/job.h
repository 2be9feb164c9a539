/* frontend/tools/job.h: a call's process, with its input fed and its output collected. */
#pragma once

#include "frontend/supervisor/call.h"
#include "frontend/tools/output.h"

struct watch;
struct write_queue;

struct job_stream {
    struct job *job;
    int fd;
    struct watch *watch;
    struct output output;
};

struct job {
    struct call *call; /* NULL once it has ended. */
    int status;
    struct strings notes;
    struct job_stream out, err;
    struct buffer *whole; /* If the owner sets it, stdout is also kept here, up to `whole_limit`. */
    size_t whole_limit;
    int input;
    struct write_queue *feeder;
    bool on_terminal, close_input_when_fed;
    void (*on_end)(void *context); /* The owner may change or clear these at any time. */
    void *context;
};

struct job *job_open(struct call *call, const int fds[3]); /* Takes a call that has started, and these. */
/* Fails if the job has no input any more, or has not read what it was given before. */
int job_feed(struct job *job, const char *text, struct error *err);
void job_close_input(struct job *job); /* Once what was fed has gone in. */
/* Appends the output since the last time, which then ends in a line feed unless there is none. */
void job_take_output(struct job *job, struct buffer *into);
/* Appends a line for each thing that was refused or cut off since the last time. */
void job_take_notes(struct job *job, struct buffer *into);
void job_close(struct job *job, enum call_end why); /* Ends it if it runs. Accepts NULL. */
