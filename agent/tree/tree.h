/* agent/tree/tree.h: acts on all the agents of a session: advancing, cancelling and suspending them. */
#pragma once

#include "agent/turn/step.h"

/* The pass: advances each turn, wakes agents that have mail, and reports when all has come to rest. */
void tree_advance(struct runtime *runtime);

/* The agent that a request's `agent` names. Fails with -EINVAL. */
int tree_find(const struct runtime *runtime, const cJSON *request, struct agent **ret, struct error *err);

/* A record that adds a child with `step` and starts its turn; for turn_start. */
cJSON *tree_spawn_record(const struct runtime *runtime, const struct agent *parent, const struct step *step,
                         const char *name, const char *task);
/* These two reach the agent and all below it. */
void tree_cancel(struct runtime *runtime, struct agent *top);
void tree_close(struct runtime *runtime, struct agent *top);

/* Stops every turn. The pass replies to request `id` once all is on disk, or can't be. */
int tree_suspend(struct runtime *runtime, int64_t id, struct error *err);
bool tree_is_suspending(const struct runtime *runtime);
/* Sets `unfinished` and `wake_pending`. */
void tree_describe_saved_work(const struct runtime *runtime, cJSON *into);
/* Continues the unfinished turns of the agent and of all below it. */
int tree_continue_below(struct runtime *runtime, const struct agent *top, struct error *err);
/* Continues all saved work, and returns how many turns that starts. */
int tree_continue(struct runtime *runtime, struct error *err);
