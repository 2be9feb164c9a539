/* agent/journal/store.h: the state, kept in step with its journal.
 *
 * Promises: the file always holds the start of what has been applied, in order and without a gap.
 */
#pragma once

#include "agent/journal/state.h"
#include "common/journal.h"

struct store {
    struct state state;
    int folder; /* -1 in an ephemeral session, which writes nothing. */
    struct journal journal;
    cJSON *unwritten; /* Records that have been applied but could not be written yet, oldest first. */
};

/* Loads or starts the journal in `folder`, which may be NULL. `model` is for a new one. Turns that a crash
 * cut off become unfinished. Close the store even after a failure. */
int store_open(struct store *store, const char *folder, const char *model, struct error *err);
void store_close(struct store *store);

/* Records an act before it happens. After a failure nothing has changed, and the act must be dropped.
 * Takes `record`. */
int store_intent(struct store *store, cJSON *record, struct error *err);
/* Records an act that has happened. A failed write is retried before any later record. Takes `record`. */
void store_fact(struct store *store, cJSON *record);
/* Succeeds once every record is on disk. */
int store_sync(struct store *store, struct error *err);

/* Rewrites AGENT_SUMMARY_FILE. It only serves listings, so a failure is not worth a turn. */
void store_describe(const struct store *store);

/* Applies every whole line that `fd` holds, and names the first that is at fault. */
int state_load(struct state *state, int fd, struct error *err);
