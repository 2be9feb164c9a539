/* supervisor/approvals/prompt.h: asking the person at /dev/tty, one ask at a time.
 *
 * Distrusts: the state that a sandbox has left the terminal in, and every key typed before the question
 *            shows.
 * Promises:  only a whole line that names a choice answers; the sandbox neither sees it nor draws meanwhile.
 */
#pragma once

#include "supervisor/approvals/state.h"

struct prompt;

/* Touches no terminal until there is an ask. Answers go to approvals_answer, from the loop. */
struct prompt *prompt_open(const struct terminal_owner *owner, struct approvals *approvals);
void prompt_close(struct prompt *prompt);
void prompt_hear_of_release(struct prompt *prompt);

/* `deadline` is in steady milliseconds. */
void prompt_add(struct prompt *prompt, const cJSON *view, uint64_t deadline);
/* Also for an ask that was never added. */
void prompt_remove(struct prompt *prompt, const char *ask, const struct answer *answer);
