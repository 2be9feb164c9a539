/* sandbox/zygote/zygote.h: the process that holds an environment's namespaces and starts its calls.
 *
 * Runs in:   postern-sandbox, with capabilities and the host's view of the files, outside every call.
 * Distrusts: nothing that it reads: only the supervisor speaks to it, and no command can see or signal it.
 */
#pragma once

#include "sandbox/zygote/init.h"

struct zygote_call {
    int64_t id;
    pid_t init, broker;      /* 0 where there is none, or none any more. */
    int mounts;              /* Its mount namespace. */
    int orders;              /* To its init. */
    bool is_waiting;         /* The init has no call yet. */
    bool has_walls;          /* It has reported them built in advance; see rehearsal.h. */
    uint64_t serial;         /* Counts the environment's inits. */
    bool has_places_in_home; /* They are removed after the call. */

    int activity_fd;
    struct activity *activity;
    int link;     /* To the supervisor, for the report of an init that is killed. */
    char *cgroup; /* May be NULL. */

    struct call_plan plan; /* With the base. A waiting init has one only if it has built those walls. */
    int packed;            /* The plan as the supervisor sent it. */
    int channel, setup;    /* Kept for its broker. */
    int mount_requests;
    bool needs_recovery, is_recovering;
};

struct zygote {
    struct init_template template;
    int mounts, network; /* Its own namespaces. */
    int home;            /* The private home. */
    struct zygote_call *calls;
    size_t call_count;
    uint64_t calls_ordered, inits_started;
    struct strings layers; /* Those whose overlay is mounted. */
    int capture;           /* The listener for captured TCP, or negative. */
    struct error network_fault, capture_fault;
    bool is_ready;
    bool is_leaving; /* The supervisor has gone. */
};

int namespace_open(const char *kind, struct error *err);
int zygote_return_to_own_mounts(const struct zygote *zygote, struct error *err);

/* Adds a waiting init to the calls. Returns 1, or 0 with the reason, or a negative errno if the zygote can't
 * go on. */
int zygote_start_init(struct zygote *zygote, struct error *err);
void zygote_dismiss(struct zygote_call *waiting);
/* Starts the next call's init, unless one is waiting. Half of a call's set-up can be done before it is known.
 * Returns as zygote_start_init does. */
int zygote_prepare(struct zygote *zygote, struct error *err);

/* These serve the supervisor's messages of the same names. */
int zygote_call(struct zygote *zygote, struct message *message, struct error *err);
int zygote_mask(struct zygote *zygote, struct message *message, struct error *err);
/* Starts the broker that a call's init asks for. */
void zygote_hear_init(struct zygote *zygote, struct zygote_call *call);
/* Forgets the calls whose init and broker have ended, and prepares for the next. */
int zygote_reap(struct zygote *zygote, struct error *err);
