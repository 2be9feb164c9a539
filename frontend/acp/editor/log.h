/* frontend/acp/editor/log.h: a child's stderr, passed on to ours, which editors keep as the agent's log. */
#pragma once

#include <stdbool.h>

struct child_log;

/* Takes fd. on_end, which may be NULL, runs from the loop when the child has closed it. */
struct child_log *child_log_open(int fd, void (*on_end)(void *context), void *context);
/* Reads what is there, and returns the last few lines, escaped, to explain an exit. The caller owns them. */
char *child_log_last_words(struct child_log *log);
void child_log_close(struct child_log *log); /* Accepts NULL. */
