/* workspace/store/home.h: a workspace's lasting private home. */
#pragma once

#include "common/error.h"

char *private_home_path(const char *workspace_state);
/* Returns a lock to keep while the home is used. Without `workspace`, it keeps all others out. */
int private_home_hold(const char *workspace_state, const char *workspace, struct error *err);
