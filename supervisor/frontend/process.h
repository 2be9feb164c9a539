/* supervisor/frontend/process.h: a session that postern-frontend drives, from its start to its exit. */
#pragma once

#include "common/json.h"
#include "state/options.h"

struct frontend_spec {
    const char *mode;      /* "agent", "serve", "mcp" or "acp" */
    const char *resume_id; /* Or NULL. */
    enum ask_mode default_ask;
    unsigned powers; /* The states of its table that it has beside STATE_READY. */
    bool is_stored;
    const cJSON *start; /* The command's own fields for the first message. */
    char **argv;        /* The command's words, if the front end may go on with another session. */
};

/* Returns the exit status. */
int frontend_run(struct options *options, const struct frontend_spec *spec);
