/* state/places.h: where Postern keeps things, and which folder is the workspace.
 *
 *   STATE/sessions/SESSION/        audit.jsonl, audit.head, audit.sig, agent/, environments/NAME/
 *   STATE/live/SESSION             exists from a session's start until its log is closed or recovered
 *   STATE/audit.last               the end of the chain of sessions
 *   STATE/newest                   the time in the newest session's id
 *   STATE/broker/                  what the write brokers of all workspaces share
 *   STATE/workspaces/KEY/          what lasts for one workspace; KEY comes from its path
 *   STATE-batch/NAME/              a batch's copy of a repository, while its task runs
 *
 * Every char * returned here belongs to the caller.
 */
#pragma once

#include "common/text.h"

#define COPIES_SUFFIX "-batch"

/* Fails if no home folder is known. main calls it first, so the rest can't fail. */
int places_init(struct error *err);

const char *place_home(void);   /* The user's real home. */
const char *place_config(void); /* $XDG_CONFIG_HOME/postern */
const char *place_state(void);  /* $XDG_STATE_HOME/postern; it may not exist yet. */
char *place_session(const char *session);
char *place_audit_log(const char *session);
char *place_live_marker(const char *session);
char *place_environment(const char *session, const char *environment);
char *place_workspace_state(const char *workspace);
char *place_broker_state(void);
char *place_workspace_file(const char *folder,
                           const char *workspace); /* With NULL, the one for everywhere. */

/* The real path of `folder`, or without one of the enclosing repository, else of the current folder.
 * Refuses / and the home folder. */
int workspace_find(const char *folder, char **ret, struct error *err);
/* The workspace itself, or for a batch's copy the folder of them all. Those are fresh clones that last for
 * one task, so they share their settings, and no policy is kept for them. */
const char *workspace_family(const char *workspace);

char *session_new_id(void);
/* Every session's id, oldest first. */
int sessions_list(struct strings *ret, struct error *err);
/* The session that a user named by its id, by a prefix that only one has, or with --last. */
int session_find(const char *name, bool last, char **ret, struct error *err);
bool session_is_live(const char *session);
