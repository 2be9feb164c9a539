/* workspace/store/home.h: a workspace's lasting private home. */
#pragma once

#include "common/error.h"

char *private_home_path(const char *workspace_state);
/* Returns a descriptor to keep open for as long as the home is used. */
int private_home_hold(const char *workspace_state, const char *workspace, struct error *err);
