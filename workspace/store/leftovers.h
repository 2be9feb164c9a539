/* workspace/store/leftovers.h: what sessions leave behind. */
#pragma once

#include <time.h>

#include "common/error.h"
#include "common/text.h"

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

/* Fails with -ENOENT if the workspace has no home, and with -EBUSY while a session uses it. */
int private_home_open(const char *workspace_state, struct private_home *ret, struct error *err);
void private_home_close(struct private_home *home);
