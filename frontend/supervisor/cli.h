/* frontend/supervisor/cli.h: the few commands of postern-cli that a front end may have run for its session.
 *
 *   diff, list {call?}      as `postern changes diff` and `list`
 *   undo {call?, since?, until?}   as `postern undo`; the times are texts, as its flags take them
 *   redo                    as `postern redo`
 *   sessions                as `postern sessions --agent`
 *   resolve {path}          prints the real path, with no line feed
 *
 * Each but the last also takes `json`, and undo and redo take `dry_run`.
 */
#pragma once

#include "common/json.h"

enum {
    CLI_OUTPUT_MAX = 4 * 1024 * 1024 /* What is past this is left out, and `messages` says so. */
};

/* Borrowed for the length of the handler. Both texts are valid UTF-8, and not escaped. */
struct cli_result {
    int status;
    const char *output, *messages; /* Its stdout and its stderr. */
};

typedef void cli_handler(void *context, const struct cli_result *result);

struct cli_run;

/* Takes `fields`, which may be NULL. on_done runs once, from the loop, and the run is gone afterwards. */
struct cli_run *cli_start(const char *command, cJSON *fields, cli_handler *on_done, void *context);
/* The command goes on to its end, but on_done does not run. Accepts NULL. */
void cli_abandon(struct cli_run *run);
