/* identity/job.h: one connection from a stub, and the user's program that serves it. */
#pragma once

#include "common/message.h"

struct job {
    int connection, reader;
    struct message_reader from_supervisor, from_reader;
    struct strings writable;
    cJSON *git_settings;
};

/* Takes `question`. A refusal is a failure, with its reason. `ret_socket` may be NULL. */
int job_ask(struct job *job, cJSON *question, int *ret_socket, struct error *err);
/* Fails if the reader does, or has gone. */
int job_hear_reader(struct job *job, struct message *ret, struct error *err);
/* Runs the program with the stub's input and output, and returns its status. `remote` is where it may push,
 * or NULL. `handed`, unless it is -1, waits to be received from the program's stderr. */
int job_run(struct job *job, const struct strings *command, const char *remote, int handed,
            struct error *err);
/* The `identity` ask. Each of the last three may be NULL. */
int job_ask_use(struct job *job, const char *use, const char *remote, const char *subject, const cJSON *refs,
                struct error *err);
