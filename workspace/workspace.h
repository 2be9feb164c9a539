/* workspace/workspace.h: the workspace, as the supervisor sees it. This folder's one public header.
 *
 * Runs in:  the supervisor, which reads no file of a repository. The work is done by postern-workspace: a
 *           survey for each workspace, a broker for each call that writes, and a job for each review.
 * Promises: handlers run from the loop, except where a function says that it waits.
 */
#pragma once

#include <time.h>
#include <uv.h>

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
};

struct workspace_rules {
    struct strings roots; /* The real paths that are writable beside the workspace. */
    struct strings hide, unhide, protect, unprotect;
    struct strings policies; /* Patterns for files that are protected as .postern is. */
    bool can_broker;         /* Otherwise calls write to layers, which are applied when they pause or end. */
};

/* Lets the next workspace's survey load while its spec is worked out. Unused, it ends with this process. */
void workspace_start_early(void);
/* Copies the spec, and does not wait for the survey. */
int workspace_open(uv_loop_t *loop, const struct workspace_spec *spec, struct workspace **ret,
                   struct error *err);
/* Starts the survey for a call that is about to begin. Other rules only make that call wait longer. */
void workspace_expect_call(struct workspace *workspace, const struct workspace_rules *rules);
/* Its calls must be closed, and its sandbox too. Accepts NULL. */
void workspace_close(struct workspace *workspace);

/* ---- One call */

struct workspace_call;

struct workspace_call_spec {
    const struct workspace_rules *rules;
    const char *id;
    bool read_only;

    workspace_event_handler *on_event;
    /* The user has saved a secret, which the running call must not see. */
    void (*on_masks)(void *context, const struct path_masks *masks);
    /* New secrets can no longer be noticed, so the call must be ended. */
    void (*on_failure)(void *context, const struct error *why);
    /* After workspace_call_end: every write is on the host or in quarantine, and has been reported. */
    void (*on_done)(void *context);
    void *context;
};

/* Waits for the survey. on_event may run meanwhile, and so may the handlers of other calls. */
int workspace_call_begin(struct workspace *workspace, const struct workspace_call_spec *spec,
                         struct workspace_call **ret, struct error *err);
/* What the call's sandbox is to be built from. It lasts until workspace_call_started. */
const struct workspace_view *workspace_call_view(const struct workspace_call *call);
void workspace_call_started(struct workspace_call *call);
/* Every process of the call has ended. Returns whether on_done is still to come. */
bool workspace_call_end(struct workspace_call *call, bool has_broker);
/* If the call was cut short, waits a bounded time for its last events. Accepts NULL. */
void workspace_call_close(struct workspace_call *call);

/* ---- Jobs: `postern changes`, `undo` and `redo`. workspace/review/review.h has their fields. */

struct workspace_job;

struct workspace_job_spec {
    const cJSON *request;
    bool prints; /* It gets this process's standard output. */
    workspace_event_handler *on_event;
    /* `result` has the "status". A job that died has reported that as an event. The job is freed first. */
    void (*on_done)(void *context, const cJSON *result);
    void *context;
};

int workspace_job_start(uv_loop_t *loop, const struct workspace_job_spec *spec, struct workspace_job **ret,
                        struct error *err);
/* Runs the job's handlers until it is done. */
void workspace_job_wait(struct workspace_job *job);
/* No handler runs afterwards. The job still finishes. Accepts NULL. */
void workspace_job_abandon(struct workspace_job *job);
/* Sets a path, or a list of them, in a request. A path need not be UTF-8. */
void workspace_request_path(cJSON *request, const char *key, const char *path);
void workspace_request_paths(cJSON *request, const char *key, const struct strings *paths);

/* ---- What sessions leave behind */

/* The workspace of the environment that had this folder, or NULL if it isn't noted. The caller owns it. */
char *workspace_of_environment(const char *session_state);
bool workspace_has_staged_writes(const char *session_state);

bool workspace_has_store(const char *workspace_state);
void workspace_sessions_in_quarantine(const char *workspace_state, struct strings *into);

/* What undo and the quarantine keep for one workspace. */
struct workspace_store {
    int lock; /* It is held while this is open. */
    char *workspace;
    time_t last_used;
};

/* Fails if there is no store, if its workspace isn't noted or still exists, or while a session uses it. */
int workspace_store_open_abandoned(const char *workspace_state, struct workspace_store *ret);
void workspace_store_close(struct workspace_store *store);

struct private_home {
    int lock; /* While it is open, no session can begin to use the home. */
    char *folder, *workspace;
    time_t last_used;
};

char *private_home_path(const char *workspace_state);
/* Returns a descriptor to keep open for as long as the home is used. */
int private_home_hold(const char *workspace_state, const char *workspace, struct error *err);
/* Fails with -ENOENT if the workspace has no home, and with -EBUSY while a session uses it. */
int private_home_open(const char *workspace_state, struct private_home *ret, struct error *err);
void private_home_close(struct private_home *home);
