/* workspace/store/home.h: a workspace's lasting private home. */
#pragma once

#include <time.h>

#include "common/error.h"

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
