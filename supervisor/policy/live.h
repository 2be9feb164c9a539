/* supervisor/policy/live.h: a session's policy and grants, kept up to date with their files.
 *
 * Distrusts: the workspace's policy file, until `postern policy trust` has pinned its hash.
 * Promises:  only network rules (default, allow, deny) and grants change in a session, and a file that has
 *            become unreadable leaves the last good ones in force.
 */
#pragma once

#include "policy/grants.h"
#include "policy/policy.h"
#include "state/options.h"

struct live_policy;

/* Loads every layer, the flags and the saved grants. Warnings go to stderr. Borrows options. Not from a
 * handler. Fails with -EINVAL for a bad policy. */
int live_policy_load(const struct options *options, const char *workspace, struct live_policy **ret,
                     struct error *err);
/* From now on it reloads, and writes `policy.change`. With `keeps_grants`, the session's own grants are
 * stored in its folder, and those of its earlier runs are loaded. */
void live_policy_follow(struct live_policy *live, bool keeps_grants);
/* Looks for changed files now, and does not wait for the timer: a few stat calls. Listeners run inside it.
 * Returns true if changes may be on their way: they are in force for whatever is put in the disk's queue
 * next. */
bool live_policy_refresh(struct live_policy *live);
void live_policy_free(struct live_policy *live); /* The disk's queue must be idle. Accepts NULL. */

/* Both pointers last as long as `live`, but a reload replaces the network rules and the grants in them. */
const struct policy *live_policy_current(const struct live_policy *live);
const struct grants *live_policy_grants(const struct live_policy *live); /* The session's and the saved. */
const char *live_policy_hash(const struct live_policy *live);

/* Writes `policy.change` and adds the grant; `workspace` and `wall_ms` are filled in here. One that can't be
 * saved lasts for the session, and the user is told. Listeners do NOT hear of it. `ret` may be NULL. */
int live_policy_grant(struct live_policy *live, const struct grant_spec *spec, const struct grant **ret,
                      struct error *err);
/* Revokes one of the session's own grants. Listeners run inside it. Fails with -ENOENT. */
int live_policy_revoke(struct live_policy *live, const char *id, struct error *err);

enum policy_change_kind {
    POLICY_GRANT_ADDED, /* By another process. */
    POLICY_GRANT_REVOKED,
    POLICY_RULES_CHANGED,
};

/* Runs when the change is on record and in force. `grant` is NULL for changed rules, and is borrowed. */
typedef void policy_listener(void *context, enum policy_change_kind kind, const struct grant *grant);

void live_policy_listen(struct live_policy *live, policy_listener *listener,
                        void *context); /* NULL removes it. */
