/* frontend/driver/actions.h: what the user does by hand between the agent's turns, one thing at a time. The
 * model is told of whatever changes its files. */
#pragma once

#include "frontend/driver/driver.h"

enum action_kind {
    ACTION_DIFF,  /* What the session has changed, as a unified diff. */
    ACTION_UNDO,  /* Puts back the files of the newest turn that has changes left. */
    ACTION_REDO,  /* Reverses the newest ACTION_UNDO. */
    ACTION_SHELL, /* Runs a command in the sandbox. `call.start` and `call.end` events tell of it. */
};

/* Borrowed for the length of the handler. The texts are lines of UTF-8 that are not escaped, and may be
 * empty. */
struct action_result {
    const char *output;   /* The diff, what the command printed, or a line for each file that was put back. */
    const char *messages; /* Sentences for the user. */
    bool failed;
};

typedef void action_handler(void *context, const struct action_result *result);

/* on_done runs once, perhaps inside this call, unless the session ends first. Only ACTION_SHELL has a
 * `command`. */
void driver_act(struct driver *driver, enum action_kind kind, const char *command, action_handler *on_done,
                void *context);
/* Ends a command that runs. The other actions are short, and go on to their end. */
void driver_cancel_action(struct driver *driver);
/* Where the user's own commands run and their paths start: their current folder, if it is in the workspace.
 */
const char *driver_user_folder(void);
