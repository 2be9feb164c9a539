/* agent/turn/turn.h: a running turn: model requests and tool calls, until the model has answered.
 *
 * A turn holds no environments, tools or rights: those come from steps. What must outlast the process is in
 * the agent's state, not here.
 */
#pragma once

#include "agent/turn/step.h"
#include "agent/turn/token.h"

struct tool_kind;

struct turn {
    struct runtime *runtime;
    struct agent *agent;
    struct token token;
    cJSON *start_event; /* NULL once it has been sent. */
    char *error;        /* Why the turn failed, for STOP_FAILED. */
    const char *spent;  /* Which budget has ended it, or NULL. */
    struct model_usage usage;
    int corrections; /* How often the model was told that its answer does not fit the schema. */

    struct map calls;         /* Those that run, by id. */
    const struct step *cause; /* The step whose calls are open, once it is known. */

    char *overflow; /* Why the last request did not fit. */
    int overflows;  /* How many requests in a row did not fit. */
    bool compaction_failed;
};

/* A "turn" record with a new id, for the caller to add to. */
cJSON *turn_record(const struct runtime *runtime, const struct agent *agent, const char *cause);
/* Journals a "turn" or "spawn" record, which it takes. The turn runs from the next pass on. */
int turn_start(struct runtime *runtime, cJSON *record, struct error *err);
/* Starts whatever can start, or ends and frees the turn. Only for the pass over the tree.
 * `builtins` has the tools that run in this process, and ends with a zeroed row. */
void turn_advance(struct turn *turn, const struct tool_kind *builtins);

/* Stops the turn's work; the next pass ends it. */
void turn_suspend(struct turn *turn);
void turn_fail(struct turn *turn, const char *error);
/* Ends the agent's running or unfinished turn at once, unless it is being suspended. */
void turn_cancel(struct runtime *runtime, struct agent *agent);
/* Frees the turn without a record. */
void turn_abandon(struct turn *turn);

/* An event with the turn's names, and the step's unless that is NULL. */
cJSON *turn_event(const struct turn *turn, const char *type, const struct step *step);
/* Counts a request that has ended. */
void turn_count_usage(struct turn *turn, const struct model_result *result);
