/* cli/policy/saved.h: changing the saved grants and pins between sessions, each time with a record. */
#pragma once

#include "policy/grants.h"

/* Fails if a change that `loosens` can't be put on record; for another it only warns. */
int record_saved_change(const char *change, const cJSON *fields, bool loosens, struct error *err);

/* Fails with -EPERM if the system's policy locks network.allow, and with -EINVAL if it has a fault. */
int check_network_unlocked(struct error *err);

int saved_grants_list(struct grants *into, struct error *err); /* Of every workspace. */
/* Fails with -EPERM for an allow that the system's policy has locked out. */
int saved_grant_add(const struct grant *grant, struct error *err);
int saved_grant_revoke(const char *id, struct error *err); /* Fails with -ENOENT. */

/* Reads the value of --for, such as "90m". */
int lifetime_parse(const char *text, uint64_t *ret_seconds, struct error *err);
