/* frontend/driver/user_files.h: the user's own AGENTS.md and skills, and the files of --image. No sandbox
 * has these, so the front end reads them before it gives up its files, and looks into them only afterwards.
 */
#pragma once

#include "common/json.h"

/* `start` is the supervisor's message. Fails for an image that can't be opened, or that no message follows.
 */
int user_files_read(const cJSON *start, bool may_submit, struct error *err);
/* The `user` of the agent's `start`, which the caller owns. What was left out becomes notices. */
cJSON *user_files_take_words(void);
/* Adds the images to the `attachments` of a submit, the first time. */
void user_files_attach_images(cJSON *input);
