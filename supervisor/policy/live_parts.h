/* supervisor/policy/live_parts.h: what live.c, live_rules.c and live_grants.c share. */
#pragma once

#include "supervisor/policy/live.h"
#include "supervisor/policy/sources.h"

struct listener {
    policy_listener *tell; /* NULL once it has left. */
    void *context;
};

struct watched_file {
    char *path;
    struct stamp stamp;
};

struct live_policy {
    struct sources sources;
    struct policy *policy;
    char hash[DIGEST_SIZE];
    struct grants grants;

    struct watched_file pin, grant_files[2];
    struct session *session; /* NULL until it is followed. */
    struct timer *timer;
    bool refreshing;
    struct listener *listeners;
    size_t listener_count;
};

void live_tell(struct live_policy *live, enum policy_change_kind kind, const struct grant *grant);
/* Writes `policy.change`. Takes fields. */
int live_record(struct live_policy *live, const char *change, cJSON *fields);

/* Sends a sandbox's writes to policy files in the workspace to quarantine, since a change takes effect. */
void live_rules_protect(const struct sources *sources, struct policy *policy);
void live_rules_refresh(struct live_policy *live);

int live_grants_load(struct live_policy *live, struct error *err);
void live_grants_resume(struct live_policy *live); /* Loads those of the session's earlier runs. */
void live_grants_refresh(struct live_policy *live);
