/* agent/journal/state.h: all that a session remembers. Pure: no I/O.
 *
 * Distrusts: records, which come from a file.
 * Promises:  only records change the state, and they do so alike when they are written and when they are read
 *            back. docs/agent-internals.md lists them.
 */
#pragma once

#include "agent/agent.h"
#include "agent/journal/history.h"

enum {
    JOURNAL_VERSION = 2
};

struct turn;

struct settings {
    char *model;
    bool plan;
};

enum turn_phase {
    TURN_OVER, /* Also before the first. */
    TURN_RUNNING,
    TURN_UNFINISHED, /* Suspended, or cut off by a crash. */
};

/* An agent's latest turn. */
struct saved_turn {
    char *id;
    enum turn_phase phase;
    struct settings settings;
    cJSON *output_schema;
    bool is_compaction;
    bool answered; /* Nothing is left to do, unless more input comes. */
    char *status, *answer, *error;
};

struct agent {
    char *path;
    struct agent *parent;
    int depth;
    cJSON *inherited; /* A child's: the record of the step that started it. */
    char *job;        /* A CSV worker's: the id of its parent's call, and its row. */
    size_t row;

    struct settings settings; /* For the next turn. */
    char *chosen_model;       /* The last that the user named; a fallback does not change it. */
    cJSON *granted;           /* The file rights that it has won itself. */
    struct history history;
    struct saved_turn latest;
    cJSON *step; /* The record of the step that caused the open calls. */
    bool wake;   /* Mail waits that should start a turn. */

    struct turn *turn; /* Not saved: the latest turn, while this process runs it. */
};

struct state {
    struct map agents; /* By path. Parents come before their children. */
    struct agent *root;
    char *cache_key;   /* For the model's server: random, and the same after resuming. */
    cJSON *user_words; /* The first thing that the user said and the latest few, each bounded. */
    cJSON *periods;    /* When the latest turns of the root and commands of the user began: {at, turn?}. */
    uint64_t turns, root_turns, steps, jobs;
};

/* A zeroed state is ready for the record that starts a journal. */
int state_check(const struct state *state, const cJSON *record, struct error *err);
/* The record must have passed state_check. */
void state_apply(struct state *state, const cJSON *record);
void state_free(struct state *state);

cJSON *record_new(const char *type, const struct agent *agent);

/* Fails, in words for the model, unless an agent of that name can be added below `parent`. */
int state_check_room(const struct state *state, const struct agent *parent, const char *name,
                     struct error *err);
bool agent_is_below(const struct agent *agent, const struct agent *ancestor);
/* The open call that a CSV worker works for, or NULL. */
struct open_call *agent_job(const struct agent *agent);
/* How its latest turn ended, in words for its parent. The caller owns it. */
char *agent_report(const struct agent *agent, size_t most);
/* Adds the paths of `more` to `rights`; both are {read, write}. */
void rights_merge(cJSON *rights, const cJSON *more);
