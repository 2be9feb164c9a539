/* cli/frontend/frontend.h: what postern-cli does for a front end, which can name no file and start no
 * process.
 *
 * Distrusts: the front end. It chooses among a few commands and their options, never the session.
 */
#pragma once

#include "common/json.h"

/* `--frontend [SESSION WORKSPACE]` serves one request of frontend/supervisor/cli.h. */
int command_for_frontend(int argc, char **argv);

/* The commands whose session a front end drives. */
int command_start_agent(int argc, char **argv);
int command_start_resume(int argc, char **argv);
int command_start_serve(int argc, char **argv);
int command_start_mcp(int argc, char **argv);
int command_acp(int argc, char **argv);

char *postern_path(void); /* The caller owns it. */
/* Adds to `start` what every front end is told. `options` are shared ones, and words. Returns only if it
 * fails. */
int become_supervisor(const char *mode, cJSON *start, const struct strings *options);
