/* supervisor/calls/call.h: one tool execution, from the asks before it to its last record.
 *
 * A call exists, and can own asks, from call_open to on_closed. Its process, if it has one, lies between.
 */
#pragma once

#include "common/call.h"
#include "streams/plan.h"
#include "supervisor/base/owner.h"
#include "supervisor/sandbox/sandbox.h"

/* Who wants the call. call_open copies all of it. */
struct call_origin {
    const char *id;      /* The model's id for it, which siblings may share; NULL to have it numbered. */
    const char *tool;    /* "run", "shell", "fetch" and so on. */
    const char *command; /* What a person is shown: the script, the URL, the path. */
    const char *agent;   /* The agent's path, or NULL. */
    const char *step;    /* Or NULL. */
    /* For the guardian, from the step that caused the call, or NULL:
     * {"user_words": [TEXT...], "transcript": [{"role", "text"}...], "environments": [NAME...]} */
    const cJSON *evidence;
    const char
        *arguments_digest; /* SHA-256 of the tool's arguments; binds a stored answer to them. Or NULL. */
    bool is_unrecorded;    /* It only lists instruction files for the agent. */

    /* The call has ended, with its processes, asks and connections, and `call.end` is written if it began. It
     * is freed after this. `status` is 124 after the time limit, and 125 to 127 with `failure` if nothing
     * ran. */
    void (*on_closed)(void *context, int status, const struct strings *notes, const char *failure);
    void *context;
};

struct call_launch {
    /* Only these are the caller's to set: argv, helper, workdir, read_only_workspace, on_terminal, window,
     * merge_output, set_variables (which must outlast the call) and on_stop. The rest comes from the policy.
     */
    struct sandbox_call_spec sandbox;
    const struct file_rights *rights; /* May be NULL. */
    uint64_t timeout_seconds;         /* 0 for none; the policy's limit applies either way. */
    /* The command runs. The handler owns stdio and terminal; one that does not apply is -1. */
    void (*on_start)(void *context, const struct sandbox_call_ends *ends);
};

/* A command that the user typed. */
struct call_command {
    const struct strings *words; /* With none, it is the user's shell. */
    const char *workdir;
    struct stream_plan streams;
    void (*on_start)(void *context, const struct sandbox_call_ends *ends);
    void (*on_stop)(void *context);
};

/* Opens and launches a call, and fills in the origin's command. */
struct call *call_run(struct environment *environment, struct call_origin *origin,
                      const struct call_command *command);
struct call *call_open(struct environment *environment, const struct call_origin *origin);

/* Writes `call.start`. Only a call without a process needs to call this itself. */
int call_begin(struct call *call, struct error *err);
/* Copies `launch`. The call closes by itself when its command has ended, or could not start. */
void call_launch(struct call *call, const struct call_launch *launch);
/* For a call without a process: the status that `call.end` gives. */
void call_set_status(struct call *call, int status);
void call_signal(struct call *call, int signal);
/* For environment.c. `failure` is NULL if the sandbox stands. */
void call_hear_of_sandbox(struct call *call, const struct error *failure);

PRINTF_LIKE(2, 3) void call_note(struct call *call, const char *format, ...);
/* Records a workspace's event as this call's, and notes its message. */
void call_report(struct call *call, const char *event, const cJSON *fields, const char *message);
void call_forget_quarantine_notes(struct call *call);
/* Appends a sentence for each thing that was refused, cut off or quarantined since the last time. */
void call_drain_notes(struct call *call, struct strings *lines);
/* Kills the call's processes. on_closed follows from the loop. Of several calls to this, the first counts. */
void call_close(struct call *call, enum call_end why);
