/* sandbox/zygote/cgroup.h: a cgroup for each call that has a memory limit. Runs in the zygote.
 *
 * Promises: no call leaves a cgroup that bounds Postern's own memory or processor time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Moves a waiting init into a new cgroup. Returns its path, which the caller owns, or NULL where this user
 * can have none. */
char *cgroup_confine(pid_t init, uint64_t memory_mb);
/* Whether the kernel killed the call at its limit. Accepts NULL. */
bool cgroup_hit_limit(const char *cgroup);
