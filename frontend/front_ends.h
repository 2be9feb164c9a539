/* frontend/front_ends.h: the ways to drive a session. Each returns the exit status. */
#pragma once

#include "frontend/driver/parts.h"

struct editor;

/* What `postern agent` and `postern resume` were asked. */
struct assignment {
    const char *task;           /* Or NULL. */
    const cJSON *output_schema; /* Or NULL. */
    bool json;
};

/* Continues what is unfinished, does the task if there is one, and ends when every agent is idle. */
int task_run(struct driver *driver, const struct assignment *assignment);
/* Standard input and output are a terminal. */
int conversation_run(struct driver *driver, struct editor *editor);
int serve_run(struct driver *driver);
int mcp_run(void);
