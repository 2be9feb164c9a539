/* policy/grants.h: remembered answers, as a set. state/grant_store.h keeps the saved ones on disk. */
#pragma once

#include "common/json.h"
#include "policy/index.h"

enum {
    GRANT_ID_SIZE = 14 /* "g", 12 hexadecimal digits and a NUL. */
};

enum grant_kind {
    GRANT_NETWORK,
    GRANT_COMMAND,
    GRANT_PERMISSION,
    GRANT_IDENTITY,
    GRANT_QUARANTINE, /* Only ever asked; no grant is of this kind. */
};

enum grant_scope {
    GRANT_SESSION,
    GRANT_WORKSPACE,  /* Saved: the answer `always`. */
    GRANT_EVERYWHERE, /* Saved. */
};

/* What a new grant is made from. */
struct grant_spec {
    enum grant_kind kind;
    enum grant_scope scope;
    bool allow;
    bool private; /* A person allowed the host's private addresses. */
    /* Network: a pattern, such as endpoint_format writes. Command: the whole script. Else any text
     * that is the same for the same request. */
    const char *subject;
    const char *workspace; /* For GRANT_WORKSPACE. */
    const char *by;        /* "user" or "hook" */
    const char *reason;    /* Or NULL. */
    int64_t wall_ms;
    int64_t expires_ms; /* On the same clock; 0 for never. */
};

struct grant {
    char id[GRANT_ID_SIZE];
    enum grant_kind kind;
    enum grant_scope scope;
    bool allow, private;
    char *subject, *workspace, *by, *reason; /* A network subject is canonical. */
    int64_t wall_ms, expires_ms;
    struct pattern pattern; /* For GRANT_NETWORK. */
};

/* Gives it a random id. Fails with -EINVAL for a network subject that is no pattern. */
int grant_new(const struct grant_spec *spec, struct grant **ret, struct error *err);
struct grant *grant_copy(const struct grant *grant);
void grant_free(struct grant *grant); /* Accepts NULL. */

bool grant_has_expired(const struct grant *grant);
/* Whether it counts now. Where the key that it would loosen `is_locked`, a saved allow does not. */
bool grant_holds(const struct grant *grant, bool is_locked);
bool grant_covers_host(const struct grant *grant, const struct host *host, uint16_t port);

/* {"grant", "kind", "decision", "subject", "scope", "private"?, "workspace"?, "by", "reason"?, "granted",
 * "expires"?}, where scope is "session", "workspace" or "everywhere". */
cJSON *grant_to_json(const struct grant *grant);
int grant_from_json(const cJSON *object, struct grant **ret, struct error *err);
const char *grant_kind_name(enum grant_kind kind);
const char *grant_scope_name(enum grant_scope scope);

/* A zeroed set is empty. MAP_FOREACH(entry, &grants->by_id) visits each struct grant, oldest first. */
struct grants {
    struct map by_id;
    struct pattern_index allow, deny;
    int64_t first_expiry_ms; /* None expires before this; 0 if none does. */
};

void grants_add(struct grants *grants, struct grant *grant);      /* Takes it, in place of one with its id. */
struct grant *grants_take(struct grants *grants, const char *id); /* The caller owns it. NULL if absent. */
const struct grant *grants_get(const struct grants *grants, const char *id);
/* The grant that holds for this very subject, or NULL. A deny beats an allow. Accepts NULL. */
const struct grant *grants_find_subject(const struct grants *grants, enum grant_kind kind,
                                        const char *subject, bool is_locked);
void grants_free(struct grants *grants);

#define scoped_grants SCOPED(grants_free) struct grants
