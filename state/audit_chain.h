/* state/audit_chain.h: the chain of a user's sessions. Each log's first record names the session that began
 * before it, and STATE/audit.last names the newest, so that none can be removed unnoticed.
 *
 * Promises: the lock is held for two small writes, and nothing is synced.
 */
#pragma once

#include "common/json.h"

#define AUDIT_LAST_FILE "audit.last"

struct audit_chain {
    int lock, file; /* Both start as -1. */
};

/* Reads an audit.last. Returns false if it is empty or damaged. */
bool audit_chain_read_last(int file, cJSON **ret);
/* Takes the lock, and gives a log's first record its `previous`: {session, seq, hash, first, number}. */
int audit_chain_link(struct audit_chain *chain, cJSON *record, struct error *err);
/* That record has been written, and has this hash. A session that can't join the chain must not go on. */
int audit_chain_extend(const struct audit_chain *chain, const cJSON *record, const char *hash,
                       struct error *err);
void audit_chain_unlock(struct audit_chain *chain);
