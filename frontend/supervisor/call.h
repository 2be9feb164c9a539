/* frontend/supervisor/call.h: a call, which the supervisor asks about, records and runs for the front end. */
#pragma once

#include "common/call.h"

enum {
    LABEL_MAX = 1024, /* Of an id or a name. */
    PATH_BYTES_MAX = 4096,
    COMMAND_BYTES_MAX = 1024 * 1024,
};

/* Who wants the call. call_open copies all of it. */
struct call_origin {
    const char *id;           /* The model's id for it, which siblings may share; NULL to have it numbered. */
    const char *tool;         /* "shell", "fetch" and so on. */
    const char *command;      /* What a person is shown: the script, the URL, the path. */
    const char *agent, *step; /* Each may be NULL. */
    const cJSON *evidence;    /* For the guardian, or NULL. */
    const char *arguments_digest; /* Binds a stored answer to the tool's arguments. Or NULL. */
};

/* It owns the three descriptors, of which those that don't apply are -1; a terminal comes first, and alone.
 * They are NULL after a failure. */
typedef void call_start_handler(void *context, const int *fds, const char *failure);

struct call {
    int64_t number;
    char *tool, *agent;
    int status; /* For the record of a call without a process, or how one has ended; else -1. */
    bool has_ended;
    struct strings notes;
    call_start_handler *on_start; /* NULL unless it is starting. */
    /* The owner may change these at any time. `verdict` is {allowed, outcome?, by, reason, read, write} or
     * {error}. */
    void (*on_verdict)(void *context, const cJSON *verdict);
    void (*on_exit)(void *context, int status);
    void *context;
};

struct call *call_open(const char *environment, const struct call_origin *origin);
/* on_verdict follows each of these two, from the loop. The second takes {reason?, hosts, read, write}. */
void call_ask_command(struct call *call, const char *text);
void call_ask_permission(struct call *call, cJSON *wishes);
/* Has `call.start` written for a call without a process. */
int call_begin(struct call *call, struct error *err);
/* Takes the fields of `call.launch`. on_start follows from the loop, and after a success on_exit. That can
 * take long, since the workspace is first searched for secrets. */
void call_start(struct call *call, cJSON *fields, call_start_handler *on_start);
/* As call_start, but waits, and hears nothing else meanwhile. */
int call_launch(struct call *call, cJSON *fields, int ret_fds[3], struct error *err);
void call_kill(struct call *call);
/* Appends a sentence for each thing that was refused, cut off or quarantined since the last time. */
void call_drain_notes(struct call *call, struct strings *lines);
/* Returns when its processes and asks have ended. Appends the last notes, unless `notes` is NULL. */
void call_close(struct call *call, enum call_end why, struct strings *notes);
