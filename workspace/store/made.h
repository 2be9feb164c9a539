/* workspace/store/made.h: files with a secret's name that are no secrets, because a sandbox made them.
 *
 * They are known by their path and content, so one into which
 * the user types a key becomes a secret again. While a call is still writing one, it is known by its path.
 */
#pragma once

#include <stdbool.h>

/* `folder` is the store's, and `journal` the name of the writer's journal. */
void made_begin(int folder, const char *path, const char *journal);
void made_end(int folder, const char *path, int handle); /* `handle` is negative if the file has gone. */
bool made_by_sandbox(int folder, const char *path, int handle);
