/* workspace/store/made.h: files that are treated otherwise because a sandbox made them.
 *
 * One with a secret's name is then no secret. Those are known by their path and content, so one into which
 * the user types a key becomes a secret again. While a call is still writing one, it is known by its path.
 */
#pragma once

#include "workspace/files/stamp.h"

/* `folder` is the store's, and `journal` the name of the writer's journal. */
void made_begin(int folder, const char *path, const char *journal);
void made_end(int folder, const char *path, int handle); /* `handle` is negative if the file has gone. */
bool made_by_sandbox(int folder, const char *path, int handle);

/* A named pipe then leads to no program of the user's. It is known by its inode and time of birth, or only
 * within its session where files have no such time. The second marks a copy of a pipe that is marked. */
void made_pipe(int folder, const char *session, const struct stamp *pipe);
void made_pipe_copy(int folder, const char *session, int source, int dir, const char *name);
bool made_pipe_is_known(int folder, const char *session, const struct stamp *pipe);
