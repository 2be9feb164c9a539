/* supervisor/workspace/workspace.h: the supervisor's side of postern-workspace, which reads a repository for
 * it.
 *
 * Promises: nothing here waits. Handlers run from the loop, never from inside these calls.
 */
#pragma once

#include "common/json.h"
#include "common/workspace_view.h"

/* Something for the audit log, for the user, or for both. `event` and `message` may each be NULL. */
typedef void workspace_event_handler(void *context, const char *event, const cJSON *fields,
                                     const char *message);

/* ---- One environment's workspace */

struct workspace;

struct workspace_spec {
    const char *path, *user_home;
    const char *state;         /* What lasts for this workspace. */
    const char *shared;        /* What all workspaces share. */
    const char *session_state; /* What belongs to this environment of this session. */
    const char *session;
    bool staged;
    uint64_t undo_mb;
    workspace_event_handler *on_event; /* For what belongs to no call. */
    void *context;
    const struct strings *hide; /* If a call follows at once: its rule, so that the search can begin. */
};

struct workspace_rules {
    struct strings roots; /* The real paths that are writable beside the workspace. */
    struct strings hide, unhide, protect, unprotect;
    struct strings policies; /* Patterns for files that are protected as .postern is. */
    bool can_broker;         /* Otherwise calls write to layers, which are applied when they pause or end. */
    bool copies_all; /* Commands can't stand in for the files' owner, so a layer gets a copy of each. */
};

/* Lets the next workspace's survey load while its spec is worked out. Unused, it ends with this process. */
void workspace_start_early(void);
/* Copies the spec, and does not wait for the survey. */
int workspace_open(const struct workspace_spec *spec, struct workspace **ret, struct error *err);
/* The commit that was checked out when it was opened: "" for none, and NULL until the survey has said. */
const char *workspace_commit(const struct workspace *workspace);
/* Starts the survey for a call that is about to begin. Other rules only make that call wait longer. */
void workspace_expect_call(struct workspace *workspace, const struct workspace_rules *rules);
/* Its calls must be closed, and its sandbox too. on_closed runs once nothing more will be written or
 * reported. */
void workspace_close(struct workspace *workspace, void (*on_closed)(void *context));

/* ---- One call */

struct workspace_call;

struct workspace_call_spec {
    const struct workspace_rules *rules;
    const char *id;
    bool read_only;

    workspace_event_handler *on_event;
    /* What the call's sandbox is to be built from, which lasts for the handler; or NULL, and why there is
     * none. */
    void (*on_view)(void *context, const struct workspace_view *view, const struct error *why);
    /* The user has saved a secret, which the running call must not see. */
    void (*on_masks)(void *context, const struct path_masks *masks);
    /* New secrets can no longer be noticed, so the call must be ended. */
    void (*on_failure)(void *context, const struct error *why);
    /* After workspace_call_end: every write is on the host or in quarantine, and has been reported. */
    void (*on_done)(void *context);
    void *context;
};

/* Copies the rules. on_view follows, unless the call is closed first. */
struct workspace_call *workspace_call_begin(struct workspace *workspace,
                                            const struct workspace_call_spec *spec);
/* The command runs, so masks can be added. */
void workspace_call_started(struct workspace_call *call);
/* Every process of the call has ended. Returns whether on_done is still to come. */
bool workspace_call_end(struct workspace_call *call, bool has_broker);
/* No handler runs afterwards. Accepts NULL. */
void workspace_call_close(struct workspace_call *call);

/* ---- Jobs. workspace/review/review.h has their fields. */

struct workspace_job;

struct workspace_job_spec {
    const cJSON *request;
    workspace_event_handler *on_event;
    /* `result` has the "status". A job that died has reported that as an event. The job is freed first. */
    void (*on_done)(void *context, const cJSON *result);
    void *context;
};

int workspace_job_start(const struct workspace_job_spec *spec, struct workspace_job **ret, struct error *err);
/* No handler runs afterwards. The job still finishes. Accepts NULL. */
void workspace_job_abandon(struct workspace_job *job);
