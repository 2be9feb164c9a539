/* state/policy_job.h: what passes between the supervisor and postern-policy, which parses every policy for
 * it.
 *
 * postern-policy can open no file. It has a child of its own parse a repository's untrusted file, and takes
 * from that child only values that can tighten.
 *
 *   to it:    build, with a descriptor of the job
 *   from it:  built, with a descriptor of the result; or failed {text}
 */
#pragma once

#include "common/carry.h"
#include "policy/policy.h"
#include "state/sources.h"

#define POLICY_PROGRAM "postern-policy"

enum {
    POLICY_JOB_BYTES_MAX = 2000 * 1024 * 1024
};

struct policy_job {
    struct sources sources;
    struct options options;
    struct policy *before; /* For a reload, what to compare the result with; else NULL. */
};

/* Where a policy file lies. */
enum placement {
    PLACED_OUTSIDE, /* Of the workspace. */
    PLACED_PROTECTED,
    PLACED_WRITABLE,
};

struct policy_result {
    char job[DIGEST_SIZE]; /* Stands for what it was made from. Reading fails unless this is set to the same.
                            */
    struct policy *policy;
    struct diagnostics diagnostics;
    char hash[DIGEST_SIZE];
    struct {
        size_t rules, others; /* How many network rules differ from `before`, and how many other values. */
        struct strings added, removed; /* The first of those rules. */
    } changes;
    enum placement placements[SOURCE_COUNT];
    bool may_hold_secret; /* It has a variable's value, a proxy's password or an MCP server's address. */
};

void policy_job_carry(struct carrier *carrier, void *job);
void policy_result_carry(struct carrier *carrier, void *any);
void policy_result_free(struct policy_result *result);
