/* supervisor/policy/live_parts.h: what live.c, live_rules.c and live_grants.c share. */
#pragma once

#include "state/policy_job.h"
#include "supervisor/policy/live.h"

struct parser;
struct timer;

struct watched_file {
    char *path;
    struct stamp stamp;
};

struct live_policy {
    struct sources sources;
    struct policy *policy;
    char hash[DIGEST_SIZE];
    enum placement placements[SOURCE_COUNT];
    struct grants grants;

    struct watched_file pin, grant_files[2];
    struct timer *timer; /* NULL until it is followed. */
    bool keeps_grants, refreshing;
    size_t saves_waiting, reloads_waiting; /* In the disk's queue. */
    policy_listener *listener;
    void *listener_context;
};

void live_tell(struct live_policy *live, enum policy_change_kind kind, const struct grant *grant);
/* Writes `policy.change`. Takes fields. */
int live_record(const char *change, cJSON *fields);

void live_rules_refresh(struct live_policy *live);

int live_grants_load(struct live_policy *live, struct error *err);
void live_grants_resume(struct live_policy *live); /* Loads those of the session's earlier runs. */
void live_grants_refresh(struct live_policy *live);
