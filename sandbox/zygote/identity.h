/* sandbox/zygote/identity.h: who commands run as, and the namespaces that make it so.
 *
 * An ordinary user's zygote gets its capabilities from a user namespace. Root's zygote stays root, because
 * only root can id-map a mount. Either way each call ends up in a user namespace of its own, which owns none
 * of the other namespaces, with no capability and never as the host's uid 0.
 */
#pragma once

#include <sys/types.h>

#include "sandbox/plan.h"

struct identity {
    enum identity_kind kind;
    uid_t uid, inner_uid; /* As the zygote sees it, and as commands do. */
    gid_t gid, inner_gid;
    struct owner_mapping *mappings;
    size_t mapping_count;
    bool works_on_copies; /* The workspace can't be id-mapped, so each layer starts with a copy of every file.
                           */
};

/* The first step of identity_enter_environment, which an ordinary user's zygote may take before it has a
 * plan. */
int identity_make_namespaces(bool as_ordinary_user, struct error *err);
/* Moves the zygote into the environment's namespaces, all but the network's. Files that it makes from now on
 * are the commands'. */
int identity_enter_environment(struct identity *identity, const struct environment_plan *plan,
                               struct error *err);
/* A user namespace, borrowed, that shows this owner's files as the commands' own. Only the zygote can make a
 * new one. Returns a negative errno on failure. */
int identity_mapping(struct identity *identity, uid_t owner, gid_t group);
/* In a call's init: gives up everything that the zygote had. */
int identity_enter_call(const struct identity *identity, struct error *err);
/* In a call's broker: the same, but it stays in the zygote's user namespace, and so may read the commands'
 * memory. */
int identity_enter_broker(const struct identity *identity, struct error *err);

/* Writes a kernel setting, such as a file in /proc. Returns 0 or a negative errno. */
int setting_write(const char *path, const char *text);
