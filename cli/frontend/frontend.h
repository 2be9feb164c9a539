/* cli/frontend/frontend.h: what postern-cli does for a front end, which can name no file and start no
 * process.
 *
 * Distrusts: the front end. It chooses among a few commands and their options, never the session.
 */
#pragma once

/* `--frontend [SESSION WORKSPACE]` serves one request of frontend/supervisor/cli.h. */
int command_for_frontend(int argc, char **argv);
/* `postern acp`. */
int command_acp(int argc, char **argv);
