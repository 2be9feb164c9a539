/* workspace/store/store.h: what Postern keeps for one workspace, and what it shares between all of them.
 *
 *   STATE/workspaces/KEY/store/undo/TICK-SESSION/   one journal, and the files that it kept
 *                             open/TICK-SESSION     exists until that journal is finished
 *                             quarantine/           private versions
 *                             made/                 pipes and would-be secrets that a sandbox made;
 *                                                   copies of local packages
 *                             commits-seen          a link to "LENGTH SHA-256": how `commits` began
 *   STATE/broker/lock                               one writer for each root; the counters
 *                commits                            which commits are the user's, and which a sandbox's
 */
#pragma once

#include "common/broker.h"
#include "common/error.h"
#include "common/text.h"
#include "workspace/files/place.h"

#define STORE_OPEN "open"
#define STORE_MADE "made"

enum {
    LARGE_FILE_BYTES = 64 * 1024 * 1024
};

struct store {
    int folder, shared, undo, lock;
    struct counters *counters;
    uint64_t limit; /* In bytes. Whoever records changes sets it. */
    uint64_t last_turn;
    uint64_t interruptions; /* How often store_lock has returned 1. */
    /* The quarantine is a root too, under its relative path, so that undo covers it. */
    struct roots roots;
};

/* Takes the two folders, and makes what is missing in them. Roots that were added before stay.
 * The store stays open until the process ends. */
int store_open(struct store *store, int folder, int shared, struct error *err);

/* Returns 1 if someone else has had a lock since this process last had one, else 0 or a negative errno. */
int store_lock(struct store *store, const struct root *root);
int store_lock_all(struct store *store);
void store_unlock(struct store *store);

/* A number that is larger than every one before, whatever the clock does. */
uint64_t store_tick(struct store *store);

/* A session holds this descriptor while it runs, which keeps its journals from being pruned. */
int store_hold_session(int folder, const char *session);
/* The session in the name of a journal. */
const char *journal_session(const char *name);

/* Some space is set aside, so that a journal can be finished and undone on a disk that a call has filled. */
void store_reserve_space(const struct store *store);
void store_use_reserve_if_full(const struct store *store);

/* Counts a finished journal's bytes, and removes the oldest finished sessions while the store is past the
 * limit. */
void store_prune(struct store *store, uint64_t added);
/* Whether a copy of this large file may be kept, by a journal that has `added` so many bytes. Copies of it
 * that finished sessions made go before any session does, and no session goes for a running one's second
 * copy. */
bool store_make_room(struct store *store, uint64_t added, const struct stamp *file);
