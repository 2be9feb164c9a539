/* supervisor/session/call.h: one tool execution, from the asks before it to its last record.
 *
 * A call exists, and can own asks, from call_open to call_close. Its process, if it has one, lies between.
 */
#pragma once

#include "supervisor/session/environment.h"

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
};

/* File access that a person has granted beyond the policy. Absolute paths. */
struct file_rights {
    struct strings read, write;
};

/* Why a call is closed. Its open asks get the outcome of the same name. */
enum call_end {
    CALL_ABANDONED, /* It ended by itself. */
    CALL_CANCELLED,
    CALL_SUSPENDED,
};

struct call_process;

struct call {
    struct session *session;
    struct environment *environment;
    uint64_t serial;
    char *id, *tool, *command, *agent, *step, *arguments_digest;
    cJSON *evidence;
    struct refusals refusals;
    struct strings notes;         /* Other sentences for whoever wanted the call. */
    struct call_process *process; /* Private to call.c. */
    TAILQ_ENTRY(call) link;
};

struct call_launch {
    /* Only these are the caller's to set: argv, helper, workdir, read_only_workspace, on_terminal, window,
     * merge_output and on_stop. The rest comes from the policy. */
    struct sandbox_call_spec sandbox;
    const struct file_rights *rights; /* May be NULL. */
    uint64_t timeout_seconds;         /* 0 for none; the policy's limit applies either way. */
    /* Every process has ended, though output may still wait in the pipes. `status` is 124 after the time
     * limit. */
    void (*on_exit)(void *context, int status);
    void *context;
};

/* The caller owns these; one that does not apply is -1. */
struct call_stdio {
    int pipes[3];
    int terminal;
};

struct call *call_open(struct environment *environment, const struct call_origin *origin);
/* Writes `call.start`. Only a call without a process needs to call this itself. */
int call_begin(struct call *call, struct error *err);
/* Starts the call's process. After a failure, *ret_status is 125, 126 or 127. */
int call_launch(struct call *call, const struct call_launch *launch, struct call_stdio *ret, int *ret_status,
                struct error *err);
/* For a call without a process: the status that `call.end` gives. */
void call_set_status(struct call *call, int status);
void call_signal(struct call *call, int signal);

/* The time limit stands still while more holds than releases have been made: one for each open ask. */
void call_hold_clock(struct call *call);
void call_release_clock(struct call *call);

PRINTF_LIKE(2, 3) void call_note(struct call *call, const char *format, ...);
/* Records a workspace's event as this call's, and notes its message. */
void call_report(struct call *call, const char *event, const cJSON *fields, const char *message);
void call_forget_quarantine_notes(struct call *call);
/* Appends a sentence for each thing that was refused, cut off or quarantined since the last time. */
void call_drain_notes(struct call *call, struct strings *lines);
/* Ends the process, closes the call's asks and connections, writes `call.end` if it began, and frees the
 * call. Last notes go to `notes`, which may be NULL. Safe inside on_exit. */
void call_close(struct call *call, enum call_end why, struct strings *notes);
